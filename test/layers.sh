# shellcheck shell=bash source=test/tap.sh
# Two parts of the lint: scripts/check-layers finds an include that points upwards, and
# scripts/check-cycles files that call one another.
. "$(dirname "$0")/tap.sh"

# with_include FILE NAME: checks a copy of the component, in which that file includes one more.
with_include() {
    local copy=$scratch/component
    rm -rf "$copy" && cp -R --no-preserve=mode "$TEST_SOURCE/../coll_gpuring" "$copy" &&
        mkdir -p "$(dirname "$copy/$1")" && echo "#include $2" >>"$copy/$1" &&
        "$TEST_SOURCE/../scripts/check-layers" "$copy" >"$output" 2>&1
}
is_refused() {
    ! with_include "$1" "$2" && prints "^$1:.*$3"
}

check "a file may include a lower layer" with_include state/module.c '"engine/task.h"'
check "a file may not include a higher layer" is_refused call/call.h '"state/module.h"' 'state/module.h is in a layer above'
check "a file may not include the top layer" is_refused operation/local.c '<inquiry.h>' 'inquiry.h is in a layer above'
check "a relative path does not hide an include of a higher layer" is_refused cuda/kernels.cu '"../memory/pool.h"' 'memory/pool.h is in a layer above'
check "a new folder needs a place among the layers" is_refused extra/new.c '"support/text.h"' 'not among the layers'

# with_planted CODE: checks the component's objects together with one that has this code.
with_planted() {
    cc -x c -c -o "$scratch/planted.o" - <<<"$1" &&
        make -s -C "$TEST_BUILD" -o component.la check-cycles PLANTED_OBJECTS="$scratch/planted.o" >"$output" 2>&1
}
calls_up='void requests_stop(void); void planted(void) { requests_stop(); }'
check "no file of the component lies in a cycle of calls" with_planted "$calls_up"

# The lowest layer calls strtoull, which is then the planted file's.
finds_cycle() {
    ! with_planted "$calls_up void strtoull(void) { planted(); }" && prints 'planted.o' && prints 'request.o'
}
check "a planted cycle of calls fails the lint" finds_cycle
