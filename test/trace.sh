# shellcheck shell=bash source=test/tap.sh
# coll_gpuring_trace, gpuring-report and the performance variables.
testbed=$(dirname "$0")/testbed
if [[ -z ${TESTBED_HOSTS-} ]] && "$testbed" 1 -- true 2>/dev/null; then
    exec "$testbed" 2 -- bash "$0"
fi
. "$(dirname "$0")/tap.sh"

observed=$TEST_BUILD/test/mpi/observed
folder="$scratch/A trace/run#1"
reports=0

# traced TEST RANKS [OPTION...]
traced() {
    rm -rf "$folder"
    job "${@:2}" --mca coll_gpuring_trace "$folder" "$observed" "$1"
}

report() {
    gpuring-report "$folder" "$@" >"$output" 2>&1
}

# of_events EXPRESSION: is true in Python, of rank 0's events as a strict parser reads them.
of_events() {
    python3 -c "import json, sys
events = json.load(open(sys.argv[1], encoding='utf-8'))
calls = [event for event in events if event['ph'] == 'X' and 'args' in event]
assert ($1), events" "$folder/rank-0.json"
}

# The late rank heads the table, with most of the 0.6 s that it slept.
names_rank_3() {
    report && grep -A 1 '^late rank' "$output" | tail -n 1 | grep -E "^rank 3 .* ([3-9][0-9]{2} ms|[0-9.]+ s) .* $1"
}

# late TEST FUNCTION [OPTION...]: on 3 + 2 ranks, or on those of $layout.
late() {
    local ranks hosts
    [[ -n ${TESTBED_HOSTS-} ]] || skip "no namespaces here"
    read -r ranks hosts < <("$testbed" --hosts "${layout-3+2}")
    UCX_NET_DEVICES=net1 traced "$1" "$ranks" --host "$hosts" "${@:3}" && names_rank_3 "$2" && prints '^5 ranks on 2 hosts'
}
late_in_short() {
    late "$@" && prints "^$2 .* short +relayed\\+shared$"
}
check "a late rank is named: in short calls" late_in_short late_in_short_calls allreduce
check "a late rank is named: in barriers" late_in_short late_in_barriers barrier
layout=2+3 check "also if it does not lead its node" late_in_short late_in_barriers barrier
check "a late rank is named: as the root of short broadcasts" late_in_short late_as_a_root bcast
late_in_a_node() {
    traced "$1" 6 && names_rank_3 "$2" && prints "^$2 +MPI_COMM_WORLD .* ([5-9].|100)% .* short +shared$"
}
check "a late rank is named: in one node's short calls" late_in_a_node late_in_short_calls allreduce
check "a late rank is named: in one node's barriers" late_in_a_node late_in_barriers barrier
check "a late rank is named: in Open MPI's own algorithms" late late_in_short_calls allreduce --mca coll_gpuring_shared_bytes 0
check "a late rank is named: in a halo exchange" late late_in_a_halo neighbor_allgather
check "a late rank is named: in a ring, where most ranks wait for another that waits" late late_in_a_schedule allreduce \
    --mca coll_gpuring_algorithm ring
check "a late rank is named: in a hierarchy" late late_in_a_schedule allreduce --mca coll_gpuring_algorithm hierarchical/mesh/ring

# These go on with that job's files.
with_last_trace() {
    [[ -e $folder/rank-4.json ]] || skip "needs the test before"
    cp -r "$folder" "$scratch/copy$checks" && folder=$scratch/copy$checks && "$@"
}
describes_calls() {
    of_events "[(call['name'], *map(call['args'].get, ('communicator', 'bytes', 'schedule', 'path'))) for call in calls] ==
        [('allreduce', 'MPI_COMM_WORLD', 262144, 'hierarchical/mesh/ring', 'relayed+shared')] * 5 and
        [event['name'] for event in events[-2:]] == ['wait for peers', 'transfer'] and events[-2]['dur'] > 50000 and
        abs(events[-2]['dur'] + events[-1]['dur'] - calls[-1]['dur']) < 0.01" &&
        report && prints '^allreduce +MPI_COMM_WORLD +256 KiB +5 +[0-9.]+ m?s +[0-9]+% +<?[0-9.]+ +[0-9.]+ +hierarchical/mesh/ring +relayed\+shared$'
}
check "a traced call has its communicator, size, schedule, path, wait and transfer" with_last_trace describes_calls

# As another host's clock and an editor would have it.
saved_otherwise() {
    report && mv "$output" "$scratch/before" && python3 -c "import json, sys
events = json.load(open(sys.argv[1]))
for event in events[1:]:
    event['ts'] += 7e9
json.dump(events, open(sys.argv[1], 'w', encoding='utf-8-sig', newline='\r\n'), indent=2)" "$folder/rank-3.json" &&
        report && diff "$scratch/before" "$output"
}
check "a trace's clock may be hours off, and its file laid out otherwise" with_last_trace saved_otherwise

broken_files() {
    truncate -s -300 "$folder/rank-1.json" && : >"$folder/rank-2.json" && echo '{"a": 1}' >"$folder/notes.json" &&
        names_rank_3 allreduce && prints 'rank-1.json is cut off.* only its first 4 calls count' &&
        prints 'rank-2.json is empty' && prints "notes.json is no trace of gpuring's" && prints '1 of 5 ranks have no trace'
}
check "a trace that is cut off, empty or foreign is named, and the rest is reported" with_last_trace broken_files

no_traces() {
    ! gpuring-report "$scratch" 2>"$output" && prints 'has no trace' &&
        ! gpuring-report "$scratch/absent" 2>"$output" && prints 'absent: No such file'
}
check "a folder without traces is an error" no_traces

odd_names() {
    traced odd_names 2 && report --html "$scratch/page.html" && lacks $'\033' &&
        of_events "{call['args']['communicator'] for call in calls[-2:]} == {'<b>\"a\\\\\n\033[2J\xe9\ufffd</b>'} and
            len({call['tid'] for call in calls}) == 2" &&
        cp "$scratch/page.html" "$output" && prints '&lt;b&gt;&quot;a' && lacks '<b>' && prints '<svg'
}
check "a communicator's name stays text, and calls that overlap have lanes of their own" odd_names

bounded_memory() {
    [[ -z $sanitizer ]] || skip "a sanitizer holds on to freed memory"
    traced many_calls 1 && report && prints '^allreduce .* 102000 '
}
check "a long trace takes no more memory than a short one" bounded_memory

disk_is_full() {
    mkdir -p "$scratch/full" && ln -sf /dev/full "$scratch/full/rank-1.json" &&
        job 2 --mca coll_gpuring_trace "$scratch/full" "$observed" late_in_short_calls &&
        prints 'cannot write the trace of rank 1' && prints 'rank-1.json: No space left' &&
        traced beyond_the_limit 2 && prints 'rank-0.json: File too large' && report && prints 'rank-0.json is cut off' &&
        job 2 --mca coll_gpuring_trace /dev/null/trace "$observed" late_in_short_calls && prints 'Not a directory'
}
check "a full disk, a limit on files or a wrong path costs only the trace" disk_is_full

check "the counters are MPI_T performance variables" job 2 "$observed" performance_variables
