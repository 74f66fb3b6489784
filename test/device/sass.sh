# shellcheck shell=bash source=test/tap.sh
# The machine code of the shipped kernels, for each GPU: what their speed rests on. It needs no GPU.
. "$(dirname "$0")/../tap.sh"

kernels=$TEST_BUILD/coll_gpuring/cuda/kernels
constant() {
    sed -n "s/^ *$1 = \([0-9]*\).*/\1/p" "$TEST_SOURCE/../coll_gpuring/cuda/batch.h"
}
loads=$(constant KERNEL_LOADS)
few=$(constant KERNEL_FEW_SOURCES)
many=$(constant KERNEL_MANY_SOURCES)

# each_kernel PATTERN AWK_ARGUMENT...: awk must print just the names of the kernels that match.
each_kernel() {
    diff <(sed -n "s/.*\.entry \($1\)(.*/\1/p" "$kernels.ptx" | sort) <(awk "${@:2}" "$scratch/dump" | sort) \
        >"$output" || ! echo "The kernels marked with < fail:"
}

# Spills go to the stack.
stays_in_registers() {
    cuobjdump -res-usage -arch "$1" "$kernels.fatbin" >"$scratch/dump" || return
    # shellcheck disable=SC2016 # for awk
    each_kernel '.*' '$1 == "Function" { name = $2; sub(/:$/, "", name) }
                      / STACK:0 .* LOCAL:0 / { print name }'
}

moves_vectors() {
    cuobjdump -sass -arch "$1" "$kernels.fatbin" >"$scratch/dump" &&
        each_kernel 'combine_.*' -v loads="$loads" -v all_stores=$((loads / few + loads / many)) \
            -f "$TEST_SOURCE/device/sass.awk"
}

require_tools() {
    [[ $device != none ]] || skip "built without CUDA"
    { command -v cuobjdump && command -v nvdisasm; } >/dev/null || skip "needs cuobjdump and nvdisasm"
}

lists_architectures() {
    require_tools
    cuobjdump -lelf "$kernels.fatbin" | grep -o 'sm_[0-9a-z]*' | sort -V >"$scratch/architectures"
    [[ -s $scratch/architectures ]] && grep -q '\.entry combine_' "$kernels.ptx"
}

: >"$scratch/architectures"
check "the fat binary holds machine code" lists_architectures
while read -r sm; do
    check "$sm: no kernel spills or uses local memory" stays_in_registers "$sm"
    check "$sm: combine kernels move 128 bits, with $loads loads from $few or $many sources in flight" \
        moves_vectors "$sm"
done <"$scratch/architectures"
