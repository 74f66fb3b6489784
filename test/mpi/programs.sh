# shellcheck shell=bash source=test/tap.sh
# Legal programs that break other libraries, and real ones.
. "$(dirname "$0")/../tap.sh"

cd "$TEST_BUILD/test/mpi" || exit

# shows PATTERN RANKS ...: a job whose report has the pattern.
shows() {
    job "${@:2}" && prints "$1"
}

check "operators on host buffers" job 2 ./operators host
check "operators on device buffers" with_device job 2 ./operators device

check "ranks differ in memory kind" with_device job 4 ./devices ranks_differ_in_memory
check "input and output differ in memory kind" with_device job 2 ./devices buffers_differ_in_memory
check "the GPU is chosen after the first call" with_sim job 2 ./devices gpu_is_chosen_late
check "four ranks share a GPU" with_device job 4 ./devices ranks_share_a_gpu
check "a fill is still queued" with_device job 3 ./devices fill_is_still_queued
check "the current context stays" with_device job 2 ./devices context_is_left_alone
check "the device is reset" with_device job 2 ./devices device_is_reset

check "ranks differ in datatype, host buffers" job 3 ./datatypes types_on_host
check "ranks differ in datatype, device buffers" with_device job 4 ./datatypes types_on_device
check "ranks differ in datatype, a million ints" with_device job 3 ./datatypes large_types
check "a matrix product as the operator" with_device \
    shows '^allreduce +underlying:user_operator .* device +staged' 5 ./datatypes user_operator
check "types without a kernel" with_device \
    shows '^allreduce +underlying:no_kernel' 3 ./datatypes types_without_kernels
check "doubles on 4-byte boundaries" with_device job 2 ./datatypes misaligned_elements
check "an intercommunicator" with_device \
    shows '^bcast +underlying:intercommunicator' 5 ./datatypes intercommunicator

check "a synchronous send around a collective" job 3 ./semantics send_around_a_collective
for route in auto all; do
    check "communicators come and go, route=$route" \
        job 4 --mca coll_gpuring_route "$route" ./semantics communicators
    check "the other collectives, route=$route" \
        job 4 --mca coll_gpuring_route "$route" ./semantics other_collectives empty_payloads
done
check "a root runs ahead" job 3 ./semantics root_runs_ahead
check "threads on their own communicators" job 2 ./semantics threads
check "more than 2 GiB" job 2 ./semantics beyond_2_gib
check "with pml/ucx" job 3 --mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any \
    ./semantics communicators

check "mismatched calls are errors" job 2 --mca coll_gpuring_algorithm ring ./semantics mismatches
returns_error() {
    launch 2 --mca coll gpuring -x "$1" -x EXPECTED_CAUSE="$2" ./semantics failure_is_returned &&
        prints "Cause: .*$2"
}
for call in cuStreamCreate cuModuleLoadData cuLaunchKernel cuEventRecord; do
    check "a failing $call is an MPI error" with_sim returns_error "GPURING_SIM_FAIL=$call" "$call failed"
done
check "a failing ucp_init is an MPI error" returns_error UCX_TLS=none "ucp_init failed"

# warm_allreduce PATH HOST_BYTES [OPTION...]
warm_allreduce() {
    shows "^allreduce .* device +$1" 4 "${@:3}" ./devices warm_allreduce &&
        [[ $(grep -Ec "h2d_bytes=$2 d2h_bytes=$2 allocations=0 launches=[1-9]" "$output") == 4 ]]
}
direct() {
    ucx_has_cuda || skip "this UCX has no CUDA support"
    warm_allreduce direct 0 "$@"
}
check "a warm allreduce stays on the GPUs" with_sim direct
check "it does so without NVLink" with_sim direct -x GPURING_SIM_NVLINKS=0
check "it does so on a ring" with_sim direct --mca coll_gpuring_algorithm ring
# Each rank sends and receives 2 * 3/4 of the 4 MiB, and each byte crosses the bus once.
check "a bounced ring moves each byte once" with_sim \
    warm_allreduce bounced $((6 << 20)) -x UCX_TLS=^cuda --mca coll_gpuring_algorithm ring

train() {
    shows 'match a serial run' 4 "$TEST_BUILD/examples/train" && lacks underlying &&
        [[ $(grep -Ec '^(allgather|allreduce|bcast|reduce|reduce_scatter_block) ' "$output") == 5 ]]
}
check "the training example" train

hpcc_succeeds() {
    command -v hpcc >/dev/null || skip "hpcc is not installed"
    cd "$scratch" && shows '^allreduce +[a-z_]+ +[1-9]' 4 hpcc && prints '^bcast +[a-z_]+ +[1-9]' &&
        grep -q '^Success=1' hpccoutf.txt && ! grep FAILED hpccoutf.txt
}
check "hpcc" hpcc_succeeds
