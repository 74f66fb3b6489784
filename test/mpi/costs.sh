# shellcheck shell=bash source=test/tap.sh
# What a warm call asks of the GPU on each path, by the software device's counters.
. "$(dirname "$0")/../tap.sh"
# shellcheck source=test/mpi/counts.sh
. "$TEST_SOURCE/mpi/counts.sh"

export GPURING_SIM_DEVICES=8
ring=(--mca coll_gpuring_algorithm ring)
tiles=(--mca coll_gpuring_tile_bytes 1m)
unmapped=(--mca coll_gpuring_mapping 0)
to_open_mpi=(--mca coll_gpuring_shared_bytes 0)
no_cuda=(-x 'UCX_TLS=sm,tcp')

check "staged: a copy down and a copy up" with_sim \
    costs tiny staged "$warm && copies == 2 && launches == 0 && waits == 2" 2 "${to_open_mpi[@]}"

# Without the report, as users run it. A CUDA-aware Open MPI or pml/ucx would add calls of its own.
few_driver_calls() {
    [[ $OMPI_MCA_pml == ob1 && -z ${OMPI_MCA_opal_cuda_support-} ]] || skip "Open MPI calls the driver too"
    reports=0 job 2 "${to_open_mpi[@]}" "$TEST_BUILD/test/mpi/costs" tiny && all_meet 'copies == 2 && all_calls <= 12'
}
check "staged: at most 12 driver calls" with_sim few_driver_calls

for ranks in 2 4 8; do
    check "mapped, small, $ranks ranks: write to the peers, and finish" with_schedules with_sim \
        costs small mapped "$on_gpus && copies + launches <= 2 && waits <= 2" "$ranks" \
        --mca coll_gpuring_algorithm alltoallv:mesh # or its shortest blocks would be staged
done
check "mapped, although UCX lacks CUDA" with_device costs large mapped "$on_gpus" 2 "${no_cuda[@]}"
check "mapped, 4 MiB, without NVLink" with_sim costs large mapped "$on_gpus" 4 -x GPURING_SIM_NVLINKS=0
# A rank whose peers are slow may never have two launches to make at once, but then they have.
overlapping() {
    costs "$@" && prints ' overlaps=[1-9]'
}
check "mapped, four tiles: two pipelines overlap" with_sim \
    overlapping large mapped "$on_gpus && launches == 8 && copies == 0" 4 "${tiles[@]}" \
    --mca coll_gpuring_algorithm mesh

# the_five TEST BYTES LAUNCHES ALGORITHM: on 8 GPUs, and otherwise with the settings that users have.
the_five() {
    local function bound
    costs "$1" mapped "$on_gpus && launches + copies <= $3 && peer_read_bytes == 0" 8 -x VECTOR_BYTES="$2" \
        --mca coll_gpuring_algorithm "$4" &&
        all_meet "local_read_bytes + local_written_bytes <= 4 * $2 && peer_narrow_bytes <= 16 * 14" || return
    for bound in allreduce=1.75 allgather=0.875 reduce_scatter_block=0.875 bcast=1 reduce=1; do
        all_meet "peer_written_bytes <= 1.02 * ${bound#*=} * $2" "${bound%=*}" || return
    done
    all_meet "peer_written_bytes >= 1.74 * $2" allreduce &&
        as_planned 0 "$2" all --nodes 8 --algorithm "$4" && as_planned 5 "$2" all --nodes 8 --algorithm "$4"
}
check "the five at 1 MiB by mesh, in every form" with_sim the_five five_in_every_form $mib 3 mesh
check "the five store 128 bits to peers at any alignment" with_sim the_five five_misaligned $mib 3 mesh
check "the five at 64 MiB take at most 16 launches" with_sim unless_brief the_five five $((64 * mib)) 16 auto
two_at_once() {
    job 8 -x VECTOR_BYTES=$((64 * mib)) "$TEST_BUILD/test/mpi/costs" two_at_once && all_take mapped && lacks overflow
}
check "two calls of 64 MiB at once stay mapped" with_device unless_brief two_at_once

# leaves_host_alone TEST BYTES CONDITION [OPTION...]: on 4 GPUs, where every length takes a schedule.
leaves_host_alone() {
    reports=0 job 4 -x VECTOR_BYTES="$2" --mca coll_gpuring_route all "${@:4}" "$TEST_BUILD/test/mpi/costs" "$1" &&
        all_meet "$3"
}
for bytes in 32 $((mib / 16)) $mib; do
    check "the five at $bytes bytes call neither UCX nor malloc" with_sim \
        leaves_host_alone five_and_ragged "$bytes" "$no_ucx && mallocs == 0"
done
by_default_too() {
    reports=0 job 4 -x VECTOR_BYTES="$1" "$TEST_BUILD/test/mpi/costs" five_in_every_form &&
        all_meet "$no_ucx && mallocs == 0"
}
for bytes in 32 $mib; do
    check "the five call neither UCX nor malloc in any form, at $bytes bytes" with_sim by_default_too "$bytes"
done
check "the five call neither UCX nor malloc in many tiles" with_sim leaves_host_alone five_and_ragged $mib "$no_ucx && mallocs == 0" \
    "${ring[@]}" --mca coll_gpuring_tile_bytes 64k
check "at 16 MiB the five do not call UCX in any form" with_sim leaves_host_alone five_in_every_form $((16 * mib)) "$no_ucx"
counters_count() {
    [[ -z $sanitizer ]] || skip "a sanitizer has malloc"
    job 2 "${unmapped[@]}" "$TEST_BUILD/test/mpi/costs" large && all_meet 'messages > 0 && polls > 0 && mallocs > 0'
}
check "an unmapped call shows in the counters of messages, polls and allocations" with_sim counters_count

# Many tiles, with relays, waves and empty steps.
planned() {
    local settings=(--mca coll_gpuring_algorithm "$1" --mca coll_gpuring_tile_bytes 24k) rank
    costs five mapped "$on_gpus && peer_read_bytes == 0" "$2" -x VECTOR_BYTES=168000 "${settings[@]}" || return
    for ((rank = 0; rank < $2; rank++)); do
        as_planned $rank 168000 all --nodes "$2" --algorithm "$1" --set tile_bytes=24k || return
    done
}
for algorithm in mesh ring tree rhd nhr; do
    check "gpuring-plan counts the launches of $algorithm, and no message" with_sim planned $algorithm 6
done
planned_messages() {
    job 4 -x VECTOR_BYTES=168000 "${ring[@]}" "${unmapped[@]}" --mca coll_gpuring_tile_bytes 84k \
        "$TEST_BUILD/test/mpi/costs" five && all_meet 'messages > 0' allreduce &&
        as_planned 1 168000 messages --nodes 4 --algorithm ring --set tile_bytes=84k --set mapping=0
}
check "gpuring-plan counts the messages of a call that is not mapped" with_sim planned_messages

# UCX makes six of the copies.
check "direct: a ring reduces three blocks, and receives three more in place" with_sim \
    costs large direct "$on_gpus && launches == 3 && copies <= 6" 4 "${unmapped[@]}" "${ring[@]}" \
    --mca coll_gpuring_tile_bytes 4m
overflow_is_kept() {
    job 4 "${ring[@]}" --mca coll_gpuring_scratch_bytes 1m --mca coll_gpuring_tile_bytes 4m \
        "$TEST_BUILD/test/mpi/costs" large && prints '^allreduce .* overflow tiles' && all_meet "$warm"
}
check "memory outside the pool is kept for the next call" with_sim overflow_is_kept

check "bounced, small: a copy down, and one kernel" with_sim \
    costs tiny bounced "$warm && copies <= 1 && launches == 1 && waits <= 2" 4 "${unmapped[@]}" "${no_cuda[@]}" \
    --mca coll_gpuring_route all
# A rank receives six blocks of 1 MiB. Of the six that it sends, two are passed on from the host.
check "bounced, four tiles: they overlap, and cross the bus no more than they must" with_sim \
    overlapping large bounced "$warm && h2d_bytes == 6 * $mib && d2h_bytes == 4 * $mib &&
        launches + copies == 16" 4 "${unmapped[@]}" "${no_cuda[@]}" "${ring[@]}" "${tiles[@]}"

profiled() {
    local profiler=$TEST_BUILD/test/mpi/.libs/profiler.so
    [[ -e $profiler ]] || skip "built without NVTX"
    job 2 -x NVTX_INJECTION64_PATH="$profiler" "${ring[@]}" "$TEST_BUILD/test/mpi/costs" large &&
        prints '<allreduce><load></load><plan></plan><ring></ring><store></store></allreduce>'
}
check "a profiler sees the call and its phases" with_device profiled

check "the requests' progress function leaves soon after the last one" job 2 "$TEST_BUILD/test/mpi/callbacks" idle
check "a waiting rank does not look through unexpected messages" with_schedules job 2 "$TEST_BUILD/test/mpi/callbacks" never_probes
