# shellcheck shell=bash source=test/tap.sh
# Legal programs that break other libraries, and real ones.
. "$(dirname "$0")/../tap.sh"

cd "$TEST_BUILD/test/mpi" || exit

# shows PATTERN RANKS ...: a job whose report has the pattern.
shows() {
    job "${@:2}" && prints "$1"
}

in_kernels() {
    job 2 ./operators "$1" "padded_on_$1" && lacks no_kernel
}
check "operators on host buffers" with_schedules in_kernels host
check "operators on device buffers" with_schedules with_device in_kernels device
check "MPI_MAXLOC takes the lower index" with_schedules with_device job 5 ./operators maxloc_tie
check "unsigned numbers compare and wrap" with_schedules with_device job 2 ./operators unsigned_extremes

check "ranks differ in memory kind" with_device job 4 ./devices ranks_differ_in_memory
check "input and output differ in memory kind" with_device job 2 ./devices buffers_differ_in_memory
check "the GPU is chosen after the first call" with_sim job 2 ./devices gpu_is_chosen_late
check "four ranks share a GPU" with_device job 4 ./devices ranks_share_a_gpu
check "a fill is still queued" with_device job 3 ./devices fill_is_still_queued
check "the default stream waits for a message" with_device job 2 ./devices stream_waits_for_a_message
check "the current context stays" with_device job 2 ./devices context_is_left_alone
check "pool, VMM, managed and pinned memory" with_device job 5 ./devices every_kind_of_allocation
check "reduce_local is a kernel" with_sim \
    shows '^reduce_local +kernel +8 ' 1 ./devices reduce_local_is_a_kernel
check "the device is reset" with_device job 2 ./devices device_is_reset

check "ranks differ in datatype, host buffers" with_schedules job 3 ./datatypes types_on_host
check "ranks differ in datatype, device buffers" with_schedules with_device job 4 ./datatypes types_on_device
check "ranks differ in datatype, a million ints" with_device job 3 ./datatypes large_types
check "ranks differ in datatype, packed by tile" with_device \
    job 3 --mca coll_gpuring_scratch_bytes 1m ./datatypes types_by_tile
check "packing takes a few CUDA calls, whatever the block count" with_sim \
    job 2 ./datatypes packing_takes_few_calls
check "one buffer lies in several places" with_device job 2 ./datatypes one_buffer_in_several_places
check "Open MPI's wrong arithmetic is replaced" with_device job 3 \
    --mca coll_gpuring_shared_bytes 0 ./staged miscomputed_types_are_corrected
check "a matrix product as the operator" with_device \
    shows '^allreduce +underlying:user_operator .* device +staged' 5 ./staged user_operator
check "staging buffers are not taken for a call in place" \
    with_device job 1 ./staged staging_buffers_coincide
check "doubles on 4-byte boundaries" with_schedules with_device job 2 ./staged misaligned_elements
check "an intercommunicator" with_device \
    shows '^bcast +underlying:intercommunicator' 5 ./datatypes intercommunicator

check "a synchronous send around a collective" job 3 ./semantics send_around_a_collective
for route in auto all; do
    check "communicators come and go, route=$route" with_schedules \
        job 4 --mca coll_gpuring_route "$route" ./semantics communicators
    check "empty payloads, route=$route" with_schedules job 4 --mca coll_gpuring_route "$route" ./semantics empty_payloads
    check "an in-place reduce_scatter writes only its result, route=$route" \
        job 3 --mca coll_gpuring_route "$route" ./semantics in_place_leaves_the_rest
done
check "a root runs ahead" with_schedules job 3 ./semantics root_runs_ahead
check "3 GiB, and blocks that cross 2 GiB, within the pool" with_device unless_brief job 2 ./footprint beyond_2_gib
check "communicators come and go under pml/ucx" with_schedules job 3 --mca pml ucx --mca pml_ucx_tls any --mca pml_ucx_devices any \
    ./semantics communicators

check "requests are completed in reverse" job 3 ./requests waits_in_reverse
check "a first call does not block" with_schedules job 3 ./requests first_call_does_not_block
check "a first call waits only for its own peers" with_schedules \
    job 4 --mca coll_gpuring_algorithm bcast:ring ./requests first_call_waits_for_its_own_peers
for scratch_bytes in 1m 128m; do
    check "many requests in any order, with $scratch_bytes of scratch" \
        job 3 --mca coll_gpuring_scratch_bytes "$scratch_bytes" ./requests many_in_flight persistent_in_any_order
done
check "plans outlive the cache" job 8 --mca coll_gpuring_algorithm ring@0-1k ./requests plans_outlive_the_cache
check "objects are freed while requests run" job 3 -x MALLOC_PERTURB_=85 ./requests objects_are_freed
requests_by_default() {
    job 3 -x MALLOC_PERTURB_=85 ./requests waits_in_reverse first_call_does_not_block \
        first_call_waits_for_its_own_peers many_in_flight persistent_in_any_order plans_outlive_the_cache \
        objects_are_freed && prints '^ialltoall +short ' && prints '^alltoall_init +short '
}
check "requests in any order, first calls and freed objects, with the default settings" requests_by_default
check "a failed request is an error of its communicator" \
    job 2 --mca coll_gpuring_algorithm ring ./requests failure_is_returned

# Each rank sees only its own GPU, as ordinal 0. The arguments are options for rank 1 alone.
isolated() {
    local run=("${exported[@]}" ./devices ranks_share_a_gpu)
    job 1 -x CUDA_VISIBLE_DEVICES=0 "${run[@]}" : -n 1 -x CUDA_VISIBLE_DEVICES=1 "$@" "${run[@]}" : \
        -n 1 -x CUDA_VISIBLE_DEVICES=2 "${run[@]}"
}
ipc_works() {
    isolated && prints '^alltoall .* mapped$' && lacks 'bounced|CUDA IPC'
}
ipc_fails() {
    isolated -x GPURING_SIM_FAIL=cuIpcOpenMemHandle &&
        prints '^alltoall .* mapped\+bounced .*CUDA IPC failed with a peer'
}
check "each rank sees only its own GPU" with_sim ipc_works
check "each rank sees only its own GPU, and one cannot open IPC handles" with_sim ipc_fails

# The settings make the model take one step if, and only if, the GPUs have peer access.
islands() {
    local run=("${exported[@]}" ./devices ranks_share_a_gpu)
    export OMPI_MCA_coll_gpuring_{peer_latency=1e6,host_bandwidth=0.001}
    job 2 -x CUDA_VISIBLE_DEVICES=0,1 "${run[@]}" : -n 2 -x CUDA_VISIBLE_DEVICES="$1" "${run[@]}" &&
        "$2" '^allreduce +mesh_oneshot'
}
check "ranks agree that their GPUs have peer access" with_sim islands 1,0 prints
check "ranks agree that their GPUs have no peer access" with_sim islands 2,3 lacks

train() {
    shows 'match a serial run' 4 "$TEST_BUILD/examples/train" && lacks underlying &&
        [[ $(grep -Ec '^(allgather|allreduce|bcast|reduce|reduce_scatter_block) ' "$output") == 5 ]]
}
check "the training example" train

hpcc_succeeds() {
    command -v hpcc >/dev/null || skip "hpcc is not installed"
    [[ $MPIRUN == /usr/bin/* ]] || skip "it was built for the system's Open MPI"
    local input=/usr/share/doc/hpcc/examples/_hpccinf.txt
    cd "$scratch" || return
    [[ ! -e $input ]] || sed 's/^1000  *Ns/300 Ns/; s/^2  *Ps/1 Ps/' "$input" >hpccinf.txt
    # Nearly all of its calls are short, so they take a schedule only when all do.
    shows '^allreduce +[a-z_]+ +[1-9]' 2 --mca coll_gpuring_route all hpcc &&
        prints '^bcast +[a-z_]+ +[1-9]' &&
        grep -q '^Success=1' hpccoutf.txt && ! grep FAILED hpccoutf.txt
}
check "the HPC Challenge benchmark passes its own checks" hpcc_succeeds
