# shellcheck shell=bash source=test/tap.sh
# Random collective calls against a reference. GPURING_TEST_SEED is the first seed, and
# GPURING_TEST_DRAWS how many follow. What a job fixes for all of its calls is drawn here.
testbed=$(dirname "$0")/../testbed
if [[ -z ${TESTBED_HOSTS-} ]] && "$testbed" 1 -- true 2>/dev/null; then
    exec "$testbed" 3 -- bash "$0"
fi
. "$(dirname "$0")/../tap.sh"

algorithms=(auto ring double_ring tree binomial rhd recursive_doubling mesh mesh_oneshot auto star
    nhr nb pipeline hierarchical ahc nhr_hcf pairwise grouped_mesh chain one_launch)
seeds_per_job=160
first=${GPURING_TEST_SEED:-0}
end=$((first + ${GPURING_TEST_DRAWS:-${#algorithms[@]} * seeds_per_job}))

# pick NAME CHOICE...: sets a variable, as a pure function of its name and the job's number.
pick() {
    local hash
    hash=$(md5sum <<<"$1 $number")
    printf -v "$1" %s "${@:2 + 16#${hash:0:7} % ($# - 1):1}"
}

# explain SEED COUNT: the ranks' stack traces would push the draws out of what `check` shows.
explain() {
    local notes='^(repeat:|seed|  [0-9]+ on rank) '
    grep -aEv "$notes|^[a-z_]+ +[a-z:_]+ +[0-9]+ " "$output" | head -n 30 # nor the report
    grep -aE -A3 'Sanitizer|runtime error' "$output" | head -n 20
    grep -aE "$notes" "$output" | awk '!seen[$0]++' | head -n 25
    echo "repeat the whole job with GPURING_TEST_SEED=$1 GPURING_TEST_DRAWS=$2"
    : >"$output"
    return 1
}

# draws SEED COUNT
draws() {
    local ranks=$layout hosts placing=()
    if [[ $layout == *+* ]]; then
        read -r ranks hosts < <("$testbed" --hosts "$layout")
        if [[ -n ${TESTBED_HOSTS-} ]]; then
            export UCX_NET_DEVICES=net1
            placing=(--host "$hosts" --map-by "$placement")
        fi
    fi
    job "$ranks" "${placing[@]}" -x GPURING_SIM_SEED="$number" \
        --mca coll_gpuring_algorithm "$algorithm" --mca coll_gpuring_route "$route" \
        --mca coll_gpuring_check "$checking" --mca coll_gpuring_mapping "$mapping" \
        --mca coll_gpuring_tile_bytes "$tile" --mca coll_gpuring_scratch_bytes "$pool" \
        --mca coll_gpuring_small_bytes "$small" \
        --mca coll_gpuring_progress_thread "$thread" --mca coll_gpuring_transport "$transport" \
        "$TEST_BUILD/test/property/property" "$1" "$2" "$memory" || explain "$@"
}

export UCX_NET_DEVICES=lo
declare layout placement route small tile pool mapping checking thread transport
for ((seed = first; seed < end; seed += count)); do
    number=$((seed / seeds_per_job))
    count=$((seeds_per_job - seed % seeds_per_job))
    count=$((count < end - seed ? count : end - seed))

    algorithm=${algorithms[number % ${#algorithms[@]}]}
    case $algorithm in
    pipeline | hierarchical | ahc | nhr_hcf) pick layout 2+2 1+3 2+3 3+3 2+2+2 ;;
    *) pick layout 1 2 2 3 3 4 4 5 6 7 8 1+1 2+1 2+2 3+1+1 ;;
    esac
    pick placement slot node
    pick route auto auto auto auto all device
    pick small 256 256 16k
    pick tile auto 1k 3k 12k 256k
    pick pool 1m 128m
    pick mapping 1 1 1 0
    pick checking 0 0 1
    pick thread auto 0 1
    pick transport auto auto ucx pml
    pick reports 0 1
    # Without a GPU, that route leaves every call to Open MPI, also those that it gets wrong.
    [[ $device != none || $route != device ]] || route=auto
    memory=mixed
    [[ $route != device ]] || memory=unmixed
    [[ $device != none ]] || memory=host

    check "seeds $seed to $((seed + count - 1)): $algorithm on $layout by $placement, route $route, small $small, tiles $tile, scratch $pool, mapping $mapping, check $checking, thread $thread, transport $transport" \
        draws "$seed" "$count"
done

# mistakes RANKS FIRST_SEED OPTION...: a wrong count in an irregular call, and then correct calls.
mistakes() {
    local memory=mixed count=$((${GPURING_TEST_DRAWS:-3000} / 20))
    [[ $device != none ]] || memory=host
    errs "$1" --mca coll_gpuring_timeout 2 "${@:3}" "$TEST_BUILD/test/property/property" "$2" "$count" "$memory" mistakes ||
        explain "$first" "$((20 * count))" || return
    ((count < 50)) || prints '^seed [0-9]+ has failed'
}
check "wrong counts never pass for a result, on 2 ranks" with_schedules mistakes 2 "$first"
check "wrong counts never pass for a result, on 4 ranks in small tiles" with_schedules mistakes 4 $((first + 1000)) --mca coll_gpuring_tile_bytes 3k
check "wrong counts never pass for a result, through the relay" with_schedules mistakes 3 $((first + 3000)) --mca coll_gpuring_shared_bytes 0
check "wrong counts never pass for a result, in parcels" mistakes 3 $((first + 2000)) --mca coll_gpuring_algorithm alltoallv:hierarchical
