#!/bin/bash
# Runs a program under gpuring. Usage: mpirun.sh [MPIRUN_OPTION...] PROGRAM [ARGUMENT...]
set -e
eval "$(gpuring-env)" # or: module load gpuring

export OMPI_MCA_coll=gpuring
export OMPI_MCA_coll_gpuring_report=1

# mpirun passes OMPI_MCA_ variables on to other nodes by itself.
exec mpirun ${LD_LIBRARY_PATH:+-x LD_LIBRARY_PATH} "$@"
