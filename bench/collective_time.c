/*
 * Preloaded into a program, adds up its time in the blocking collectives that PETSc's solvers call,
 * in the same way with gpuring and without. At MPI_Finalize, rank 0 prints the ranks' mean of that
 * and of the wall time, in milliseconds.
 */
#include <mpi.h>
#include <stdio.h>

#include "support/clock.h"

static double began, in_collectives;

#define TIMED(name, parameters, ...)                 \
    int MPI_##name parameters                        \
    {                                                \
        const double start = clock_seconds();        \
        const int status = PMPI_##name(__VA_ARGS__); \
        in_collectives += clock_seconds() - start;   \
        began = began > 0 ? began : start;           \
        return status;                               \
    }

/* clang-format off */
TIMED(Allreduce, (const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm),
      in, out, count, type, op, comm)
TIMED(Scan, (const void *in, void *out, int count, MPI_Datatype type, MPI_Op op, MPI_Comm comm),
      in, out, count, type, op, comm)
TIMED(Allgather, (const void *in, int sent, MPI_Datatype in_type, void *out, int received,
                  MPI_Datatype out_type, MPI_Comm comm),
      in, sent, in_type, out, received, out_type, comm)
TIMED(Bcast, (void *data, int count, MPI_Datatype type, int root, MPI_Comm comm),
      data, count, type, root, comm)
TIMED(Barrier, (MPI_Comm comm), comm)
/* clang-format on */

int MPI_Finalize(void)
{
    double seconds[] = {in_collectives, clock_seconds() - began};
    int rank;
    int ranks;
    PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    PMPI_Comm_size(MPI_COMM_WORLD, &ranks);
    PMPI_Allreduce(MPI_IN_PLACE, seconds, 2, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
    if (rank == 0) {
        printf("milliseconds %.3f %.3f\n", seconds[0] * 1e3 / ranks, seconds[1] * 1e3 / ranks);
    }
    return PMPI_Finalize();
}
