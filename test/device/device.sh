# shellcheck shell=bash source=test/tap.sh
# The driver and kernel tests, on the GPU or the software device.
. "$(dirname "$0")/../tap.sh"

unset CMOCKA_MESSAGE_OUTPUT
programs=$TEST_BUILD/test/device

check "driver conformance ($device)" with_device "$programs/conformance"
check "kernels ($device)" with_device "$programs/kernels"
check "the kernel of one_launch ($device)" with_device "$programs/flagged_kernel"
check "gpuring's manners with the driver ($device)" with_device "$programs/manners"

# The software device's libcudart comes first, where it is in use.
check "the runtime library ($device)" with_device \
    env LD_LIBRARY_PATH="$LD_LIBRARY_PATH${TEST_CUDA:+${LD_LIBRARY_PATH:+:}$TEST_CUDA}" "$programs/runtime"
check "the software device's strictness" with_sim "$programs/strictness"

ucx_classifies() {
    ucx_has_cuda || skip "this UCX has no CUDA support"
    "$programs/ucx" >"$output" 2>&1 && lacks ' UCX +(WARN|ERROR)|software device'
}
check "UCX classifies pool and mapped memory ($device)" with_device ucx_classifies
