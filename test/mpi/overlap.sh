# shellcheck shell=bash source=test/tap.sh
# Calls that advance while the program computes, and the streams that they follow.
testbed=$(dirname "$0")/../testbed
if [[ -z ${TESTBED_HOSTS-} ]] && "$testbed" 1 -- true 2>/dev/null; then
    exec "$testbed" 2 -- bash "$0"
fi
. "$(dirname "$0")/../tap.sh"

export UCX_NET_DEVICES=lo
programs=$TEST_BUILD/test/mpi
no_thread=(--mca coll_gpuring_progress_thread 0)

# on LAYOUT MEMORY ARGUMENT...: a job with the settings that users have.
on() {
    local ranks=$1 hosts placing=()
    [[ $2 == host || $device != none ]] || skip "built without CUDA"
    if [[ $1 == *+* ]]; then
        [[ -n ${TESTBED_HOSTS-} ]] || skip "no namespaces here"
        read -r ranks hosts < <("$testbed" --hosts "$1")
        export UCX_NET_DEVICES=net1
        placing=(--host "$hosts")
    fi
    job "$ranks" "${placing[@]}" -x MEMORY="$2" "${@:3}"
}
# overlaps NAME LAYOUT MEMORY OPTION...
overlaps() {
    check "$1: the first test of 25 MiB is true" on "${@:2}" "$programs/overlap" first_test
    check "$1: without the thread, the 40th at the latest" on "${@:2}" "${no_thread[@]}" "$programs/overlap" few_tests
}
overlaps "4 ranks, host buffers" 4 host
overlaps "4 ranks, device buffers" 4 device
overlaps "2+2 ranks, device buffers" 2+2 device
overlaps "2+2 ranks, host buffers, transport=ucx" 2+2 host --mca coll_gpuring_transport ucx
check "2+2 ranks, host buffers, pml/ucx: the first test of 25 MiB is true" \
    on 2+2 host --mca pml ucx "$programs/overlap" first_test
check "1+1 ranks, relayed host buffers: the 40th test at the latest" on 1+1 host "$programs/overlap" few_tests
check "the thread finishes 40 calls in flight, and persistent ones" \
    on 3 device "$programs/overlap" many_calls persistent
check "the thread finishes a long call behind 17 short ones" on 3 device "$programs/overlap" behind_short_calls

manners() {
    launch 2 --mca coll gpuring --mca coll_gpuring_verbose 3 "${@:2}" "$programs/thread_manners" "$1"
}
logs_by_itself() {
    manners comes_sleeps_and_goes && prints 'gpuring 0: .*cycle .: done'
}
check "the thread starts when needed, takes no signal, logs by itself, sleeps and ends" logs_by_itself
check "progress_thread=0 forbids the thread" manners stays_away "${no_thread[@]}"
check "progress_thread=1 has the thread for a call of any length" with_schedules manners comes_for_a_short_call --mca coll_gpuring_progress_thread 1
check "the thread packs nothing with Open MPI" manners leaves_packing_to_the_program --mca coll_gpuring_scratch_bytes 1m
check "the thread does not ask Open MPI for a node's name" manners leaves_a_mismatch_to_the_program
check "the thread rounds to nearest, whatever the program does" job 2 "$programs/overlap" rounding
check "the thread spoils no graph capture" with_sim job 2 "$programs/streams" thread_spoils_no_capture
check "an error that the thread meets is the request's" with_sim launch 2 --mca coll gpuring "$programs/streams" thread_meets_an_error

check "a start tells the peers, and queues a launch behind the program's work" with_sim \
    job 2 "${no_thread[@]}" "$programs/streams" start_queues_behind_the_program
check "a call follows the stream that gpuring_stream names, and no other" with_device job 3 "$programs/streams" named_stream
check "an Alltoallv whose buffers lie on two GPUs follows the receive buffer's stream" \
    with_device job 2 "$programs/streams" buffers_on_two_gpus
check "a gpuring_stream that names no stream of this GPU is an error" with_sim job 1 "$programs/streams" bad_streams
check "a gpuring_stream that is being captured is an error, which spoils nothing" with_device \
    errs 2 "$programs/streams" captured_stream

example() {
    job 3 "$TEST_BUILD/examples/overlap" && prints 'are right$' && prints '^iallreduce .* device +mapped' &&
        launch 1 --mca coll gpuring "$TEST_BUILD/examples/overlap"
}
check "the example overlaps its sums with the backward pass" with_device example
