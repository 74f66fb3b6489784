# shellcheck shell=bash source=test/tap.sh
# Collectives on a stream and in a graph: gpuring_enqueue.
testbed=$(dirname "$0")/../testbed
if [[ -z ${TESTBED_HOSTS-} ]] && "$testbed" 1 -- true 2>/dev/null; then
    exec "$testbed" 2 -- bash "$0"
fi
. "$(dirname "$0")/../tap.sh"

export GPURING_SIM_DEVICES=8 UCX_NET_DEVICES=lo
rounds=$TEST_BUILD/test/mpi/rounds
faults=$TEST_BUILD/test/mpi/round_faults
small_tiles=(--mca coll_gpuring_tile_bytes 2k --mca coll_gpuring_small_bytes 256)

check "every function's short rounds replay across the wrap, on 4 ranks" with_device \
    job 4 "$rounds" short_ones medium_ones halves datatypes empty_call
check "every function's long rounds replay, and give the blocking call's bits" with_device unless_brief job 3 "$rounds" long_ones
check "every function's chain of many tiles replays across the wrap" with_device job 3 "${small_tiles[@]}" -x COUNT=3001 "$rounds" medium_ones
check "rounds replay on 1 rank" with_device job 1 -x REPLAYS=2 "$rounds" medium_ones
check "rounds replay on 2 ranks" with_device job 2 -x REPLAYS=2 "$rounds" medium_ones
for algorithm in ring rhd tree; do
    check "rounds replay by $algorithm" with_device unless_brief job 5 "${small_tiles[@]}" \
        --mca coll_gpuring_algorithm "$algorithm" -x COUNT=5001 -x REPLAYS=2 "$rounds" medium_ones
done
check "on PCIe, 512 KiB keep the bits of the blocking call's ring" with_sim unless_brief \
    job 4 -x GPURING_SIM_NVLINKS=0 -x COUNT=131072 -x REPLAYS=3 "$rounds" many_replays
check "8 bytes replay 1,000 times on 8 ranks, between ordinary calls" with_device unless_brief job 8 "$rounds" many_replays
check "20 MB replay on 4 ranks" with_device unless_brief job 4 -x COUNT=5000000 -x REPLAYS=3 "$rounds" many_replays
check "rounds replay on ranks that share a GPU" with_device \
    job 4 -x GPURING_SIM_DEVICES=1 -x REPLAYS=60 "$rounds" many_replays two_streams
check "two requests replay on two streams, in either order" with_device job 4 "$rounds" two_streams
check "a round of up to 1 MiB is one launch, and a replay makes no call of gpuring's" with_sim job 4 "$rounds" one_launch
check "the windows of freed requests are reused" with_sim job 2 "$rounds" windows_are_reused

# runs_at_once REASON RANKS OPTION...
runs_at_once() {
    errs "${@:2}" -x "REASON=cannot be captured in a graph, since $1" "$rounds" not_queued
}
on_two_hosts() {
    local ranks hosts
    [[ -n ${TESTBED_HOSTS-} && -z ${TEST_ON_ONE_HOST-} ]] || skip "no namespaces here"
    read -r ranks hosts < <("$testbed" --hosts 2+2)
    UCX_NET_DEVICES=net1 runs_at_once 'the ranks are on several nodes' "$ranks" --host "$hosts"
}
check "on 2 + 2 ranks a round runs at once, and a capture is refused" with_device on_two_hosts
check "with a rank on the host a round runs at once, and a capture is refused" with_device \
    runs_at_once 'the buffers of rank 1 are on the host' 3 -x HOST_RANK=1
check "where stores to peers are lost a round runs at once, and a capture is refused" with_sim \
    runs_at_once 'ranks 0 and 1 are not mapped' 2 -x GPURING_SIM_PEER_STORES=lost

check "misuse of gpuring_enqueue is named, and spoils nothing" with_device errs 2 "$faults" misuse
check "a stream of another GPU is refused" with_sim errs 2 "$faults" stream_of_another_gpu
check "a rank without the key is named" with_device stops 'waits for rank 1.*all ranks must pass the info key' \
    2 --mca coll_gpuring_timeout 1 "$faults" key_on_some_ranks
needs_component() {
    ! launch 1 --mca coll ^gpuring "$rounds" empty_call && prints '^gpuring_enqueue: it needs the gpuring component'
}
check "without the component, gpuring_enqueue says what it needs" with_device needs_component

check "the timeout names an absent rank, ends the stream and spoils the output" with_device \
    errs 3 --mca coll_gpuring_timeout 3 "$faults" absent_rank
check "a rank that frees its request ends the others' waits" with_device errs 3 "$faults" rank_frees_the_request
for algorithm in one_launch star; do
    check "an ended round of $algorithm overwrites nothing that a late rank has yet to read" with_device \
        errs 3 --mca coll_gpuring_timeout 3 --mca coll_gpuring_algorithm "bcast:$algorithm" "$faults" ended_round_sends_nothing
done
is_fatal() {
    stops 'no progress for 2 s in round 2 on its stream; rank 2 never arrived' 3 --mca coll_gpuring_timeout 2 \
        "$faults" absent_rank_is_fatal && lacks 'got past'
}
check "with fatal errors, the timeout stops the job before the stream goes on" with_device is_fatal
check "the watchdog names a late rank, and the round goes on" with_device \
    errs 3 --mca coll_gpuring_watchdog 0.5 -x "JOB_OUTPUT=$output" "$faults" late_rank
# The program frees neither its request nor its buffers.
finalizes() {
    ASAN_OPTIONS=${ASAN_OPTIONS-}:detect_leaks=0 errs 3 "$faults" "$1"
}
leaves_no_kernel() {
    finalizes finalize_with_a_waiting_round && prints 'rank 2 has freed the request, or left MPI, without round 2'
}
check "MPI_Finalize leaves no kernel waiting" with_device leaves_no_kernel
check "a request may outlive its GPU's reset" with_device finalizes reset_before_finalize

example() {
    job 4 "$TEST_BUILD/examples/tensor_parallel" && prints 'replays of one graph on 4 ranks match a serial run' &&
        job 2 --mca coll_gpuring_mapping 0 "$TEST_BUILD/examples/tensor_parallel" && prints 'steps without a graph on 2 ranks match'
}
check "the example replays a tensor-parallel step" with_device example
