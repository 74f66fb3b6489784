# shellcheck shell=bash source=test/tap.sh
# A fault stays where it is: in its call, its communicator or its path. All with users' defaults.
. "$(dirname "$0")/../tap.sh"

cd "$TEST_BUILD/test/mpi" || exit

lost=(-x GPURING_SIM_DEVICES=4 -x GPURING_SIM_PEER_STORES=lost)
why='stores to a peer.s GPU are lost: check the IOMMU'
stores_are_lost() {
    job 4 "${lost[@]}" ./matrix device mixed requests && prints "^allreduce .* [a-z+]*bounced .*$why" &&
        lacks 'device +[a-z+]*mapped'
}
check "mappings that lose stores are not used, and the report says why" with_sim stores_are_lost
without_a_window() {
    job 2 "${lost[@]}" --mca coll_gpuring_scratch_bytes 1m --mca coll_gpuring_tile_bytes 2m \
        --mca coll_gpuring_algorithm ring ./costs large && prints '^allreduce .* bounced .*overflow tiles'
}
check "UCX is not trusted between GPUs before a mapping is" with_sim without_a_window
doctor_says_why() {
    launch 2 "${lost[@]}" "$TEST_BIN/gpuring-doctor" && prints '^ok +allreduce' &&
        prints "^warning +paths .*bounced to 1 \($why"
}
check "the doctor says that mappings lose stores" with_sim doctor_says_why
check "strict refuses mappings that lose stores" with_sim \
    stops "strict forbids .* $why" 2 "${lost[@]}" --mca coll_gpuring_strict 1 ./costs large

no_shared_memory() {
    job 3 --mca coll_gpuring_shared_bytes 0 --mca coll_gpuring_verbose 2 ./costs large && lacks 'device +[a-z+]*mapped' &&
        prints 'path to rank 1: .*not mapped, since coll_gpuring_shared_bytes is 0'
}
check "without shared memory, GPU data goes through UCX, and the log says why" with_device no_shared_memory
one_without_shared_memory() {
    local logs=(env OMPI_MCA_coll_gpuring_verbose=2 OMPI_MCA_coll_gpuring_algorithm=mesh)
    job 2 "${logs[@]}" ./costs large : -n 1 "${exported[@]}" "${logs[@]}" OMPI_MCA_coll_gpuring_shared_bytes=0 ./costs large &&
        prints 'gpuring 0: .*path to rank 1: mapped' &&
        prints 'gpuring 0: .*path to rank 2: .*not mapped, since the peer has no shared memory'
}
check "if one rank has no shared memory, the other pairs stay mapped" with_device one_without_shared_memory

for memory in host device; do
    where=()
    [[ $memory == host ]] || where=(on_device)
    [[ $memory == host || $device != none ]] || continue
    check "a failed Gatherv's buffer is not written later, $memory buffers" \
        errs 3 ./wrong_counts "${where[@]}" no_write_after_failure
    check "a failed Alltoallv's buffer is not read later, $memory buffers" \
        errs 3 ./wrong_counts "${where[@]}" no_read_after_failure nonblocking no_read_after_failure
    check "a surplus block shifts no data, and its pair is named, $memory buffers" \
        errs 2 ./wrong_counts "${where[@]}" no_shift nonblocking no_shift
    check "a call that is short on one rank only shifts no data, $memory buffers" \
        errs 2 --mca coll_gpuring_shared_bytes 0 ./wrong_counts "${where[@]}" no_shift_between_routes
    check "requests that are never started leave nothing, $memory buffers" \
        job 2 ./leaks "${where[@]}" unstarted_requests
    # Each failed launch spends its budget, and the default one lasts a second on the software device.
    check "failed communicators are let go of, $memory buffers" \
        errs 2 --mca coll_gpuring_spin_us 5 ./leaks "${where[@]}" failed_communicators
done
named_at_the_end() {
    errs 2 ./wrong_counts surplus_at_the_end && prints 'rank 0 on .* sent a block that no call of rank 1 took'
}
check "a surplus block is named when the communicator is freed" named_at_the_end

windows_come_back() {
    errs 2 --mca coll_gpuring_report 1 ./leaks failed_windows && prints '^reduce .* mapped' && lacks overflow
}
check "failed calls give their windows back" with_sim windows_come_back
check "failed calls' error codes are used again" errs 1 ./leaks error_codes
check "the mappings of a peer that was reset are closed" with_sim job 2 ./leaks peer_is_reset

check "libnbc's tags come round under pml/ucx" unless_brief job 2 --mca pml ucx ./own_messages tags_come_round
check "a communicator's assertions, and a wildcard receive" job 3 ./own_messages assertions wildcard_receive
check "context ids run out" unless_brief job 1 --mca pml ob1 ./own_messages context_ids_run_out

check "an empty persistent call has a collective's request" job 2 ./callbacks empty_persistent_request
check "a fault in MPI_Request_free goes to the communicator's handler" with_sim errs 1 ./faults request_free_fails
names_gpuring() {
    ! awk '/^#define HELP_/ && $2 != "HELP_ABOUT_CALL" { name = $2; getline; if (!/gpuring/) print name }' \
        "$TEST_SOURCE/../coll_gpuring/ompi/help.h" | grep .
}
check "every framed message names gpuring in its first line" names_gpuring
