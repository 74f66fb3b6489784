/* Prints the milliseconds that MPI_Init takes on the slowest rank. */
#include <mpi.h>
#include <stdio.h>

#include "support/clock.h"

int main(int argc, char **argv)
{
    const double start = clock_seconds();
    MPI_Init(&argc, &argv);
    double seconds = clock_seconds() - start;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        printf("%.1f\n", seconds * 1e3);
    }
    return MPI_Finalize();
}
