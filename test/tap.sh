# shellcheck shell=bash
# Sourced by the test scripts: chooses the device, starts jobs, and reports in TAP.

# The end of this file runs the script, which then comes here a second time.
[[ -z ${tap_script-} ]] || return 0

set -u
: "${TEST_BUILD:?run the tests with make check}" "${TEST_BIN:?}" "${MPIRUN:?}" "${TEST_OMPI_VERSION:?}"
TEST_SOURCE=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
export TEST_SOURCE

# From Open MPI 5 on, mpirun cannot be kept to the loopback device, except by a namespace.
if [[ $TEST_OMPI_VERSION != 4.* && -z ${TESTBED_HOSTS-} ]] && "$TEST_SOURCE/testbed" 1 -- true 2>/dev/null; then
    exec "$TEST_SOURCE/testbed" 1 -- env TEST_ON_ONE_HOST=1 bash "$0"
fi
PATH=$TEST_BIN:${TEST_UCX:+${TEST_UCX%/*}/bin:}$PATH

# gpu, sim or none. GPURING_TEST_DEVICE=sim takes the software device although there is a GPU.
if [[ ! -e $TEST_BUILD/test/mpi/devices ]]; then
    device=none
elif [[ ${GPURING_TEST_DEVICE-} != sim ]] && nvidia-smi -L 2>/dev/null | grep -q '^GPU'; then
    device=gpu
else
    device=sim
fi
if [[ $device == sim ]]; then
    eval "$(gpuring-env --sim)"
else
    eval "$(gpuring-env)"
fi

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_mpi_yield_when_idle=1
# shellcheck source=test/sanitizers/options.sh
. "$TEST_SOURCE/sanitizers/options.sh"
ucx_info() {
    LD_PRELOAD=$sanitizer command ucx_info "$@"
}
ompi_info() {
    LD_PRELOAD=$sanitizer "$(dirname "$MPIRUN")/ompi_info" "$@"
}

# Jobs start in a quarter of the time if Open MPI probes no other network, and UCX does not pause
# for other threads before each function that it patches.
export OMPI_MCA_pml=${GPURING_TEST_PML:-ob1} OMPI_MCA_osc=^ucx
export OMPI_MCA_pml_ucx_tls=any OMPI_MCA_pml_ucx_devices=any
exported=(-x LD_LIBRARY_PATH -x UCX_NET_DEVICES -x TEST_MEETINGS ${sanitizer:+-x "LD_PRELOAD=$sanitizer"})
if ucx_info -c 2>/dev/null | grep -q BISTRO_GRACE_DURATION; then
    export UCX_MEM_BISTRO_GRACE_DURATION=0
    exported+=(-x UCX_MEM_BISTRO_GRACE_DURATION)
fi
if [[ -z ${TESTBED_HOSTS-} || -n ${TEST_ON_ONE_HOST-} ]]; then
    export OMPI_MCA_btl=self,vader UCX_NET_DEVICES=lo
fi
# shellcheck disable=SC2034 # for the scripts
if [[ $TEST_OMPI_VERSION == 4.* ]]; then
    export OMPI_MCA_oob_tcp_if_include=${OMPI_MCA_oob_tcp_if_include-lo}
    export OMPI_MCA_odls_base_sigkill_timeout=0
    survive_deaths=(--enable-recovery)
else
    unset "${!OMPI_MCA_plm@}" "${!OMPI_MCA_oob@}"
    if ompi_info --parsable | grep -q '^mca:accelerator:cuda'; then
        export OMPI_MCA_opal_cuda_support=1
    fi
    survive_deaths=(--runtime-options recoverable)
fi

scratch=$(mktemp -d)
output=$scratch/output
export TEST_MEETINGS=$scratch/meetings # for meet_outside_mpi in mpi/harness.h
checks=0
trap 'rm -rf "$scratch"' EXIT

# check DESCRIPTION COMMAND...: one test, which the command skips by exiting with 77.
# GPURING_TEST_ONLY leaves out those whose description does not contain it.
check() {
    local description=$1 status=0 start=$SECONDS
    [[ $description == *"${GPURING_TEST_ONLY-}"* ]] || return 0
    shift
    checks=$((checks + 1))
    : >"$output"
    ("$@") >"$scratch/log" 2>&1 </dev/null || status=$?
    case $status in
    0) echo "ok $checks - $description" ;;
    77) echo "ok $checks - $description # SKIP $(tail -n 1 "$scratch/log")" ;;
    *)
        echo "not ok $checks - $description"
        cat "$scratch/log" "$output" | tail -n 90 | tr -d '\0' | name_frames | awk '{ print "# " $0 }'
        ;;
    esac
    ((SECONDS - start < 4)) || echo "# that took $((SECONDS - start)) s"
}

skip() {
    echo "$1"
    exit 77
}

# Prefixes for a check's command.
with_device() {
    [[ $device != none ]] || skip "built without CUDA"
    "$@"
}

with_sim() {
    [[ $device == sim ]] || skip "needs the software device"
    "$@"
}

unless_brief() {
    [[ -z ${GPURING_TEST_BRIEF-} ]] || skip "GPURING_TEST_BRIEF is set"
    "$@"
}

# For a check of the schedules whose payloads are short, to be quick.
with_schedules() {
    export OMPI_MCA_coll_gpuring_small_bytes=256
    "$@"
}

# Ends a command that hangs, with status 137 or 124. Ranks spin while they wait, so the limit is on each
# process's CPU time, which other work on the machine does not use up. The clock is for those that sleep.
bounded() (
    seconds=${GPURING_TEST_SECONDS:-200}
    ulimit -t "$seconds" && timeout -k 5 $((6 * seconds)) "$@"
)

# launch RANKS [OPTION...] PROGRAM [ARGUMENT...]: leaves all that the job prints in $output.
launch() {
    : >"$TEST_MEETINGS"
    bounded "$MPIRUN" --oversubscribe --bind-to none "${exported[@]}" -n "$@" >"$output" 2>&1
}
export LD_LIBRARY_PATH=${LD_LIBRARY_PATH-}

# Likewise under gpuring. The job fails if UCX or the software device complains.
job() {
    launch "$1" --mca coll gpuring --mca coll_gpuring_report "${reports-1}" "${@:2}" &&
        sed -i '/unexpected tag-receive descriptor/d' "$output" && # notices that came too late to matter
        lacks ' UCX +(WARN|ERROR)|^gpuring[- ]sim|gpuring software device:'
}

# errs RANKS ...: a job whose calls fail, and which leaves UCX with transfers to warn of.
errs() {
    launch "$1" --mca coll gpuring "${@:2}"
}

# stops PATTERN RANKS ...: a job that ends early, and not by our timeout.
stops() {
    errs "${@:2}"
    [[ $? != @(0|124|137) ]] && prints "$1"
}

prints() {
    grep -Eq -- "$1" "$output" || ! echo "the output lacks: $1"
}

lacks() {
    ! grep -E -- "$1" "$output"
}

# The collectives that an algorithm serves, by their names in the report.
served_by() {
    local unrooted='allgather allgatherv allreduce reduce_scatter reduce_scatter_block'
    case $1 in
    mesh_oneshot | recursive_doubling) echo allreduce ;;
    pairwise | grouped_mesh) echo alltoall alltoallv ;;
    star) echo bcast reduce gather scatter ;;
    binomial) echo allreduce bcast reduce gather scatter ;;
    double_ring | pipeline | ahc | nhr_hcf) echo "$unrooted" ;;
    chain) echo allreduce reduce reduce_scatter reduce_scatter_block ;;
    tree | rhd | paired) echo "$unrooted" bcast reduce ;;
    mesh) echo "$unrooted" bcast reduce alltoall alltoallv ;;
    hierarchical) echo "$unrooted" bcast reduce gather scatter alltoall alltoallv ;;
    *) echo "$unrooted" bcast reduce gather scatter ;;
    esac
}

# matrix ALGORITHM RANKS "MEMORY..." [OPTION...]: every collective, in small tiles. The report must
# show that the algorithm ran, and no other.
matrix() {
    local algorithm=$1 ranks=$2 memory=$3 memories collective
    read -ra memories <<<"$memory"
    [[ $memory == host || $device != none ]] || skip "built without CUDA"
    with_schedules job "$ranks" --mca coll_gpuring_algorithm "$algorithm" --mca coll_gpuring_tile_bytes 12k \
        "${@:4}" "$TEST_BUILD/test/mpi/matrix" "${memories[@]}" || return
    for collective in $(served_by "$algorithm"); do
        # Open MPI answers a bcast on one rank itself.
        [[ $ranks == 1 && $collective == bcast ]] && continue
        [[ $collective == alltoall ]] && grep -q '^alltoall .*nodes differ in size' "$output" && continue
        prints "^$collective +${algorithm%%/*} " || return
        [[ $(grep -c "^$collective " "$output") == 1 ]] || return
    done
}

# default_matrix "TEST..." RANKS [OPTION...]: with nothing set. The matrix has short allreduces and
# long ones, and no persistent one of either goes to Open MPI.
default_matrix() {
    local sweeps
    read -ra sweeps <<<"$1"
    job "${@:2}" "$TEST_BUILD/test/mpi/matrix" "${sweeps[@]}" &&
        prints '^allreduce_init +short ' && lacks '^allreduce_init +underlying' &&
        awk '$1 == "allreduce_init" && $2 != "short" && $2 != "one_launch" { long = 1 } END { exit !long }' "$output"
}

# Whether gpuring's UCX can take device memory.
ucx_has_cuda() {
    ucx_info -d 2>/dev/null | grep -q cuda_ipc
}

# Only a script that reaches its end gets a plan. An EXIT trap could not tell: it also runs after a
# signal, an error or an early exit.
if tap_script=$(realpath "$0"); then
    # shellcheck source=/dev/null
    . "$tap_script" && echo "1..$checks"
    exit
fi
