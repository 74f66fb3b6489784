# shellcheck shell=bash source=test/tap.sh
# gpuring beside other components, other jobs, fault tolerance and sessions.
. "$(dirname "$0")/../tap.sh"

cd "$TEST_BUILD/test/mpi" || exit

with_ompi5() {
    [[ $TEST_OMPI_VERSION != 4.* ]] || skip "needs Open MPI 5"
    "$@"
}

wins_a_tie() {
    job 2 --mca coll_tuned_priority 100 ./neighbours on_device && prints '^allreduce .* mapped' &&
        lacks 'has taken collectives'
}
check "tuned at the highest priority does not displace gpuring" with_device wins_a_tie
displaced() {
    job 2 --mca coll_tuned_priority 100 --mca coll_gpuring_priority 90 ./neighbours on_host &&
        prints 'component tuned has taken collectives from gpuring'
}
check "a component that displaces gpuring is named" displaced

fault_tolerance() {
    ompi_info | grep -q 'FT MPI support: yes' || skip "this Open MPI has no fault tolerance"
    job 2 --with-ft ulfm ./neighbours on_device && prints '^allreduce +underlying:fault_tolerance' &&
        ! job 2 --with-ft ulfm --mca coll_gpuring_reproducible 1 ./neighbours on_host &&
        prints 'cannot run with fault tolerance'
}
check "with fault tolerance, Open MPI's algorithms run" with_device with_ompi5 fault_tolerance

ring=(--mca coll gpuring --mca coll_gpuring_algorithm ring)
check "a session, and an error in it" with_ompi5 launch 5 "${ring[@]}" ./neighbours in_a_session
# Open MPI 5.0.7 crashes in a second session if the first has unloaded an accelerator component.
check "sessions in turn keep nothing on the GPU" with_ompi5 with_sim \
    launch 2 "${ring[@]}" --mca accelerator null ./neighbours sessions_in_turn
other_job=(--mca btl 'self,tcp' --mca btl_tcp_if_include lo)
check "a spawned job, and an error in it" launch 2 "${ring[@]}" "${other_job[@]}" ./neighbours spawn_children
check "the pools of jobs that have left are unmapped" with_sim job 1 "${other_job[@]}" ./neighbours spawn_in_turn
