# shellcheck shell=bash source=test/tap.sh
# coll_gpuring_verbose says what was found and decided, and why.
. "$(dirname "$0")/../tap.sh"

export GPURING_SIM_DEVICES=2
allreduce=("$TEST_BUILD/test/mpi/costs" large) # of 4 MiB, on GPU buffers
on_host=("$TEST_BUILD/test/mpi/matrix" host)
call='gpuring 0: allreduce, call [0-9]+ on MPI_COMM_WORLD'

# at LEVEL [OPTION...] PROGRAM...: on two ranks, without the report, which also looks at calls.
at() {
    reports=0 job 2 --mca coll_gpuring_verbose "$@"
}

start() {
    at 1 --mca coll_gpuring_transport ucx --mca coll_gpuring_tile_bytes 1m "${on_host[@]}" &&
        prints "gpuring 1: version [0-9.]+, for Open MPI $TEST_OMPI_VERSION" &&
        prints 'coll_gpuring_tile_bytes=1m' && lacks 'coll_gpuring_route' &&
        prints 'UCX [0-9.]+, with(out)? CUDA support; network: TCP; NICs: 1' &&
        prints 'gpuring 1: MPI_COMM_WORLD: rank 1 of 2; nodes: 1' && lacks 'through|cycle'
}
check "the log's level 1 has versions, changed settings, UCX and the topology, and no call" start

gpus() {
    at 1 -x GPURING_SIM_NVLINKS=0 "${allreduce[@]}" && prints 'GPU [01] at .*, without NVLink' &&
        [[ $(grep -c 'gpuring 0: mapped the pool of rank 1' "$output") == 2 ]]
}
check "the log's level 1 has the GPUs, and the mapping of each of a peer's two pools once" with_sim gpus

calls() {
    at 2 --mca coll_gpuring_algorithm allreduce:rhd@1k-inf,bcast:ring "${on_host[@]}" &&
        prints "$call: rhd, as coll_gpuring_algorithm asks" &&
        prints "allgather, call .*, the cost model's choice" && prints "$call: path to rank 1: shared" && lacks cycle
}
check "the log's level 2 has each call's schedule, and who chose it" with_schedules calls

short_calls() {
    at 2 "${on_host[@]}" && prints "$call: [0-9]+ B on the host, through the short route" &&
        prints "$call: short; path: shared; nodes: 1; ranks in this one: 2; read [0-9]+ bytes"
}
check "the log's level 2 has the short calls" short_calls

# explains PATTERN OPTION...
explains() {
    at 2 "${@:2}" "${allreduce[@]}" && prints "$call: 4 MiB on a GPU, through a schedule" &&
        prints "$call: path to rank 1: $1"
}
check "the log says that a call was mapped" with_device explains mapped
check "the log says why a call bounced" with_device \
    explains 'bounced; not mapped, since coll_gpuring_mapping is 0; not direct, since UCX has no CUDA support' \
    --mca coll_gpuring_mapping 0 -x UCX_TLS=sm,tcp

refused_mapping() {
    explains 'bounced; not mapped, since the driver refused' -x GPURING_SIM_FAIL=cuIpcOpenMemHandle &&
        prints 'could not map the pool of rank 1: cuIpcOpenMemHandle failed: .*CUDA_ERROR_'
}
check "the log has the driver's reason if a mapping failed" with_sim refused_mapping
check "the log says that a mapping loses stores" with_sim \
    explains 'bounced; not mapped, since a trial store did not arrive' -x GPURING_SIM_PEER_STORES=lost

# Each rank folds half of a tile. Tile 3 is the second of pipeline 1.
steps() {
    at 100 --mca coll_gpuring_algorithm mesh --mca coll_gpuring_tile_bytes 1m "${allreduce[@]}" &&
        prints "$call: .*tiles: 4 of up to 1 MiB; sequence number 1$" &&
        prints 'sequence number 1, pipeline 1, cycle 2: step 1 of tile 3 combines 512 KiB; sources: 2' &&
        prints 'sequence number 1, pipeline 1, cycle 3: done'
}
check "the log's level 3, and any above it, has the steps" with_device steps

one_rank() {
    reports=0 job 1 env OMPI_MCA_coll_gpuring_verbose=2 "${on_host[@]}" : \
        -n 1 "${exported[@]}" "${on_host[@]}" && prints "$call" && lacks 'gpuring 1:'
}
check "one rank can log alone" one_rank
