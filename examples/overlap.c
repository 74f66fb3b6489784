/*
 * Overlaps the gradients' allreduce with the backward pass, as data-parallel training does. Each
 * layer's sum starts as soon as its kernel is queued, and runs while the GPU computes the layers
 * before it. To need no kernels, copies stand in for them.
 */
#include <cuda_runtime_api.h>
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    LAYERS = 8,
    WEIGHTS = 1 << 19, /* of a layer */
    STEPS = 3
};

static void require(int condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "overlap: %s\n", what);
        MPI_Abort(MPI_COMM_WORLD, 1);
        exit(1);
    }
}

#define CHECK(call) require((call) == cudaSuccess, #call " failed")

/* Its calls follow this stream's earlier work, and not the default stream's. */
static MPI_Comm communicator_behind(cudaStream_t stream)
{
    char handle[32];
    snprintf(handle, sizeof handle, "%p", (void *)stream);
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "gpuring_stream", handle);
    MPI_Comm comm;
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm);
    MPI_Info_free(&info);
    return comm;
}

static float gradient(int rank, int step, size_t index)
{
    return (float)((index + (size_t)(rank * step)) % 101);
}

int main(int argc, char **argv)
{
    int rank;
    int ranks;
    int gpus = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    CHECK(cudaGetDeviceCount(&gpus));
    CHECK(cudaSetDevice(rank % gpus));

    const size_t count = (size_t)LAYERS * WEIGHTS;
    float *gradients;
    float *on_host;
    cudaStream_t compute;
    CHECK(cudaMalloc((void **)&gradients, count * sizeof(float)));
    CHECK(cudaMallocHost((void **)&on_host, count * sizeof(float)));
    CHECK(cudaStreamCreateWithFlags(&compute, cudaStreamNonBlocking));
    MPI_Comm comm = communicator_behind(compute);

    for (int step = 0; step < STEPS; step++) {
        for (size_t i = 0; i < count; i++) {
            on_host[i] = gradient(rank, step, i);
        }

        MPI_Request sums[LAYERS];
        for (int layer = LAYERS - 1; layer >= 0; layer--) {
            const size_t first = (size_t)layer * WEIGHTS;
            /* The layer's backward kernel would be launched here. Nothing waits for it. */
            CHECK(cudaMemcpyAsync(gradients + first, on_host + first, WEIGHTS * sizeof(float),
                                  cudaMemcpyDefault, compute));
            MPI_Iallreduce(MPI_IN_PLACE, gradients + first, WEIGHTS, MPI_FLOAT, MPI_SUM, comm,
                           &sums[layer]);
        }
        CHECK(cudaStreamSynchronize(compute)); /* the sums go on meanwhile */
        MPI_Waitall(LAYERS, sums, MPI_STATUSES_IGNORE);

        CHECK(cudaMemcpy(on_host, gradients, count * sizeof(float), cudaMemcpyDefault));
        for (size_t i = 0; i < count; i++) {
            float sum = 0;
            for (int other = 0; other < ranks; other++) {
                sum += gradient(other, step, i);
            }
            require(on_host[i] == sum, "a sum is wrong");
        }
    }
    if (rank == 0) {
        printf("%d steps on %d ranks: the sums of %d layers are right\n", STEPS, ranks, LAYERS);
    }

    MPI_Comm_free(&comm);
    CHECK(cudaStreamDestroy(compute));
    CHECK(cudaFreeHost(on_host));
    CHECK(cudaFree(gradients));
    return MPI_Finalize();
}
