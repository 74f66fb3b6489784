# shellcheck shell=bash source=test/tap.sh
# The host's reductions give a kernel's bits only if the compiler fuses no product with a sum.
. "$(dirname "$0")/tap.sh"

component=$TEST_SOURCE/../coll_gpuring

# never_fuses COMPILER OPTION...: with the options that the build itself gives.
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
