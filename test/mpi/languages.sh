# shellcheck shell=bash source=test/tap.sh
# The examples in Fortran and Python, which check their own results.
. "$(dirname "$0")/../tap.sh"

# on_device FUNCTION...: the report has each, and no call on host buffers.
on_device() {
    local function
    for function; do
        prints "^$function .* device " || return
    done
    lacks '^[a-z_]+ .* host[ +]'
}

fortran() {
    local program=$TEST_BUILD/examples/spectrum
    [[ -x $program ]] || skip "configure found no working mpifort"
    job "$1" "$program" && prints 'match a serial run' && on_device bcast allreduce iallreduce &&
        lacks underlying
}

# A distribution's mpi4py belongs to its own Python, which need not be the first on PATH.
python_with_mpi4py() {
    local python
    for python in /usr/bin/python3 python3; do
        "$python" -c 'import mpi4py' 2>/dev/null && echo "$python" && return
    done
    return 1
}

# with_mpi4py RANKS ARGUMENT...: as a job, unless `starter` names another way.
with_mpi4py() {
    local python
    python=$(python_with_mpi4py) || skip "mpi4py is not installed"
    "$python" -c 'import mpi4py; mpi4py.rc.initialize = False
from mpi4py import MPI; print(MPI.Get_library_version())' | grep -aq "v$TEST_OMPI_VERSION," ||
        skip "mpi4py was built for another MPI"
    "${starter-job}" "$1" "$python" -B -m mpi4py "${@:2}"
}

mpi4py() {
    with_mpi4py "$1" "$TEST_SOURCE/../examples/bucket_sort.py" && prints 'match a serial sort' &&
        on_device allreduce ialltoall alltoallv allgather scan iallgatherv
}

for ranks in 3 4; do
    check "Fortran with mpi_f08, on $ranks ranks" with_device fortran "$ranks"
    check "mpi4py with __cuda_array_interface__, on $ranks ranks" with_device mpi4py "$ranks"
done

module() {
    with_mpi4py 3 "$TEST_SOURCE/mpi/module.py" && prints '^alltoallv '
}
check "the Python module" module
check "the Python module follows arrays' streams, and fills a graph" with_device with_mpi4py 3 "$TEST_SOURCE/mpi/module_streams.py"

without_component() {
    ! starter=launch with_mpi4py 1 -c 'import gpuring; assert not gpuring.is_active(); gpuring.AVG' &&
        prints 'RuntimeError: gpuring.AVG needs the component'
}
check "without the component, Python's AVG raises an exception" without_component
