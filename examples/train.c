/*
 * Data-parallel training of a linear model, with the optimiser's work sharded over the ranks. It is
 * an ordinary MPI program that hands GPU buffers to five collectives, and checks the trained
 * weights against a serial run. To need no kernels, it does its own arithmetic on the host.
 */
#include <math.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    SHARD = 1 << 16,
    STEPS = 20
};
static const float learning_rate = 0.4F;

static void require(int condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "train: %s\n", what);
        MPI_Abort(MPI_COMM_WORLD, 1);
        exit(1);
    }
}

static float *host_floats(int count)
{
    float *memory = calloc((size_t)count, sizeof *memory);
    require(memory != NULL, "out of host memory");
    return memory;
}

#ifdef WITH_CUDA
#include <cuda_runtime_api.h>

static void check(cudaError_t error)
{
    require(error == cudaSuccess, cudaGetErrorString(error));
}

static void choose_gpu(int rank)
{
    int gpus = 0;
    check(cudaGetDeviceCount(&gpus));
    check(cudaSetDevice(rank % gpus));
}

static float *gpu_floats(int count)
{
    void *memory = NULL;
    check(cudaMalloc(&memory, (size_t)count * sizeof(float)));
    return memory;
}

#define copy(to, from, count) \
    check(cudaMemcpy(to, from, (count) * sizeof(float), cudaMemcpyDefault))
#define gpu_free(memory) check(cudaFree(memory))
#else
#define choose_gpu(rank) ((void)(rank))
#define gpu_floats host_floats
#define copy(to, from, count) memcpy(to, from, (count) * sizeof(float))
#define gpu_free free
#endif

static float initial_weight(int i)
{
    return (float)(i % 11) - 5;
}

/* How far weight i's prediction is from the label, on the one sample that a rank holds. */
static float residual(int rank, int i, float weight)
{
    return weight - (sinf((float)i) + 0.01F * (float)((rank + i) % 3));
}

static float largest_difference_from_serial(const float *weights, int count, int ranks)
{
    float largest = 0;
    for (int i = 0; i < count; i++) {
        float weight = initial_weight(i);
        for (int step = 0; step < STEPS; step++) {
            float gradient = 0;
            for (int rank = 0; rank < ranks; rank++) {
                gradient += residual(rank, i, weight);
            }
            weight -= learning_rate * gradient / (float)ranks;
        }
        const float difference = fabsf(weights[i] - weight);
        largest = difference <= largest ? largest : isnan(difference) ? INFINITY : difference;
    }
    return largest;
}

static double mean(const float *values, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++) {
        sum += values[i];
    }
    return sum / count;
}

int main(int argc, char **argv)
{
    int rank;
    int ranks;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    choose_gpu(rank);

    const int count = SHARD * ranks;
    const int own = SHARD * rank;
    float *weights = host_floats(count);
    float *values = host_floats(count);
    float *gpu_weights = gpu_floats(count);
    float *gpu_values = gpu_floats(count);
    float *gpu_sums = gpu_floats(count);

    for (int i = 0; rank == 0 && i < count; i++) {
        weights[i] = initial_weight(i);
    }
    copy(gpu_weights, weights, count);
    MPI_Bcast(gpu_weights, count, MPI_FLOAT, 0, MPI_COMM_WORLD);

    for (int step = 0; step < STEPS; step++) {
        copy(weights, gpu_weights, count);
        for (int i = 0; i < count; i++) {
            values[i] = residual(rank, i, weights[i]);
        }
        copy(gpu_values, values, count);

        if (step % 2 == 0) { /* replicated: every rank updates every weight */
            MPI_Allreduce(gpu_values, gpu_sums, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
        } else { /* sharded: every rank updates its own */
            MPI_Reduce_scatter_block(gpu_values, gpu_sums, SHARD, MPI_FLOAT, MPI_SUM,
                                     MPI_COMM_WORLD);
        }
        const int first = step % 2 == 0 ? 0 : own;
        const int updated = step % 2 == 0 ? count : SHARD;
        copy(values, gpu_sums, updated);
        for (int i = 0; i < updated; i++) {
            weights[first + i] -= learning_rate * values[i] / (float)ranks;
        }
        copy(gpu_weights + first, weights + first, updated);
        if (updated < count) {
            MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, gpu_weights, SHARD, MPI_FLOAT,
                          MPI_COMM_WORLD);
        }
    }

    copy(weights, gpu_weights, count);
    for (int i = 0; i < count; i++) {
        values[i] = powf(residual(rank, i, weights[i]), 2) / (float)ranks;
    }
    copy(gpu_values, values, count);
    MPI_Reduce(gpu_values, gpu_sums, count, MPI_FLOAT, MPI_SUM, 0, MPI_COMM_WORLD);

    require(largest_difference_from_serial(weights, count, ranks) < 1e-5F,
            "the weights differ from those of a serial run");
    if (rank == 0) {
        copy(values, gpu_sums, count);
        for (int i = 0; i < count; i++) {
            float loss = 0;
            for (int other = 0; other < ranks; other++) {
                loss += powf(residual(other, i, weights[i]), 2) / (float)ranks;
            }
            require(fabsf(values[i] - loss) <= 1e-4F * loss, "the loss differs from a serial sum");
        }
        printf("%d steps on %d ranks, %d weights: loss %.6f, and the weights match a serial run\n",
               STEPS, ranks, count, mean(values, count));
    }

    gpu_free(gpu_sums);
    gpu_free(gpu_values);
    gpu_free(gpu_weights);
    free(values);
    free(weights);
    return MPI_Finalize();
}
