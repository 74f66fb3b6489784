#include "exercise.h"

#include <math.h>

const char *const kind_names[KIND_COUNT] = {
    "allreduce", "allgather", "reduce_scatter_block", "reduce_scatter",     "bcast",
    "reduce",    "alltoall",  "neighbor_alltoall",    "neighbor_allgather", "neighbor_alltoallv",
    "gather",    "scan"};

enum {
    MOST_RANKS = 32
};

MPI_Info enqueue_info(const char *value)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "gpuring_enqueue", value);
    return info;
}

bool may_be_in_place(kind_t kind)
{
    return kind == SUM_TO_ALL || kind == SUM_IN_BLOCKS || kind == EXCHANGE;
}

static bool has_one_buffer(const exercise_t *exercise)
{
    return exercise->in_place || exercise->kind == BROADCAST;
}

static int share_of(const exercise_t *exercise, int rank)
{
    return rank == 1 ? 0 : exercise->count;
}

static void measure(exercise_t *exercise)
{
    const size_t count = (size_t)exercise->count;
    const size_t all = count * (size_t)world_size;
    const size_t at_root = world_rank == ROOT % world_size;
    const size_t lengths[KIND_COUNT][2] = {
        [SUM_TO_ALL] = {count, count},
        [GATHER_TO_ALL] = {count, all},
        [SUM_IN_BLOCKS] = {all, count},
        [SUM_IN_SHARES] = {all, (size_t)share_of(exercise, world_rank)},
        [BROADCAST] = {count, count},
        [SUM_TO_ROOT] = {count, at_root * count},
        [EXCHANGE] = {all, all},
        [HALO] = {2 * count, 2 * count},
        [HALO_GATHERED] = {count, 2 * count},
        [HALO_ONE_WAY] = {count, world_rank > 0 && world_rank < world_size - 1 ? count : 0},
        [GATHER_TO_ROOT] = {count, at_root * all},
        [PREFIX_SUM] = {count, count}};
    exercise->inputs = lengths[exercise->kind][0];
    exercise->outputs = lengths[exercise->kind][1];
}

static double given_by(const exercise_t *exercise, int rank, int round, size_t index)
{
    const int32_t value = value_at(rank, index + 977 * (size_t)round);
    return exercise->has_floats ? (float)value / 7 : (double)value;
}

static double sum_below(const exercise_t *exercise, int end, int round, size_t index)
{
    double sum = 0;
    for (int rank = 0; rank < end; rank++) {
        sum += given_by(exercise, rank, round, index);
    }
    return sum;
}

static double expected(const exercise_t *exercise, int round, size_t index)
{
    const size_t count = (size_t)exercise->count;
    const size_t own = (size_t)world_rank * count;
    const int block = (int)(index / count);
    const int neighbour = (world_rank + (block == 0 ? world_size - 1 : 1)) % world_size;
    switch (exercise->kind) {
    case GATHER_TO_ALL:
    case GATHER_TO_ROOT:
        return given_by(exercise, block, round, index % count);
    case SUM_IN_BLOCKS:
        return sum_below(exercise, world_size, round, own + index);
    case SUM_IN_SHARES:
        return sum_below(exercise, world_size, round, (world_rank > 1 ? own - count : 0) + index);
    case BROADCAST:
        return given_by(exercise, ROOT % world_size, round, index);
    case EXCHANGE:
        return given_by(exercise, block, round, own + index % count);
    case HALO:
        return given_by(exercise, neighbour, round, (index + count) % (2 * count));
    case HALO_GATHERED:
    case HALO_ONE_WAY:
        return given_by(exercise, neighbour, round, index % count);
    case PREFIX_SUM:
        return sum_below(exercise, world_rank + 1, round, index);
    default:
        return sum_below(exercise, world_size, round, index);
    }
}

#define CALL(Name, ...) \
    (request != NULL ? INIT(Name)(__VA_ARGS__, comm, info, request) : MPI_##Name(__VA_ARGS__, comm))

/* The blocking call, if there is no request. */
static int call(const exercise_t *exercise, MPI_Info info, MPI_Request *request)
{
    MPI_Comm comm = exercise->topology != MPI_COMM_NULL ? exercise->topology : exercise->comm;
    MPI_Datatype type = exercise->has_floats ? MPI_FLOAT : MPI_INT;
    const void *in = exercise->in_place ? MPI_IN_PLACE : exercise->input.data;
    void *out = exercise->output.data;
    const int count = exercise->count;
    const int root = ROOT % world_size;
    const int first = 0;
    int shares[MOST_RANKS];
    EXPECT(world_size <= MOST_RANKS, "there are too many ranks");
    for (int rank = 0; rank < world_size; rank++) {
        shares[rank] = share_of(exercise, rank);
    }
    switch (exercise->kind) {
    case SUM_TO_ALL:
        return CALL(Allreduce, in, out, count, type, MPI_SUM);
    case GATHER_TO_ALL:
        return CALL(Allgather, in, count, type, out, count, type);
    case SUM_IN_BLOCKS:
        return CALL(Reduce_scatter_block, in, out, count, type, MPI_SUM);
    case SUM_IN_SHARES:
        return CALL(Reduce_scatter, in, out, shares, type, MPI_SUM);
    case BROADCAST:
        return CALL(Bcast, out, count, type, root);
    case SUM_TO_ROOT:
        return CALL(Reduce, in, out, count, type, MPI_SUM, root);
    case EXCHANGE:
        return CALL(Alltoall, in, count, type, out, count, type);
    case HALO:
        return CALL(Neighbor_alltoall, in, count, type, out, count, type);
    case HALO_GATHERED:
        return CALL(Neighbor_allgather, in, count, type, out, count, type);
    case HALO_ONE_WAY:
        return CALL(Neighbor_alltoallv, in, &count, &first, type, out, &count, &first, type);
    case GATHER_TO_ROOT:
        return CALL(Gather, in, count, type, out, count, type, root);
    default:
        return CALL(Scan, in, out, count, type, MPI_SUM);
    }
}

static void create_topology(exercise_t *exercise)
{
    exercise->topology = MPI_COMM_NULL;
    if (exercise->kind == HALO || exercise->kind == HALO_GATHERED) {
        MPI_Cart_create(exercise->comm, 1, &world_size, (int[]){true}, false, &exercise->topology);
    } else if (exercise->kind == HALO_ONE_WAY) {
        MPI_Dist_graph_create_adjacent(exercise->comm, exercise->outputs > 0,
                                       (int[]){world_rank - 1}, (int[]){1},
                                       world_rank < world_size - 2, (int[]){world_rank + 1},
                                       (int[]){1}, MPI_INFO_NULL, false, &exercise->topology);
    }
}

static buffer_t buffer_of(memory_t memory, size_t elements)
{
    buffer_t buffer = buffer_create(memory, elements * sizeof(uint32_t), 0);
    buffer_upload(&buffer);
    return buffer;
}

static size_t rounds_ahead(const exercise_t *exercise)
{
    return exercise->inputs + exercise->outputs > 1 << 20 ? 2 : MOST_ROUNDS_AHEAD;
}

void exercise_open(exercise_t *exercise)
{
    set_context("%s of %d%s", kind_names[exercise->kind], exercise->count,
                exercise->in_place ? ", in place" : "");
    use_gpu(world_rank);
    measure(exercise);
    create_topology(exercise);
    const memory_t memory = exercise->is_on_host ? PINNED : DEVICE;
    exercise->source = buffer_of(DEVICE, exercise->inputs);
    exercise->input = buffer_of(memory, exercise->inputs);
    exercise->output =
        buffer_of(memory, has_one_buffer(exercise) ? exercise->inputs : exercise->outputs);
    exercise->target = buffer_of(DEVICE, exercise->outputs);
    const size_t words = rounds_ahead(exercise) * (exercise->inputs + exercise->outputs);
    CUDA_OK(cuMemHostAlloc((void **)&exercise->given, words * sizeof(uint32_t), 0));
    exercise->results = exercise->given + rounds_ahead(exercise) * exercise->inputs;
    CUDA_OK(cuStreamCreate(&exercise->stream, CU_STREAM_NON_BLOCKING));
    CUDA_OK(cuStreamSynchronize(NULL));
    MPI_Info info = enqueue_info("true");
    EXPECT(call(exercise, info, &exercise->request) == MPI_SUCCESS, "the init failed");
    MPI_Info_free(&info);
    buffer_check(&exercise->output);
}

static void copy(const exercise_t *exercise, void *to, const void *from, size_t elements)
{
    CUDA_OK(cuMemcpyAsync((CUdeviceptr)to, (CUdeviceptr)from, elements * sizeof(uint32_t),
                          exercise->stream));
}

static void copy_to_input(const exercise_t *exercise)
{
    const buffer_t *input = has_one_buffer(exercise) ? &exercise->output : &exercise->input;
    copy(exercise, input->data, exercise->source.data, exercise->inputs);
}

static void queue_copies_and_round(exercise_t *exercise)
{
    copy_to_input(exercise);
    EXPECT(gpuring_enqueue(&exercise->request, exercise->stream) == MPI_SUCCESS,
           "gpuring_enqueue failed");
    copy(exercise, exercise->target.data, exercise->output.data, exercise->outputs);
}

void exercise_capture(exercise_t *exercise)
{
    CUgraph graph;
    EXPECT(gpuring_is_queued(exercise->request), "its rounds are not queued");
    CUDA_OK(cuStreamBeginCapture(exercise->stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
    queue_copies_and_round(exercise);
    CUDA_OK(cuStreamEndCapture(exercise->stream, &graph));
    CUDA_OK(cuGraphInstantiateWithFlags(&exercise->graph, graph, 0));
    CUDA_OK(cuGraphDestroy(graph));
}

uint32_t *exercise_result(const exercise_t *exercise, int round)
{
    return exercise->results + (size_t)round % rounds_ahead(exercise) * exercise->outputs;
}

void exercise_queue(exercise_t *exercise)
{
    if ((size_t)(exercise->queued - exercise->checked) == rounds_ahead(exercise)) {
        exercise_check(exercise);
    }
    const int round = exercise->queued++;
    uint32_t *given = exercise->given + (size_t)round % rounds_ahead(exercise) * exercise->inputs;
    for (size_t i = 0; i < exercise->inputs; i++) {
        const float value = (float)given_by(exercise, world_rank, round, i);
        given[i] = (uint32_t)value;
        if (exercise->has_floats) {
            memcpy(&given[i], &value, sizeof value);
        }
    }
    copy(exercise, exercise->source.data, given, exercise->inputs);
    if (exercise->graph != NULL) {
        CUDA_OK(cuGraphLaunch(exercise->graph, exercise->stream));
    } else {
        queue_copies_and_round(exercise);
    }
    copy(exercise, exercise_result(exercise, round), exercise->target.data, exercise->outputs);
}

void exercise_check(exercise_t *exercise)
{
    CUDA_OK(cuStreamSynchronize(exercise->stream));
    for (; exercise->checked < exercise->queued; exercise->checked++) {
        const uint32_t *result = exercise_result(exercise, exercise->checked);
        for (size_t i = 0; i < exercise->outputs; i++) {
            float number;
            memcpy(&number, &result[i], sizeof number);
            const double found = exercise->has_floats ? (double)number : (double)result[i];
            const double wanted = expected(exercise, exercise->checked, i);
            EXPECT(fabs(found - wanted) <= (exercise->has_floats ? 1e-6 * wanted : 0),
                   "in round %d, element %zu is %g, not %g", exercise->checked, i, found, wanted);
        }
    }
}

void exercise_compare_with_blocking(exercise_t *exercise)
{
    copy_to_input(exercise);
    exercise_check(exercise);
    EXPECT(call(exercise, MPI_INFO_NULL, NULL) == MPI_SUCCESS, "the blocking call failed");
    uint32_t *blocking = allocate_array(1, exercise->output.bytes + 1);
    buffer_download(&exercise->output, blocking);
    EXPECT(memcmp(blocking, exercise_result(exercise, exercise->queued - 1),
                  exercise->outputs * sizeof(uint32_t)) == 0,
           "the blocking call gives other bits");
    free(blocking);
}

int exercise_close(exercise_t *exercise)
{
    if (exercise->graph != NULL) {
        CUDA_OK(cuGraphExecDestroy(exercise->graph));
    }
    const int status = MPI_Request_free(&exercise->request);
    if (status == MPI_SUCCESS) {
        const bool has_rounds =
            exercise->kind != HALO_ONE_WAY || (world_size > 2 && world_rank < world_size - 1);
        EXPECT(!has_rounds || cuStreamQuery(exercise->stream) == CUDA_SUCCESS,
               "the free has not waited for the rounds");
        exercise_check(exercise);
    }
    buffer_t *buffers[] = {&exercise->source, &exercise->input, &exercise->output,
                           &exercise->target};
    for (int i = 0; i < COUNT_OF(buffers); i++) {
        buffer_accept(buffers[i], 0);
        buffer_check_and_free(buffers[i]);
    }
    if (exercise->topology != MPI_COMM_NULL) {
        MPI_Comm_free(&exercise->topology);
    }
    CUDA_OK(cuMemFreeHost(exercise->given));
    CUDA_OK(cuStreamDestroy(exercise->stream));
    return status;
}
