# shellcheck shell=bash source=test/tap.sh
# What compilers make of the host's reductions.
. "$(dirname "$0")/tap.sh"

component=$TEST_SOURCE/../coll_gpuring

# never_fuses COMPILER OPTION...: a product that is fused with a sum gives other bits than a kernel's.
never_fuses() {
    command -v "$1" >/dev/null || skip "needs $1"
    "$@" -std=c11 -ffp-contract=off -fopenmp-simd -I"$component" -S -o "$scratch/fold.s" \
        "$component/engine/host_fold.c" || return
    grep -Eq '^\s+(fmul|vmulp[sd])\s' "$scratch/fold.s" &&
        ! grep -E '^\s+(fcmla|fn?ml[as]|fn?m(add|sub|ad|sb)|vfn?m(add|sub)[a-z0-9]*)\s' "$scratch/fold.s"
}

check "no fused product on Neoverse V1" never_fuses aarch64-linux-gnu-gcc -O2 -mcpu=neoverse-v1
check "no fused product on Armv9, at -O3" never_fuses aarch64-linux-gnu-gcc -O3 -march=armv9-a
check "no fused product on x86-64 with FMA, at -O3" never_fuses x86_64-linux-gnu-gcc -O3 -march=haswell

# One branch in such a loop makes it seven times as slow.
halves_are_vectorised() {
    command -v x86_64-linux-gnu-gcc >/dev/null || skip "needs x86_64-linux-gnu-gcc"
    x86_64-linux-gnu-gcc -std=c11 -O2 -ffp-contract=off -fopenmp-simd -I"$component" -S -o "$scratch/fold.s" \
        "$component/engine/host_fold.c" || return
    awk '/^[a-z0-9_]+(fp|bf)16[a-z0-9_]*_AVX2:/ { name = $1; loops++ }
         /%ymm/ { name = "" }
         /\.cfi_endproc/ && name { print "not vectorised: " name; failed = 1; name = "" }
         END { exit failed || loops < 10 }' "$scratch/fold.s"
}
check "the loops over half-precision numbers are vectorised" halves_are_vectorised
