# shellcheck shell=bash source=test/tap.sh
# A run that breaks cannot pass: tap.sh, bench/alternate and the bundle's command, over stand-ins.
. "$(dirname "$0")/tap.sh"

# program PATH: a script with the lines of the standard input.
program() {
    mkdir -p "$(dirname "$1")" && { echo '#!/usr/bin/env bash' && cat; } >"$1" && chmod +x "$1"
}

# exits STATUS COMMAND...
exits() {
    "${@:2}" >"$output" 2>&1
    local status=$?
    ((status == $1)) || ! echo "the status is $status, not $1"
}

# with_line LINE: runs a test script that has the line between two checks.
with_line() {
    printf '%s\n' ". '$TEST_SOURCE/tap.sh'" 'check one true' "$1" 'check two true' >"$scratch/script.sh"
    bash "$scratch/script.sh" >"$output" 2>&1
    prints '^ok 1 - one'
}
has_plan() {
    with_line : && prints '^1\.\.2$'
}
has_no_plan() {
    with_line "$1" && lacks '^1\.\.'
}
check "a script that reaches its end has a plan" has_plan
# shellcheck disable=SC2016 # for the script
for line in 'kill -TERM $$' 'echo "$not_set"' 'exit 0' 'fi'; do
    check "a script that stops at \`$line\` has no plan" has_no_plan "$line"
done

# within SECONDS STATUS COMMAND...
within() {
    GPURING_TEST_SECONDS=$1 exits "${@:2}"
}
spinning() {
    launch 1 timeout 100 sh -c 'while :; do :; done'
}
check "a job that spins is ended by its CPU time" within 3 137 spinning
check "a job that is merely kept from the CPU is not ended" within 3 0 launch 1 sleep 4
check "a job that sleeps on is ended by the clock" within 1 124 bounded sleep 100

# leaves_nothing STATUS LIMIT SLEEP: the job has a process group of its own and ignores SIGTERM.
leaves_nothing() {
    program "$scratch/starter" <<END
head -n 1 < <(timeout 110 bash -c 'trap "" TERM; exec 9>"$scratch/lock"; flock 9; echo started; sleep 100')
sleep $3
END
    exits "$1" "$TEST_SOURCE/confine" "$2" "$scratch/starter" && prints started && flock -n "$scratch/lock" true
}
check "a command that runs out of time leaves no job" leaves_nothing 124 5 100
check "a command that ends in time leaves no job" leaves_nothing 0 60 0
check "without time left, nothing starts" exits 124 "$TEST_SOURCE/confine" 0 true

# alternates STATUS OURS THEIRS: beside a peer that is sound.
whole='echo x,8,2; echo x,64,4; true' half='echo x,8,2; true' crashed='echo x,8,2; echo x,64,4; false'
alternates() {
    exits "$1" "$TEST_SOURCE/../bench/alternate" "$scratch/times" 1 "ours=$2" "sound=$whole" "theirs=$3" --
}
is_complete() {
    alternates 0 "$whole" "$whole" && prints 'Geometric mean' && lacks '\*'
}
ours_fails() {
    alternates 1 "$1" "$whole" && prints '^\* ours is incomplete' && lacks 'Geometric mean'
}
peer_is_marked() {
    alternates 0 "$whole" "$1" && prints ' sound +theirs\* ' && prints '^\* theirs is incomplete'
}
check "a complete comparison has no marks" is_complete
for command in "$crashed" "$half" false; do
    check "a comparison fails if its subject is \`$command\`" ours_fails "$command"
    check "a comparison marks a peer that is \`$command\`" peer_is_marked "$command"
done

# A bundle whose parts all pass, and whose nvidia-smi lists a GPU.
root=$scratch/bundle
make_bundle() {
    rm -rf "$root" && mkdir -p "$root"/source/{test,bench} &&
        cp "$TEST_SOURCE/../scripts/bundle-run" "$root/run" &&
        cp "$TEST_SOURCE"/{confine,verdict.awk} "$root/source/test" &&
        cp "$TEST_SOURCE"/../bench/{alternate,ratios.awk} "$root/source/bench" || return
    local name
    for name in build/test/device/{conformance,kernels,flagged_kernel,runtime,ucx} gpuring/bin/gpuring-env; do
        program "$root/$name" </dev/null || return
    done
    for name in mpi/{safety,programs,matrix,one_launch,overlap,costs,rounds} property/property threads; do
        program "$root/source/test/$name.sh" <<<'echo "ok 1 - a"; echo 1..1' || return
    done
    program "$root/mpi/bin/nvidia-smi" <<<'echo GPU 0: a stand-in' &&
        program "$root/mpi/bin/python3" <<<"[[ \$2 != *torch ]]" &&
        program "$root/mpi/bin/ompi_info" <<<'printf "mca:coll:gpuring:param:coll_gpuring_launch_latency:%s\n" value:10 "help:Cost model"' &&
        program "$root/mpi/bin/mpirun" <<'END'
echo allreduce,8,2
[[ $* != *--tune* ]] || echo 'coll_gpuring_launch_latency = 7' >"${*: -1}"
[[ $* != *tensor_parallel* ]] || echo "20 ${steps-replays of one graph}"
[[ $* != *one_launch* ]] || echo "allreduce 8 ${forced-one_launch} mapped"
[[ $* != *report* || ${path-} == none ]] || echo "allreduce mesh 1 8 0.1 device ${path-mapped}" >&2
[[ $* != *"${crashing-nothing}"* ]]
END
}

bundle_passes() {
    make_bundle && exits 0 "$root/run" "$root/results" && prints '^All passed' &&
        prints '^coll_gpuring_launch_latency +10 +7$' && prints '^cupy +allreduce' && prints '^torch +is not installed'
}
check "a sound bundle passes" bundle_passes

one_stage() {
    make_bundle && exits 0 "$root/run" --stages basics "$root/results" && prints '^ucx +passed' &&
        [[ $(ls "$root/results") == basics.tar.gz ]] && tar -tf "$root/results/basics.tar.gz" | grep -q '^basics/ucx.log$' &&
        exits 2 "$root/run" --stages basic "$root/results"
}
check "a bundle's stage runs alone and leaves one archive, and a misspelt one is refused" one_stage

# fails_in STAGE PART [SETTING]
fails_in() {
    exits 1 env "${@:3}" "$root/run" --stages "$1" "$root/results" && prints "^Failed: $2 \("
}
# with_file PATH TEXT STAGE PART
with_file() {
    make_bundle && program "$root/$1" <<<"$2" && fails_in "${@:3}"
}
with_setting() {
    make_bundle && fails_in "$@"
}
# shellcheck disable=SC2016 # for the script
for text in 'echo "ok 1 - a"' 'echo "ok 1 - a"; echo 1..2' 'echo "ok 1 - a"; echo 1..1; exit 3' \
    'echo "ok 1 - a"; echo 1..1; kill -KILL $$' 'echo "not ok 1 - a"; echo 1..1' 'echo 1..0'; do
    check "a bundle fails if a script is \`$text\`" with_file source/test/mpi/matrix.sh "$text" more-tests matrix
done
check "a bundle fails if a program finds no device" with_file build/test/device/runtime 'exit 77' basics runtime
check "a bundle fails if UCX warns" with_file build/test/device/ucx 'echo "a.c:1 UCX  WARN  b"' basics ucx
for path in bounced mapped+bounced none; do
    check "a bundle fails if the report's path is $path" with_setting basics mapped path="$path"
done
check "a bundle fails if gpuring's first allreduce crashes" with_setting basics allreduce crashing='coll gpuring'
check "a bundle fails if its comparison crashes" with_setting timings comparison crashing='gpuring gpuring-bench --csv --min 1k'
check "a bundle fails if its comparison of short calls crashes" with_setting timings short crashing='gpuring gpuring-bench --csv --min 32'
check "a bundle fails if one_launch did not run when it was forced" with_setting constants forced forced=mesh
check "a bundle fails if its example made no graph" with_setting graphs tensor_parallel steps='steps without a graph'
check "a bundle fails if the Python example fails on CuPy's arrays" with_setting constants cupy crashing='.py cupy'
