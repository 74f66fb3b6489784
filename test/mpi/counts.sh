# shellcheck shell=bash disable=SC2034,SC2154
# Sourced by the scripts that judge what the program `costs` prints.

mib=$((1 << 20))
warm='allocations + frees + imports + kernel_loads + registrations == 0'
no_ucx='messages + polls == 0'
on_gpus="$warm && h2d_bytes + d2h_bytes == 0"

# all_meet CONDITION [FUNCTION]: on every rank, the counters meet the condition, which is in awk.
all_meet() {
    prints "^costs ${2-}" && sed -n "s/^costs ${2-[a-z_]*} //p" "$output" | while read -ra counters; do
        awk "END { exit !($1) }" "${counters[@]}" /dev/null ||
            ! echo "not met: $1: ${counters[*]}" || return
    done
}

# costs TEST PATH CONDITION RANKS [OPTION...]: every call takes the path, and meets the condition.
costs() {
    [[ $2 != *direct* ]] || ucx_has_cuda || skip "this UCX has no CUDA support"
    job "${@:4}" "$TEST_BUILD/test/mpi/costs" "$1" && all_take "$2" && all_meet "$3"
}

# all_take PATH: every call on GPU buffers in the report does, and there is one.
all_take() {
    awk -v path="$1" '$6 == "device" { calls++; others += $7 != path } END { exit !calls || others }' \
        "$output" || ! echo "not all calls are $1"
}

# as_planned RANK BYTES all|launches|messages PLAN_OPTION...: the five took what gpuring-plan counts.
as_planned() {
    local function counts condition
    for function in allreduce allgather reduce_scatter_block bcast reduce; do
        read -ra counts < <(gpuring-plan "${function%_block}" "$2" --rank "$1" "${@:4}" | grep '^per rank')
        condition=1
        [[ $3 == messages ]] || condition+=" && launches + copies == ${counts[2]}"
        [[ $3 == launches ]] || condition+=" && messages == ${counts[4]}"
        all_meet "rank != $1 || ($condition)" "$function" || return
    done
}
