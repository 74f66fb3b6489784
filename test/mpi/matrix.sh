# shellcheck shell=bash source=test/tap.sh
# Every collective through every algorithm, on one node.
. "$(dirname "$0")/../tap.sh"

main=(ring tree rhd hierarchical)
others=(double_ring binomial recursive_doubling mesh mesh_oneshot star nhr nb pipeline ahc nhr_hcf
    pairwise grouped_mesh chain)

full_matrix() {
    for algorithm in "${main[@]}"; do
        for ranks in 1 2 3 4 5 6 7 8 13; do
            export GPURING_SIM_SEED=$ranks
            check "$algorithm on $ranks ranks, device buffers" matrix "$algorithm" "$ranks" device
        done
        check "$algorithm on 5 ranks, host buffers" matrix "$algorithm" 5 host
        check "$algorithm on 6 ranks, mixed buffers" matrix "$algorithm" 6 mixed
    done
    for algorithm in "${others[@]}"; do
        check "$algorithm on 7 ranks, device buffers" matrix "$algorithm" 7 device
        check "$algorithm on 4 ranks, mixed buffers" matrix "$algorithm" 4 mixed
    done
}

# Few jobs of few ranks: on one GPU a job takes seconds to start, and its ranks take turns.
short_matrix() {
    for algorithm in "${main[@]}"; do
        check "$algorithm on 5 ranks, host buffers" matrix "$algorithm" 5 host
        check "$algorithm on 4 ranks, device and mixed buffers" matrix "$algorithm" 4 "device mixed"
    done
    for algorithm in "${others[@]}"; do
        check "$algorithm on 3 ranks, device and mixed buffers" matrix "$algorithm" 3 "device mixed"
    done
}

if [[ -n ${GPURING_TEST_BRIEF-} ]]; then
    short_matrix
else
    full_matrix
fi

through_ucx() {
    matrix "$@" --mca coll_gpuring_mapping 0 && lacks mapped
}
check "ring without mapping" through_ucx ring 3 "device mixed"
check "rhd without mapping" through_ucx rhd 5 "device mixed"
check "mesh without mapping" through_ucx mesh 4 "device mixed"

check "mesh without shared memory" matrix mesh 4 "host mixed" --mca coll_gpuring_shared_bytes 0
check "mesh with two cells for six peers" matrix mesh 7 host --mca coll_gpuring_shared_bytes 1m
check "rhd with host data through UCX" matrix rhd 5 "host mixed" --mca coll_gpuring_transport ucx

automatic() {
    job "$@" "$TEST_BUILD/test/mpi/matrix" host device mixed && prints '^allreduce +short '
}
check "every collective by automatic choice, on 2 ranks" with_schedules with_device automatic 2
check "every collective by automatic choice, on 5 ranks" with_schedules with_device automatic 5
for ranks in 2 5; do
    check "every collective with the default settings, on $ranks ranks" with_device default_matrix "host device mixed requests" "$ranks"
done
unreported() {
    reports=0 job 3 "$TEST_BUILD/test/mpi/matrix" host mixed requests
}
check "every collective with the default settings, and without the report" with_device unreported

requests() {
    job 3 "$TEST_BUILD/test/mpi/matrix" requests || return
    for collective in $(served_by ring) alltoall alltoallv; do
        prints "^i$collective +[a-z_]+ " && prints "^${collective}_init +[a-z_]+ " || return
    done
}
check "every collective takes a schedule when it is nonblocking or persistent" with_schedules with_device requests

# A tile is larger than the pool, so there is no room for a window.
check "a pool that is too small" with_device job 3 --mca coll_gpuring_scratch_bytes 1m \
    --mca coll_gpuring_tile_bytes 4m "$TEST_BUILD/test/mpi/devices" ranks_differ_in_memory
check "a pool with room for one pipeline" with_device job 3 --mca coll_gpuring_scratch_bytes 1m \
    --mca coll_gpuring_tile_bytes 256k "$TEST_BUILD/test/mpi/devices" ranks_differ_in_memory
