# shellcheck shell=bash
# Sourced by the benchmarks that time one small program with and without gpuring.
# shellcheck source=scripts/setup.sh
. "$(dirname "$0")/../scripts/setup.sh"

# with_and_without NAME UNIT: runs bench/NAME.c, which prints one time, on two ranks in alternation.
with_and_without() {
    local program=$work_dir/$1 round
    # shellcheck disable=SC2119
    prepare
    from_conda_forge "$work_dir/ucx-1.22" ucx=1.22 cuda-version=13.0
    build cuda-aware --with-ucx="$work_dir/ucx-1.22"
    mpicc -O2 -I"$source_dir/coll_gpuring" -o "$program" "$source_dir/bench/$1.c"
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

    # Probing for networks takes a varying quarter of a second, which would hide a difference in MPI_Init.
    local launch=(mpirun -n 2 --oversubscribe --mca pml ob1 --mca btl 'self,vader' --mca osc sm)
    for ((round = 0; round < 21; round++)); do
        echo "without $("${launch[@]}" "$program")"
        eval "$("$work_dir/cuda-aware/install/bin/gpuring-env")"
        echo "gpuring $("${launch[@]}" --mca coll gpuring "$program")"
        unset OMPI_MCA_opal_mca_base_component_path LD_LIBRARY_PATH
    done | sort -k 1,1 -k 2,2n | awk -v unit="$2" '++seen[$1] == 11 { print $1 ": " $2 " " unit ", the median of 21" }'
}
