#!/bin/bash
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=2
#SBATCH --time=10
# Runs a program under gpuring. Usage: sbatch [--gpus-per-node=2] slurm.sh PROGRAM [ARGUMENT...]
#
# Ask for GPUs per node, not per task: a rank that is confined to its own cannot map its peers'.
set -e
eval "$(gpuring-env)" # or: module load gpuring

srun --mpi=pmix gpuring-doctor

export OMPI_MCA_coll=gpuring
export OMPI_MCA_coll_gpuring_report=1
export OMPI_MCA_coll_gpuring_timeout=600 # so that a hang does not use up the allocation
srun --mpi=pmix "$@"
