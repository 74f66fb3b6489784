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
# Not `job`: a CUDA-aware UCX warns when it closes the mappings that the reset has destroyed.
check "the device is reset" with_device launch 2 --mca coll gpuring ./devices device_is_reset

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
one_rank_fails() {
    local run=(-x EXPECTED_CAUSE=cuLaunchKernel ./semantics failure_is_returned)
    launch 3 --mca coll gpuring --mca coll_gpuring_algorithm ring "${run[@]}" : \
        -n 1 -x LD_LIBRARY_PATH -x GPURING_SIM_FAIL=cuLaunchKernel "${run[@]}" &&
        prints 'Cause: +rank 3 failed: cuLaunchKernel failed'
}
check "one rank's failure reaches the others" with_sim one_rank_fails
check "a failing ucp_init is an MPI error" returns_error UCX_TLS=none "ucp_init failed"

# warm_allreduce PATH BYTES_UP BYTES_DOWN [OPTION...]
warm_allreduce() {
    shows "^allreduce .* device +$1" 4 "${@:4}" ./devices warm_allreduce &&
        [[ $(grep -Ec "h2d_bytes=$2 d2h_bytes=$3 allocations=0 launches=[1-9]" "$output") == 4 ]]
}
direct() {
    ucx_has_cuda || skip "this UCX has no CUDA support"
    warm_allreduce direct 0 0 "$@"
}
check "a warm allreduce stays on the GPUs" with_sim direct
check "it does so without NVLink" with_sim direct -x GPURING_SIM_NVLINKS=0
check "it does so on a ring" with_sim direct --mca coll_gpuring_algorithm ring
# A rank receives six blocks of 1 MiB. Of the six that it sends, two are forwarded from the host.
check "a bounced ring crosses the bus no more than it must" with_sim \
    warm_allreduce bounced $((6 << 20)) $((4 << 20)) -x UCX_TLS=sm,tcp --mca coll_gpuring_algorithm ring

# The settings make the model take one step if, and only if, the GPUs have peer access.
islands() {
    local run=(-x LD_LIBRARY_PATH ./devices ranks_share_a_gpu)
    export OMPI_MCA_coll_gpuring_{peer_latency=1e6,host_bandwidth=0.001}
    job 2 -x CUDA_VISIBLE_DEVICES=0,1 "${run[@]}" : -n 2 -x CUDA_VISIBLE_DEVICES="$1" "${run[@]}" &&
        "$2" '^allreduce +mesh_oneshot'
}
check "ranks agree that their GPUs have peer access" with_sim islands 1,0 prints
check "ranks agree that they have not" with_sim islands 2,3 lacks

train() {
    shows 'match a serial run' 4 "$TEST_BUILD/examples/train" && lacks underlying &&
        [[ $(grep -Ec '^(allgather|allreduce|bcast|reduce|reduce_scatter_block) ' "$output") == 5 ]]
}
check "the training example" train

hpcc_succeeds() {
    command -v hpcc >/dev/null || skip "hpcc is not installed"
    # Nearly all of its calls are short, so they take a schedule only when all do.
    cd "$scratch" && shows '^allreduce +[a-z_]+ +[1-9]' 2 --mca coll_gpuring_route all hpcc &&
        prints '^bcast +[a-z_]+ +[1-9]' &&
        grep -q '^Success=1' hpccoutf.txt && ! grep FAILED hpccoutf.txt
}
check "hpcc" hpcc_succeeds
