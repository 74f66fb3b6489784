/*
 * Solves a Poisson problem on a square by conjugate gradients, with the grid's rows divided among
 * the ranks. It is an ordinary MPI program. Its halos go from GPU to GPU by MPI_Isend, which needs
 * `gpuring-env --point-to-point` or a CUDA-aware Open MPI, and its dot products by MPI_Allreduce.
 * It checks the residual against a serial run. To need no kernels, it does its own arithmetic on
 * the host.
 */
#include <cuda_runtime_api.h>
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    SIDE = 96,
    ITERATIONS = 60
};

/* The rows of one rank, or for the serial run all of them. */
typedef struct {
    int first_row, rows;
    MPI_Comm comm;    /* MPI_COMM_NULL in the serial run */
    double *gpu_grid; /* with a halo row at each end */
    double *gpu_sum;
} domain_t;

static void require(int condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "conjugate_gradient: %s\n", what);
        MPI_Abort(MPI_COMM_WORLD, 1);
        exit(1);
    }
}

static void check(cudaError_t error)
{
    require(error == cudaSuccess, cudaGetErrorString(error));
}

static void copy(double *to, const double *from, int count)
{
    check(cudaMemcpy(to, from, (size_t)count * sizeof *to, cudaMemcpyDefault));
    check(cudaDeviceSynchronize()); /* MPI_Isend waits for no stream */
}

static double *gpu_doubles(int count)
{
    void *memory = NULL;
    check(cudaMalloc(&memory, (size_t)count * sizeof(double)));
    return memory;
}

static double *row_of(double *grid, int row)
{
    return grid + (size_t)row * SIDE;
}

static void exchange_halos(const domain_t *domain, double *grid)
{
    int above;
    int below;
    MPI_Cart_shift(domain->comm, 0, 1, &above, &below);
    double *on_gpu = domain->gpu_grid;
    const int rows = domain->rows;
    copy(on_gpu, grid, (rows + 2) * SIDE);
    MPI_Request requests[4];
    MPI_Irecv(row_of(on_gpu, 0), SIDE, MPI_DOUBLE, above, 0, domain->comm, &requests[0]);
    MPI_Irecv(row_of(on_gpu, rows + 1), SIDE, MPI_DOUBLE, below, 0, domain->comm, &requests[1]);
    MPI_Isend(row_of(on_gpu, 1), SIDE, MPI_DOUBLE, above, 0, domain->comm, &requests[2]);
    MPI_Isend(row_of(on_gpu, rows), SIDE, MPI_DOUBLE, below, 0, domain->comm, &requests[3]);
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    copy(grid, on_gpu, (rows + 2) * SIDE);
}

static double dot(const domain_t *domain, const double *a, const double *b)
{
    double sum = 0;
    for (int i = SIDE; i < (domain->rows + 1) * SIDE; i++) {
        sum += a[i] * b[i];
    }
    if (domain->comm != MPI_COMM_NULL) {
        copy(domain->gpu_sum, &sum, 1);
        MPI_Allreduce(MPI_IN_PLACE, domain->gpu_sum, 1, MPI_DOUBLE, MPI_SUM, domain->comm);
        copy(&sum, domain->gpu_sum, 1);
    }
    return sum;
}

/* The five-point stencil, with zeros around the square. */
static void apply_laplacian(const domain_t *domain, double *grid, double *result)
{
    if (domain->comm != MPI_COMM_NULL) {
        exchange_halos(domain, grid);
    }
    for (int i = SIDE; i < (domain->rows + 1) * SIDE; i++) {
        const double left = i % SIDE > 0 ? grid[i - 1] : 0;
        const double right = i % SIDE < SIDE - 1 ? grid[i + 1] : 0;
        result[i] = 4 * grid[i] - left - right - grid[i - SIDE] - grid[i + SIDE];
    }
}

static double source(int row, int column)
{
    return (7 * row + 3 * column) % 11 - 5;
}

/* Returns the norm of b - A x. */
static double solve(const domain_t *domain)
{
    const int end = (domain->rows + 1) * SIDE;
    const size_t points = (size_t)end + SIDE;
    double *x = calloc(4 * points, sizeof *x);
    require(x != NULL, "out of host memory");
    double *residual = x + points;
    double *direction = residual + points;
    double *product = direction + points;
    for (int i = SIDE; i < end; i++) {
        direction[i] = residual[i] = source(domain->first_row + i / SIDE - 1, i % SIDE);
    }
    double square = dot(domain, residual, residual);
    for (int iteration = 0; iteration < ITERATIONS; iteration++) {
        apply_laplacian(domain, direction, product);
        const double step = square / dot(domain, direction, product);
        for (int i = SIDE; i < end; i++) {
            x[i] += step * direction[i];
            residual[i] -= step * product[i];
        }
        const double previous = square;
        square = dot(domain, residual, residual);
        for (int i = SIDE; i < end; i++) {
            direction[i] = residual[i] + square / previous * direction[i];
        }
    }
    apply_laplacian(domain, x, product);
    for (int i = SIDE; i < end; i++) {
        residual[i] = source(domain->first_row + i / SIDE - 1, i % SIDE) - product[i];
    }
    const double norm = sqrt(dot(domain, residual, residual));
    free(x);
    return norm;
}

int main(int argc, char **argv)
{
    int rank;
    int ranks;
    int gpus = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    require(ranks <= SIDE, "there are more ranks than rows");
    check(cudaGetDeviceCount(&gpus));
    check(cudaSetDevice(rank % gpus));

    domain_t own = {.first_row = SIDE * rank / ranks};
    own.rows = SIDE * (rank + 1) / ranks - own.first_row;
    MPI_Cart_create(MPI_COMM_WORLD, 1, &ranks, (int[]){0}, 0, &own.comm);
    own.gpu_grid = gpu_doubles((own.rows + 2) * SIDE);
    own.gpu_sum = gpu_doubles(1);

    const double residual = solve(&own);
    if (rank == 0) {
        const double serial = solve(&(domain_t){.rows = SIDE, .comm = MPI_COMM_NULL});
        require(fabs(residual - serial) <= 1e-8 * serial,
                "the residual differs from that of a serial run");
        printf("%d iterations on %d ranks: residual %.6e, as in a serial run\n", ITERATIONS, ranks,
               residual);
    }

    check(cudaFree(own.gpu_sum));
    check(cudaFree(own.gpu_grid));
    MPI_Comm_free(&own.comm);
    return MPI_Finalize();
}
