# shellcheck shell=bash source=test/tap.sh
# scripts/check-layers, which is part of the lint, finds an include that points upwards.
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
check "but not a higher one" is_refused call/call.h '"state/module.h"' 'state/module.h is in a layer above'
check "nor the top" is_refused operation/local.c '<numbering.h>' 'numbering.h is in a layer above'
check "nor by a relative path" is_refused cuda/kernels.cu '"../memory/pool.h"' 'memory/pool.h is in a layer above'
check "a new folder needs a place among the layers" is_refused extra/new.c '"support/text.h"' 'not among the layers'
