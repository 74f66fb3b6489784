# shellcheck shell=bash source=test/tap.sh
# What a warm call asks of the GPU on each path, by the software device's counters.
. "$(dirname "$0")/../tap.sh"

# costs SIZE PATH CONDITION RANKS [OPTION...]: every call takes the path, and on every rank its
# counters meet the condition, which is in awk.
costs() {
    [[ $2 != mapped && $2 != direct ]] || ucx_has_cuda || skip "this UCX has no CUDA support"
    job "${@:4}" "$TEST_BUILD/test/mpi/costs" "$1" && prints "^allreduce .* device +$2( |$)" &&
        sed -n 's/^costs [a-z_]* //p' "$output" | while read -ra counters; do
            awk "END { exit !($3) }" "${counters[@]}" /dev/null ||
                ! echo "not met: ${counters[*]}" || return
        done && prints '^costs allreduce'
}
mib=$((1 << 20))
warm='allocations + imports == 0'
on_gpus="$warm && h2d_bytes + d2h_bytes == 0"
ring=(--mca coll_gpuring_algorithm ring)
tiles=(--mca coll_gpuring_tile_bytes 1m)
no_cuda=(-x 'UCX_TLS=sm,tcp')

check "staged: a copy down and a copy up" with_sim \
    costs tiny staged "$warm && copies == 2 && launches == 0 && waits == 2" 2

# A copy to several places at once is a launch. A rank that is late merges steps, and does less.
for ranks in 2 4 8; do
    check "mapped, small, $ranks ranks: a copy to the pool, and one kernel" with_sim \
        costs small mapped "$on_gpus && copies + launches <= 2 && waits <= 2" "$ranks"
done
check "mapped, 4 MiB: pack, reduce and gather" with_sim \
    costs large mapped "$on_gpus && launches >= 2 && launches + copies <= 3 && waits <= 3" 4
check "mapped, 4 MiB, without NVLink" with_sim costs large mapped "$on_gpus" 4 -x GPURING_SIM_NVLINKS=0
check "mapped, four tiles: they overlap" with_sim \
    costs large mapped "$on_gpus && launches >= 8 && launches + copies <= 12 && overlaps >= 3" 4 "${tiles[@]}" \
    --mca coll_gpuring_algorithm mesh

# The tile overflows the pool, which is all that peers map. UCX makes six of the copies.
check "direct: a ring reduces three blocks, and packs three more" with_sim \
    costs large direct 'h2d_bytes + d2h_bytes == 0 && launches + copies <= 12 && waits <= 12' 4 \
    "${ring[@]}" --mca coll_gpuring_scratch_bytes 1m --mca coll_gpuring_tile_bytes 4m

check "bounced, small: a copy down, and one kernel" with_sim \
    costs tiny bounced "$warm && copies <= 1 && launches == 1 && waits <= 2" 4 "${no_cuda[@]}" \
    --mca coll_gpuring_route all
# A rank receives six blocks of 1 MiB. Of the six that it sends, two are forwarded from the host.
check "bounced, four tiles: they overlap, and cross the bus no more than they must" with_sim \
    costs large bounced "$warm && h2d_bytes == 6 * $mib && d2h_bytes == 4 * $mib && overlaps > 0 &&
        launches >= 4 && launches + copies <= 28 && waits <= 28" 4 "${no_cuda[@]}" "${ring[@]}" "${tiles[@]}"

profiled() {
    local profiler=$TEST_BUILD/test/mpi/.libs/profiler.so
    [[ -e $profiler ]] || skip "built without NVTX"
    job 2 -x NVTX_INJECTION64_PATH="$profiler" "${ring[@]}" "$TEST_BUILD/test/mpi/costs" large &&
        prints '<allreduce><load></load><plan></plan><ring></ring><store></store></allreduce>'
}
check "a profiler sees the call and its phases" with_device profiled

check "the requests' progress function leaves with the last one" job 2 "$TEST_BUILD/test/mpi/callbacks" idle
