/* Prints the microseconds that a dup, one short allreduce and a free take on the slowest rank. */
#include <mpi.h>
#include <stdio.h>

enum {
    WARM_UPS = 100,
    REPEATS = 2000
};

static void use_communicators(int count)
{
    for (int i = 0; i < count; i++) {
        MPI_Comm comm;
        double sum = 1;
        MPI_Comm_dup(MPI_COMM_WORLD, &comm);
        MPI_Allreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, comm);
        MPI_Comm_free(&comm);
    }
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    use_communicators(WARM_UPS);
    const double start = MPI_Wtime();
    use_communicators(REPEATS);
    const double each = (MPI_Wtime() - start) / REPEATS;
    double slowest;
    int rank;
    MPI_Reduce(&each, &slowest, 1, MPI_DOUBLE, MPI_MAX, 0, MPI_COMM_WORLD);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 0) {
        printf("%.1f\n", slowest * 1e6);
    }
    return MPI_Finalize();
}
