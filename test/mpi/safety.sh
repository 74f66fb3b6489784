# shellcheck shell=bash source=test/tap.sh
# No silent hang, no silent wrong answer, and bounded memory.
. "$(dirname "$0")/../tap.sh"

cd "$TEST_BUILD/test/mpi" || exit
timeout=(--mca coll_gpuring_timeout 3)
checking=(--mca coll_gpuring_check 1)
ring=(--mca coll_gpuring_algorithm ring)
# Here a root does not wait for its readers.
by_messages=(--mca coll_gpuring_shared_bytes 0 --mca coll_gpuring_transport ucx)
small_pool=(--mca coll_gpuring_scratch_bytes 1m)

check "mismatches are caught by default" errs 4 "${ring[@]}" ./mismatches by_default
check "mismatches are caught in short calls" errs 4 ./mismatches in_short_calls
check "a call that is short on one rank only is caught" errs 4 ./mismatches short_meets_long
check "with checking, all mismatches are caught, on every route" errs 4 "${checking[@]}" --mca coll_gpuring_timeout 30 ./mismatches with_checking
check "with checking, a mismatch in a rank's own block of a short call is caught" errs 2 "${checking[@]}" ./mismatches own_block_differs
check "a failed communicator takes no more schedules" with_schedules errs 4 ./mismatches failure_is_final
check "two roots are caught by the next call" errs 3 "${ring[@]}" "${by_messages[@]}" ./mismatches two_roots_then_a_call
check "two roots are caught at the end of the job" stops 'in call 2, rank . on .* passed root ., rank . passed root' 3 \
    "${ring[@]}" "${by_messages[@]}" ./mismatches two_roots_then_the_end
check "in a node a second root fails at once, although the first has finished" \
    stops 'rank 1 on .* passed root 3, rank 2 passed root 2|rank 2 on .* passed root 2, rank 1 passed root 3' 4 "${ring[@]}" ./mismatches second_root_waits
check "two roots of a short call are caught by the next call" errs 2 ./mismatches two_short_roots_then_a_call
check "two roots of a short call fail the next call also on a rank that hears of them first" \
    errs 2 ./mismatches two_short_roots_then_a_slow_reader
check "two roots of a short call are caught at the end of the job" stops 'in call 1, rank . on .* passed root ., rank . passed root' 2 \
    ./mismatches two_short_roots_then_the_end
check "roots that never meet are caught by the watchdog" \
    errs 2 "${timeout[@]}" "${ring[@]}" "${by_messages[@]}" ./mismatches roots_never_meet

check "the watchdog names the info key gpuring_algorithm if one rank alone has it" errs 3 "${timeout[@]}" ./mismatches rule_on_one_rank

# differs SETTING VALUE OPTION...: on the last of three ranks.
differs() {
    stops "rank . on .* and rank . differ in coll_gpuring_$1$" 2 "${@:3}" ./mismatches one_sum : \
        -n 1 "${exported[@]}" env "OMPI_MCA_coll_gpuring_$1=$2" ./mismatches one_sum
}
check "a setting that differs is named" with_schedules differs scratch_bytes 2m
check "with checking, a setting that differs and changes the route is named" with_schedules differs small_bytes 1m "${checking[@]}"
differs_unchecked() {
    differs small_bytes 1m "${timeout[@]}" >/dev/null || prints 'differ in coll_gpuring_small_bytes;'
}
check "the watchdog names a setting that differs and changes the route" with_schedules differs_unchecked
check "ranks may spell a setting's value differently" with_schedules job 1 ./mismatches one_sum : \
    -n 1 "${exported[@]}" env OMPI_MCA_coll_gpuring_scratch_bytes=131072k ./mismatches one_sum

check "the timeout names a rank that skips a call" errs 6 "${timeout[@]}" "${ring[@]}" ./mismatches rank_skips
check "with checking, the timeout names a rank that skips a call" errs 4 "${timeout[@]}" "${checking[@]}" -x SHORT=1 ./mismatches rank_skips
check "the timeout names a rank that is outside MPI" errs 5 "${timeout[@]}" "${ring[@]}" ./mismatches rank_is_away
check "the timeout names a rank that skips a short call" errs 4 "${timeout[@]}" -x SHORT=1 ./mismatches rank_skips
check "a timeout inside Open MPI's own call ends the job" \
    stops 'no progress for 3 s; rank 2 on .* never arrived' 4 "${timeout[@]}" ./mismatches rank_skips_open_mpis
warns_once() {
    job 4 --mca coll_gpuring_watchdog 0.3 ./mismatches rank_is_slow &&
        prints 'Call: +allreduce, call 1$' && prints 'rank 2 on .* never arrived.* waits for rank' &&
        prints 'Call: +allreduce, call 2$' && prints 'Call: +allreduce, call 3$' &&
        prints "waits in Open MPI's own" && [[ $(grep -c 'goes on waiting' "$output") == 3 ]]
}
check "a slow rank is reported once per call, and is no error" warns_once
late_for_many() {
    job 2 --mca coll_gpuring_watchdog 1 ./stalls late_for_many_calls && [[ $(grep -c 'goes on waiting' "$output") == 1 ]]
}
check "a rank that is late for 500 calls is reported once" late_for_many
check "work on another communicator does not hide an absent rank" errs 3 "${timeout[@]}" ./stalls absent_while_others_work
check "time outside MPI does not count towards the timeout" job 3 "${timeout[@]}" ./mismatches all_compute

no_cuda=(-x 'UCX_TLS=sm,tcp' --mca coll_gpuring_mapping 0)
every_warm_call() {
    errs 3 "$@" ./faults every_warm_call && prints '^calls: [1-9][0-9]+$'
}
check "each CUDA call fails in turn: mesh" with_sim every_warm_call --mca coll_gpuring_algorithm mesh
check "each CUDA call fails in turn: one launch" with_sim every_warm_call \
    --mca coll_gpuring_algorithm one_launch/mesh --mca coll_gpuring_spin_us 1
check "each CUDA call fails in turn: across the bridge" with_sim every_warm_call \
    --mca coll_gpuring_small_bytes 256k --mca coll_gpuring_mapping 0
check "each CUDA call fails in turn: a short call in one launch" with_sim every_warm_call \
    --mca coll_gpuring_small_bytes 256k
check "each CUDA call fails in turn: bounced ring" with_sim every_warm_call "${no_cuda[@]}" "${ring[@]}"
every_cold_call() {
    for ((number = 1; number < 300; number++)); do
        # After this one failure inside UCX, its own destructor crashes at exit.
        errs 2 -x NUMBER=$number ./faults one_cold_call ||
            { prints 'cuda_ipc_md.*cuDeviceGetCount' && prints '^reached'; } || return
        ! grep -q 'not reached' "$output" || break
        [[ -n ${GPURING_TEST_EXHAUSTIVE-} ]] || number=$((number + 6))
    done
    ((number > 30 && number < 300))
}
check "each CUDA call of the first collective fails in turn" with_sim every_cold_call

# all_fail FAILURE CAUSE OPTION...
all_fail() {
    errs 4 -x FAILURE="$1" -x CAUSE="$2" "${@:3}" ./faults all_get_the_error
}
strict=(--mca coll_gpuring_strict 1)
check "strict: device memory runs out" with_sim all_fail cuMemAlloc 'cuMemAlloc failed: out of memory' "${strict[@]}"
# short_of NOTE RANKS ...: the job is right, and its report has the note.
short_of() {
    job "${@:2}" && prints "^allreduce .*$1"
}
check "the GPUs are nearly full" with_sim \
    short_of "the GPU's memory ran out" 2 -x ALL_FULL=1 ./footprint gpu_is_full
check "some of the GPUs are nearly full" with_sim short_of "the GPU's memory ran out" 3 ./footprint gpu_is_full
check "there is no pinned memory" with_sim \
    short_of 'pinned memory ran out' 2 "${no_cuda[@]}" -x GPURING_SIM_FAIL=cuMemHostAlloc ./neighbours on_device
check "a rank fails before it has met any other" with_sim all_fail cuPointerGetAttributes cuPointerGetAttributes
check "a window that a peer writes after a failure is not used again" with_sim \
    errs 3 --mca coll_gpuring_timeout 1 --mca coll_gpuring_algorithm star ./faults late_write
staged_fails() {
    stops 'cuMemHostAlloc failed: out of memory' 4 --mca coll_gpuring_small_bytes 1m "${strict[@]}" \
        --mca coll_gpuring_shared_bytes 0 \
        -x FAILURE=cuMemHostAlloc -x CAUSE=memory ./faults all_get_the_error && prints 'rank 1 failed: cuMemHostAlloc'
}
check "a staged call's failure ends the peers that wait in Open MPI" with_sim staged_fails
check "strict: a failing ucp_init is an MPI error" with_schedules stops 'Cause: +.*ucp_init failed' 2 "${strict[@]}" \
    --mca pml ob1 --mca coll_gpuring_transport ucx -x UCX_TLS=none ./mismatches one_sum
killed() {
    errs 3 "${survive_deaths[@]}" "${timeout[@]}" -x CAUSE='rank 1' ./faults rank_is_killed
    [[ $(grep -c 'the error was returned' "$output") == 2 ]]
}
check "a killed rank is named" with_sim killed

check "1,000 communicators, and 10,000 in turn" with_schedules with_sim job 2 "${small_pool[@]}" ./footprint many_communicators
long_messages() {
    job 3 "${small_pool[@]}" ./footprint long_messages && lacks overflow
}
check "long messages stay within a pool of 1 MiB" with_sim long_messages
check "256 MiB with gaps stay within the pool" with_sim unless_brief job 2 ./footprint strided_bcast
check "a long copy is kept while it is used, and freed between calls" with_schedules with_sim \
    job 2 "${small_pool[@]}" ./footprint long_copies_are_kept_for_a_while
overflows() {
    job 2 "${small_pool[@]}" --mca coll_gpuring_tile_bytes 2m "${ring[@]}" ./costs large &&
        prints '^allreduce .* 4 overflow tiles'
}
check "the report counts overflow tiles" with_sim overflows
destructor() {
    job 2 ./footprint call_in_a_destructor && prints 'the destructor ran' && lacks 'gpuring could|WARN'
}
check "a call and a reset in a destructor of MPI_COMM_SELF" with_device destructor

same_bits() {
    for seed in 1 2; do
        job 5 -x GPURING_SIM_SEED=$seed --mca coll_gpuring_algorithm "$1" ./bits any_order || return
        grep '^bits' "$output"
    done >"$scratch/bits"
    [[ $(sort "$scratch/bits" | uniq -c) =~ ^\ *10\ bits\ [0-9a-f]+$ ]]
}
for algorithm in auto ring tree rhd recursive_doubling mesh_oneshot nhr; do
    check "all ranks and reruns get the same bits: $algorithm" same_bits $algorithm
done
reproducible() {
    job "${@:2}" --mca coll_gpuring_reproducible 1 ./bits rank_order halves_round_each_time && prints "$1"
}
check "reproducible sums" reproducible '^allreduce +chain' 4
check "reproducible sums override a forced algorithm" reproducible 'not ring: it is not reproducible' 7 "${ring[@]}"
check "reproducible sums override the promise of route=device" reproducible '^reduce_scatter_block +chain' 5 \
    --mca coll_gpuring_route device --mca coll_gpuring_algorithm chain
not_by_default() {
    stops 'allreduce of .* memory: byte' 4 "${ring[@]}" ./bits rank_order
}
check "without coll_gpuring_reproducible, a sum's order shows" not_by_default

check "strict: a bounced call fails" with_device \
    stops 'strict forbids .* UCX has no CUDA support' 2 "${strict[@]}" "${no_cuda[@]}" ./costs large
check "strict: a long staged call fails" with_device \
    stops 'strict forbids .*underlying:user_operator' 5 "${strict[@]}" --mca coll_gpuring_small_bytes 0 ./staged user_operator
check "strict: a short staged call does not fail" with_sim job 2 "${strict[@]}" "${no_cuda[@]}" ./costs tiny
strict_with_ipc() {
    job 2 "${strict[@]}" ./costs large &&
        stops 'strict forbids .* CUDA IPC failed' 2 "${strict[@]}" -x GPURING_SIM_FAIL=cuIpcOpenMemHandle ./costs large
}
check "strict: a mapped call fails only if IPC does" with_sim strict_with_ipc
