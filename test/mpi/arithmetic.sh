# shellcheck shell=bash source=test/tap.sh
# One arithmetic: at any length, in any floating-point mode, and on any CPU. hosts.sh has more layouts.
. "$(dirname "$0")/../tap.sh"

program=$TEST_BUILD/test/mpi/arithmetic

# on_every_route RANKS TEST...: with users' defaults, and then without shared memory, so that
# Open MPI gets the short calls.
on_every_route() {
    job "$1" "$program" "${@:2}" && prints '^allreduce +short ' &&
        job "$1" --mca coll_gpuring_shared_bytes 0 "$program" "${@:2}" &&
        prints '^allreduce +underlying:small' && prints '^allreduce +[a-z_/]+ '
}
check "NaNs and zeros, in short calls and long ones" on_every_route 4 nans_and_zeros
check "subnormals and rounding, whatever a rank's mode is" on_every_route 2 subnormals_and_rounding

on_the_host() {
    job 3 "$program" "$1" && prints '^allreduce +underlying:no_kernel'
}
check "long double follows the rules for NaNs and zeros, on the host" on_the_host long_double

has_real16() {
    ompi_info --all --parsable | grep -q '^compiler:fortran:have:real16:yes' || skip "this Open MPI has no MPI_REAL16"
    "$@"
}
check "MPI_REAL16 and MPI_COMPLEX32 are binary128" has_real16 on_the_host real16

as_the_compiler_has_them() {
    [[ -x $TEST_BUILD/examples/spectrum ]] || skip "configure found no working mpifort"
    "${MPIRUN/mpirun/mpifort}" -o "$scratch/real16" "$TEST_SOURCE/mpi/real16.f90" && job 3 "$scratch/real16"
}
check "MPI_REAL16 and MPI_COMPLEX32 are right for Fortran's real(16)" has_real16 as_the_compiler_has_them

check "equal halves are their own average, on 5 ranks" job 5 "$program" equal_halves
check "equal halves are their own average in a reproducible job" job 3 --mca coll_gpuring_reproducible 1 "$program" equal_halves
