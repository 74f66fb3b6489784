# shellcheck shell=bash source=test/tap.sh
# gpuring as a guest in a program that uses CUDA in its own ways, or not at all.
. "$(dirname "$0")/../tap.sh"

cd "$TEST_BUILD/test/mpi" || exit

captures() {
    job 2 "${@:2}" ./cuda_manners another_thread_captures && prints "^allreduce .* $1"
}
check "another thread captures a graph: mapped" with_device captures mapped
check "another thread captures a graph: bounced" with_device \
    captures bounced --mca coll_gpuring_mapping 0 -x UCX_TLS=sm,tcp
direct() {
    ucx_has_cuda || skip "this UCX has no CUDA support"
    captures direct --mca coll_gpuring_mapping 0
}
check "another thread captures a graph: direct" with_device direct
check "the default stream is followed while a capture closes it" with_device \
    job 2 ./cuda_manners fill_precedes_a_blocking_capture scattered_buffer_during_a_capture
check "a call from the capturing thread runs at once" with_device job 2 ./cuda_manners own_thread_captures

check "managed memory is used from the current GPU" with_device job 2 ./cuda_manners managed_memory_follows_the_caller
# Not every driver can map host pages. The conformance test covers those that can.
check "mapped host pages that only the GPU may use" with_sim job 2 ./cuda_manners host_pages_belong_to_the_gpu
