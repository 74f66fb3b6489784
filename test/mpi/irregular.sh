# shellcheck shell=bash source=test/tap.sh
# The irregular collectives and the scans, and what libgpuring adds to MPI.
. "$(dirname "$0")/../tap.sh"

cd "$TEST_BUILD/test/mpi" || exit
ulimit -c 0

stay_on_the_gpu() {
    local functions='(gatherv|scatterv|alltoall[vw]|scan|exscan|neighbor_all(gatherv?|toall[vw]?))'
    job 4 -x GPURING_SIM_DEVICES=4 --mca coll_gpuring_strict 1 ./irregular long_blocks_stay_on_the_gpu &&
        [[ $(grep -cE "^i?$functions(_init)? +(mesh|mesh_oneshot|chain|recursive_doubling) .* device +mapped" "$output") == 33 ]] &&
        prints '^neighbor_alltoall +point_to_point +1 .* device +staged'
}
check "blocks of 400 kB stay on the GPU, in every function and form" with_sim stay_on_the_gpu
check "short blocks need no UCX, and match whether or not they are staged" \
    job 3 --mca coll_gpuring_transport ucx ./irregular short_blocks_need_no_ucx
check "only neighbours meet, also if a rank has none" \
    job 6 --mca coll_gpuring_transport ucx ./irregular only_neighbours_meet
check "short blocks that do not fit are an error" job 3 ./irregular short_blocks_that_do_not_fit
check "short requests on the host are posted as they start" \
    job 2 ./callbacks short_requests_are_posted_at_once
late_for_a_request() {
    job 2 --mca coll_gpuring_watchdog 0.3 ./irregular rank_is_late_for_a_request &&
        prints 'Call: +ialltoallv, call 1$' && prints 'rank 1 on .* never arrived.* waits for rank 1'
}
check "the watchdog names a rank that is late for a short irregular request" late_for_a_request

averages() {
    job "$1" --mca coll_gpuring_tile_bytes 8k ./extensions averages && lacks '^(allreduce|reduce_scatter_block) +underlying' &&
        prints '^ireduce +star ' && prints '^reduce_scatter_block +chain '
}
check "averages by every kind of schedule, on 3 ranks" averages 3
check "averages by every kind of schedule, on 6 ranks" averages 6
check "an average takes no pass of its own" with_sim job 3 --mca coll_gpuring_algorithm mesh ./extensions no_pass_of_its_own
check "a short average" job 2 ./extensions a_short_average
without_component() {
    ! launch 2 ./extensions a_short_average && prints '^gpuring_avg: only the gpuring component computes averages'
}
check "without the component, an average stops the job" without_component
check "what an average, alltoallvc and the info key refuse" job 3 ./extensions refusals
check "alltoallvc exchanges blocks by a matrix of counts" job 4 ./extensions alltoallvc
one_communicator() {
    job 3 ./extensions one_communicator && prints '^allreduce +tree +1 ' && prints '^allreduce +short +1 '
}
check "the info key sets the algorithm of one communicator" one_communicator
