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
late_in_requests() {
    traced late_in_short_requests 4 && names_rank_3 iallreduce
}
check "a late rank is named: in short nonblocking calls" late_in_requests
unseen_waits() {
    traced late_in_open_mpis_requests 4 && report && prints 'in flight for [0-9.]+ m?s, .* waiting for others is unknown' &&
        prints '^iallreduce .* unknown .* underlying:small' && prints 'they are unknown' && lacks 'There are none|Of that, 0 us'
}
check "waits that the trace cannot see are called unknown" unseen_waits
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
        [event['name'] for event in events[-3:]] == ['wait for peers', 'transfer', 'end'] and events[-3]['dur'] > 50000 and
        abs(events[-3]['dur'] + events[-2]['dur'] - calls[-1]['dur']) < 0.01" &&
        report && prints '^allreduce +MPI_COMM_WORLD +256 KiB +5 +[0-9.]+ m?s +[0-9]+% +<?[0-9.]+ +- +hierarchical/mesh/ring +relayed\+shared$'
}
check "a traced call has its communicator, size, schedule, path, wait and transfer, and on the host no model" with_last_trace describes_calls

first_questions() {
    local share
    share=$(python3 -c "import glob, json, sys
ranks = [json.load(open(path)) for path in glob.glob(glob.escape(sys.argv[1]) + '/*')]
inside = sum(event['dur'] for events in ranks for event in events if event['name'] == 'allreduce')
print(format(inside / sum(events[-1]['args']['wall_us'] for events in ranks), '.0%'))" "$folder")
    of_events "0.6e6 < events[-1]['args']['wall_us'] < 6e7" && report && prints "in blocking collectives, $share of the wall time" &&
        prints '^schedule +relayed\+shared +host +[0-9]+ +[0-9.]+ .iB ' && prints '^1\. Find out why rank 3 on h2 comes late'
}
check "the report gives the share of the wall time, the routes, and what to change first" with_last_trace first_questions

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
    truncate -s -400 "$folder/rank-1.json" && : >"$folder/rank-2.json" && echo '{"a": 1}' >"$folder/notes.json" &&
        names_rank_3 allreduce && prints 'rank-1.json is cut off.* only its first 4 calls count' &&
        prints 'rank-2.json is empty' && prints "notes.json is no trace of gpuring's" && prints '1 of 5 ranks have no trace' &&
        prints 'The wall time is unknown' && lacks 'of the wall time'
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

why_it_bounced() {
    traced long_sums 2 --mca coll_gpuring_mapping 0 -x UCX_TLS=sm,tcp && report &&
        prints '^ +4 +4 MiB +[0-9.]+ m?s +UCX has no CUDA support$' && prints '^schedule +bounced +device +4 +4 MiB .* 100%' &&
        prints '^allreduce .* 1 MiB +4 .*% +<?[0-9.]+ +[0-9.]+ +[a-z_]+ +bounced$'
}
check "the report says why data bounced, and holds GPU calls against the model" with_device why_it_bounced

compares() {
    traced late_in_barriers 4 --mca coll_gpuring_route none && names_rank_3 barrier && prints '^underlying:route_none .* 100%' &&
        mv "$folder" "$scratch/stock" && traced many_kinds 2 && report --against "$scratch/stock" --top 200 --html "$scratch/page.html" &&
        prints '^barrier +0 B +5 +2000 .*x faster$' && prints '^gather +1 B +0 +1 .* only now$' && prints '4 ranks, and now 2' &&
        grep -q 'Against the other run' "$scratch/page.html" &&
        gpuring-report "$scratch/stock" --against "$folder" >"$output" && prints '^barrier +0 B +2000 +5 .*x slower$'
}
check "a run with every call left to Open MPI is traced, and two runs are compared" compares
leaves_all() {
    reports=1 job 3 --mca coll_gpuring_route none "$TEST_BUILD/test/mpi/matrix" "$1" && prints '^allreduce +underlying:route_none' &&
        awk '/^collective/ { table = 1; next } table && $3 > 0 && $2 !~ /^underlying:/ { exit 1 }' "$output"
}
check "route=none gives right results on the host" leaves_all host
check "route=none gives right results on GPUs" with_device leaves_all device

# In identical containers, Open MPI 5 gives every job the same id.
same_id() {
    sed -Ei 's/"job":[0-9]+/"job":7/' "$folder"/*
}
share_a_folder() {
    traced late_in_barriers 4 && cp "$folder/rank-3.json" "$scratch/first" &&
        job 4 --mca coll_gpuring_trace "$folder" "$observed" late_in_short_calls && cmp "$folder/rank-3.json" "$scratch/first" &&
        report && prints 'traces of 2 jobs' && [[ $(grep -Eo '^(barrier|allreduce) +MPI_COMM_WORLD +. B +[0-9]+' "$output" | xargs) == \
        'barrier MPI_COMM_WORLD 0 B 5 allreduce MPI_COMM_WORLD 4 B 5' ]] &&
        mv "$output" "$scratch/apart" && same_id && report && diff "$scratch/apart" "$output" &&
        rm "$folder/rank-1.json" && report && prints 'rank-1.2.json may be of any of 2 runs'
}
check "jobs that share a directory lose nothing and stay apart, also under one id" share_a_folder

first_format() {
    folder=$TEST_SOURCE/format-1
    names_rank_3 allreduce && prints '^4 ranks on 1 host. The wall time is unknown' && lacks '^gpuring-report:' &&
        prints '^allreduce +MPI_COMM_WORLD +256 KiB +5 .* - +[a-z_]+ +[a-z]+$'
}
check "traces of format 1 still open" first_format

bounded_memory() {
    [[ -z $sanitizer ]] || skip "a sanitizer holds on to freed memory"
    traced many_calls 1 && report && prints '^underlying:small .* 102000 ' && prints 'no room for [0-9]+ calls' &&
        (($(stat -c %s "$folder/rank-0.json") <= 16 << 20))
}
check "a long trace takes no more memory than a short one, and by default at most 16 MiB of disk" bounded_memory

# 2,000 barriers, and 14 sizes of 10 functions.
counts_the_rest() {
    traced many_kinds 2 --mca coll_gpuring_trace_bytes 256k && (($(stat -c %s "$folder/rank-0.json") <= 256 << 10)) &&
        of_events "len(calls) < 1000 and len(calls) + sum(event['args']['calls'] for event in events if event['name'] == 'left_out') == 2140" &&
        report --top 200 && prints '^gather +\(left out\) +64 B +1 ' && prints '^i?other +\(left out\)' && prints 'who was late in them is unknown'
}
check "the calls beyond a trace's limit are still counted" counts_the_rest

# Sets kib to the report's peak memory, for 100 ranks of that many calls.
reads_made_up() {
    python3 "$TEST_SOURCE/made_up_traces.py" "$scratch/made$1" 100 "$1" &&
        kib=$(python3 -c "import resource, subprocess, sys
subprocess.run(sys.argv[2:], stdout=open(sys.argv[1], 'w'), check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)" "$output" gpuring-report "$scratch/made$1")
}
# 1 GiB for ten million calls allows 107 bytes for each.
large_job() {
    local kib few
    reads_made_up 200 && few=$kib && reads_made_up 2000 && prints '^rank 99 +n12 +2.0 s +2000 ' &&
        prints '2.2 s in blocking collectives, 55% of the wall time. Of that, 2.0 s was waiting' &&
        (((kib - few) * 1024 / 180000 < 80))
}
check "the report takes less than 80 bytes for each call and rank" unless_brief large_job

cannot_write() {
    traced beyond_the_limit 2 && prints 'rank-0.json: File too large' && report && prints 'rank-0.json is cut off' &&
        job 2 --mca coll_gpuring_trace /dev/null/trace "$observed" late_in_short_calls && prints 'Not a directory'
}
on_a_full_disk() {
    [[ -n ${TESTBED_HOSTS-} ]] || skip "no namespaces here"
    mkdir "$scratch/full" && mount -t tmpfs -o size=4k full "$scratch/full" && echo full >"$scratch/full/filler" &&
        job 2 --mca coll_gpuring_trace "$scratch/full" "$observed" late_in_short_calls
    local status=$?
    umount "$scratch/full" && ((status == 0)) && prints 'cannot write the trace of rank 1' && prints 'rank-1.json: No space left'
}
check "a full disk costs only the trace" on_a_full_disk
check "a limit on files or a wrong path costs only the trace" cannot_write

check "the counters are MPI_T performance variables" job 2 "$observed" performance_variables
