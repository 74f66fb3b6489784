/*
 * A tensor-parallel step in a CUDA graph, as in inference. Each rank has a shard of every layer,
 * and the shards' partial results are summed before the next layer. The whole step is captured
 * once, and each token is then one launch of the graph. To need no kernels, copies stand in for the
 * layers: rank r's shard rotates the activations by r places.
 */
#include <cuda_runtime_api.h>
#include <gpuring.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#if OMPI_MAJOR_VERSION == 4
#include <mpi-ext.h>
#define MPI_Allreduce_init MPIX_Allreduce_init
#endif

enum {
    LAYERS = 4,
    WIDTH = 4096,
    TOKENS = 20
};

static void require(int condition, const char *what)
{
    if (!condition) {
        fprintf(stderr, "tensor_parallel: %s\n", what);
        MPI_Abort(MPI_COMM_WORLD, 1);
        exit(1);
    }
}

#define CHECK(call) require((call) == cudaSuccess, #call " failed")

typedef struct {
    int rank;
    float *token, *answer;        /* pinned */
    float *activations, *partial; /* on the GPU */
    MPI_Request sum;
    cudaStream_t stream;
} model_t;

static void copy(const model_t *model, float *to, const float *from, int count)
{
    CHECK(
        cudaMemcpyAsync(to, from, (size_t)count * sizeof(float), cudaMemcpyDefault, model->stream));
}

/* The host waits for nothing here. */
static void queue_step(model_t *model)
{
    const int shift = model->rank % WIDTH;
    copy(model, model->activations, model->token, WIDTH);
    for (int layer = 0; layer < LAYERS; layer++) {
        /* The shard's kernel would be launched here. */
        copy(model, model->partial, model->activations + shift, WIDTH - shift);
        copy(model, model->partial + WIDTH - shift, model->activations, shift);
        gpuring_enqueue(&model->sum, model->stream);
    }
    copy(model, model->answer, model->activations, WIDTH);
}

static cudaGraphExec_t capture_step(model_t *model)
{
    cudaGraph_t graph;
    cudaGraphExec_t step;
    CHECK(cudaStreamBeginCapture(model->stream, cudaStreamCaptureModeGlobal));
    queue_step(model);
    CHECK(cudaStreamEndCapture(model->stream, &graph));
    CHECK(cudaGraphInstantiateWithFlags(&step, graph, 0));
    CHECK(cudaGraphDestroy(graph));
    return step;
}

static void check_answer(const model_t *model, int ranks)
{
    static double values[LAYERS + 1][WIDTH];
    memset(values, 0, sizeof values);
    for (int i = 0; i < WIDTH; i++) {
        values[0][i] = model->token[i];
    }
    for (int layer = 0; layer < LAYERS; layer++) {
        for (int i = 0; i < WIDTH; i++) {
            for (int rank = 0; rank < ranks; rank++) {
                values[layer + 1][i] += values[layer][(i + rank) % WIDTH];
            }
        }
    }
    for (int i = 0; i < WIDTH; i++) {
        const double error = model->answer[i] / values[LAYERS][i] - 1;
        require(error > -1e-5 && error < 1e-5, "an answer is wrong");
    }
}

int main(int argc, char **argv)
{
    model_t model;
    int ranks;
    int gpus = 0;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &model.rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    require(gpuring_is_active(MPI_COMM_WORLD), "run it with --mca coll gpuring");
    CHECK(cudaGetDeviceCount(&gpus));
    CHECK(cudaSetDevice(model.rank % gpus));
    CHECK(cudaMallocHost((void **)&model.token, sizeof(float[2][WIDTH])));
    CHECK(cudaMalloc((void **)&model.activations, sizeof(float[2][WIDTH])));
    CHECK(cudaStreamCreateWithFlags(&model.stream, cudaStreamNonBlocking));
    model.answer = model.token + WIDTH;
    model.partial = model.activations + WIDTH;

    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "gpuring_enqueue", "true");
    MPI_Allreduce_init(model.partial, model.activations, WIDTH, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD,
                       info, &model.sum);
    MPI_Info_free(&info);

    /* Across nodes, the same step runs without a graph. */
    cudaGraphExec_t step = gpuring_is_queued(model.sum) ? capture_step(&model) : NULL;
    for (int token = 0; token < TOKENS; token++) {
        for (int i = 0; i < WIDTH; i++) {
            model.token[i] = (float)(1 + (i * 7 + token) % 13);
        }
        if (step != NULL) {
            CHECK(cudaGraphLaunch(step, model.stream));
        } else {
            queue_step(&model);
        }
        CHECK(cudaStreamSynchronize(model.stream));
        check_answer(&model, ranks);
    }
    if (model.rank == 0) {
        printf("%d %s on %d ranks match a serial run\n", TOKENS,
               step != NULL ? "replays of one graph" : "steps without a graph", ranks);
    }

    if (step != NULL) {
        CHECK(cudaGraphExecDestroy(step));
    }
    MPI_Request_free(&model.sum);
    CHECK(cudaStreamDestroy(model.stream));
    CHECK(cudaFree(model.activations));
    CHECK(cudaFreeHost(model.token));
    return MPI_Finalize();
}
