# shellcheck shell=bash source=test/tap.sh
# Debian's LAMMPS and PETSc, unmodified, give the results that they give without gpuring.
. "$(dirname "$0")/../tap.sh"

cd "$scratch" || exit

# same_results FILTER PROGRAM...: their calls are short, so they take schedules only when all do.
same_results() {
    launch 4 "${@:2}" && "$1" <"$output" >stock && [[ $(wc -l <stock) -ge 5 ]] &&
        job 4 --mca coll_gpuring_route all "${@:2}" && prints '^allreduce +[a-z_]+ +[1-9][0-9]' &&
        "$1" <"$output" | diff stock -
}

thermodynamics() {
    sed -n '/^ *Step/,/^Loop time/{/^Loop time/!p}'
}
check "LAMMPS melts a crystal" same_results thermodynamics \
    lmp -log none -in /usr/share/lammps/examples/melt/in.melt

residuals() {
    grep -E 'KSP Residual norm|^Norm of error'
}
petsc() {
    # shellcheck disable=SC2046 # several flags
    mpicc -o ex2 "$(find /usr/share/petsc -path '*ksp/ksp/tutorials/ex2.c' | head -n 1)" \
        $(pkg-config --cflags --libs PETSc) && same_results residuals ./ex2 -m 60 -n 60 -ksp_monitor_short
}
check "PETSc solves a Laplace problem" petsc

compares_petsc() {
    job 2 --mca coll_gpuring_trace without --mca coll_gpuring_route none ./ex2 -m 60 -n 60 &&
        job 2 --mca coll_gpuring_trace trace ./ex2 -m 60 -n 60 && gpuring-report trace --against without >"$output" &&
        prints 'in blocking collectives, <?[0-9]+% of the wall time' && prints '^short +shared +host ' &&
        prints '^allreduce +8 B +([0-9]+) +\1 .*(faster|slower|the same)$'
}
check "gpuring-report compares PETSc's runs with and without the schedules" compares_petsc
