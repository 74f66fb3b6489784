/* What gpuring does with a GPU's few queues and multiprocessors, and with each kind of node. */
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

#include "trial.h"

enum {
    LAYERS = 12,
    KIB = 1024 / sizeof(int32_t), /* as a count */
    PATIENCE_MILLISECONDS = 60000,
};

static void sum_on_gpus(int count)
{
    run_trial((trial_t){ALLREDUCE, MPI_COMM_WORLD, count, .input = DEVICE, .output = DEVICE});
}

static atomic_int layers_released;

static void compute_layer(void *layer)
{
    for (int waited = 0; layers_released <= (intptr_t)layer; waited++) {
        EXPECT(waited < PATIENCE_MILLISECONDS, "a sum has waited for layer %d",
               (int)(intptr_t)layer);
        usleep(1000);
    }
}

/* A layer ends only when the sum of the one before has. They are of every length. */
static void layers(void)
{
    const int counts[] = {4096 * KIB, 64 * KIB, 2, 1024 * KIB};
    buffer_t gradients[LAYERS];
    MPI_Request requests[LAYERS];
    for (int layer = 0; layer < LAYERS; layer++) {
        gradients[layer] =
            buffer_create(DEVICE, (size_t)counts[layer % COUNT_OF(counts)] * sizeof(int32_t), 0);
        buffer_upload(&gradients[layer]);
    }
    CUDA_OK(cuCtxSynchronize());
    for (int layer = 0; layer < LAYERS; layer++) {
        buffer_t *buffer = &gradients[layer];
        const int count = counts[layer % COUNT_OF(counts)];
        CUDA_OK(cuLaunchHostFunc(NULL, compute_layer, (void *)(intptr_t)layer));
        CUDA_OK(cuMemsetD32Async((CUdeviceptr)buffer->data, layer + world_rank, count, NULL));
        MPI_Iallreduce(MPI_IN_PLACE, buffer->data, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD,
                       &requests[layer]);
        for (int i = 0; i < count; i++) {
            ((int32_t *)buffer->expected)[i] =
                world_size * layer + world_size * (world_size - 1) / 2;
        }
    }
    for (int layer = 0; layer < LAYERS; layer++) {
        layers_released = layer + 1;
        MPI_Wait(&requests[layer], MPI_STATUS_IGNORE);
    }
    for (int layer = 0; layer < LAYERS; layer++) {
        buffer_check_and_free(&gradients[layer]);
    }
}

/* On a GPU the first call may synchronise, which the layers would not survive. */
static void warm_up(void)
{
    run_trial((trial_t){ALLREDUCE, MPI_COMM_WORLD, 2, .form = NONBLOCKING, .input = DEVICE,
                        .output = DEVICE});
}

static void print_peaks(void)
{
    printf("costs peaks rank=%d streams=%llu peak_blocks=%llu host_bridge_bytes=%llu\n", world_rank,
           (unsigned long long)device_counter("streams"),
           (unsigned long long)device_counter("peak_blocks"),
           (unsigned long long)device_counter("host_bridge_bytes"));
}

static void long_sum(void)
{
    const char *kibibytes = getenv("VECTOR_KIB");
    sum_on_gpus((kibibytes != NULL ? (int)strtol(kibibytes, NULL, 10) : 4096) * KIB);
}

static void host_bcast(void)
{
    run_trial((trial_t){BCAST, MPI_COMM_WORLD, 1024 * KIB, .input = HOST, .output = HOST});
}

/* Rank 0 has its GPU a call before the others, and is on the host again when they show theirs. */
static void gpus_one_by_one(void)
{
    for (int call = 0; call < 2; call++) {
        const memory_t memory = (world_rank == 0) == (call == 0) ? DEVICE : HOST;
        run_trial(
            (trial_t){ALLGATHER, MPI_COMM_WORLD, 64 * KIB, .input = memory, .output = memory});
    }
}

static uint64_t before_call;

static uint64_t allocations_and_imports(void)
{
    return device_counter("allocations") + device_counter("imports");
}

static void note_allocations(void)
{
    before_call = allocations_and_imports();
}

static void expect_no_allocation(void)
{
    EXPECT(allocations_and_imports() == before_call, "a later call has allocated or imported");
}

static void first_sum(void)
{
    sum_on_gpus(2);
}

static void first_bcast(void)
{
    run_trial((trial_t){BCAST, MPI_COMM_WORLD, 1, .input = DEVICE, .output = DEVICE});
}

static void later_calls(void)
{
    const function_t functions[] = {ALLREDUCE, ALLGATHER, REDUCE_SCATTER_BLOCK, BCAST, REDUCE};
    const int counts[] = {8, 64 * KIB, 16384 * KIB};
    for (int i = 0; i < COUNT_OF(functions) * COUNT_OF(counts); i++) {
        const function_t function = functions[i % COUNT_OF(functions)];
        const bool by_block = function == ALLGATHER || function == REDUCE_SCATTER_BLOCK;
        run_trial((trial_t){function, MPI_COMM_WORLD,
                            counts[i / COUNT_OF(functions)] / (by_block ? world_size : 1),
                            .root = i % world_size, .in_place = i % 4 == 3,
                            .form = (form_t)(i % FORM_COUNT), .input = DEVICE, .output = DEVICE,
                            .before = note_allocations, .after = expect_no_allocation});
    }
}

/* Each rank in turn starts and goes on to compute, while the other is in MPI. */
static void skewed(void)
{
    EXPECT(world_size == 2, "run this on two ranks");
    for (int i = 0; i < 4; i++) {
        const trial_t trial = {ALLREDUCE,           MPI_COMM_WORLD,  i < 2 ? 2 : 64 * KIB,
                               .form = NONBLOCKING, .input = DEVICE, .output = DEVICE};
        run_trial(trial);
        run_t *run = trial_prepare(trial);
        const uint64_t launches = device_counter("launches");
        const bool computes = world_rank == i % 2;
        meet_if(!computes);
        trial_start(run);
        meet_if(computes);
        for (int polls = 0, found; !computes && polls < 1000; polls++) {
            MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
        }
        EXPECT(device_counter("launches") == launches,
               "a kernel waits for a rank that is not in MPI");
        meet_outside_mpi();
        trial_finish(run);
        EXPECT(device_counter("launches") == launches + 1, "the call took several launches");
        trial_free(run);
    }
}

static void exchange_on(MPI_Comm comm, int edges)
{
    const int count = 5400 * KIB;
    buffer_t input = buffer_create(DEVICE, (size_t)count * sizeof(int32_t), 0);
    buffer_t output = buffer_create(DEVICE, (size_t)edges * input.bytes, 0);
    for (int i = 0; i < count; i++) {
        ((int32_t *)input.expected)[i] = value_at(world_rank, (size_t)i);
    }
    buffer_upload(&input);
    buffer_upload(&output);
    MPI_Neighbor_allgather(input.data, count, MPI_INT, output.data, count, MPI_INT, comm);
    for (int i = 0; i < edges * count; i++) {
        ((int32_t *)output.expected)[i] = value_at(1 - world_rank, (size_t)(i % count));
    }
    buffer_check_and_free(&input);
    buffer_check_and_free(&output);
    MPI_Comm_free(&comm);
}

/* A stencil's 26 neighbours are all the other of two ranks. */
static void duplicate_neighbours(void)
{
    enum {
        EDGES = 26
    };
    EXPECT(world_size == 2, "run this on two ranks");
    int ends[2 * EDGES];
    int weights[EDGES] = {0};
    for (int edge = 0; edge < 2 * EDGES; edge++) {
        ends[edge] = edge < EDGES;
    }
    const int *own = world_rank == 0 ? ends : ends + EDGES;
    MPI_Comm comm;
    MPI_Graph_create(MPI_COMM_WORLD, 2, (int[]){EDGES, 2 * EDGES}, ends, false, &comm);
    exchange_on(comm, EDGES);
    MPI_Dist_graph_create_adjacent(MPI_COMM_WORLD, EDGES, own, weights, EDGES, own, weights,
                                   MPI_INFO_NULL, false, &comm);
    exchange_on(comm, EDGES);
}

static float inexact_value(int rank, int index)
{
    return (float)value_at(rank, (size_t)index) / (float)(3 + rank % 5);
}

/* In the order of recursive doubling, whose first step is also that of a mesh of two ranks. */
static float sum_by_halves(int first, int ranks, int index)
{
    if (ranks == 1) {
        return inexact_value(first, index);
    }
    return sum_by_halves(first, ranks / 2, index) +
           sum_by_halves(first + ranks / 2, ranks / 2, index);
}

static void bits_of_a_short_share(void)
{
    const int count = 32 * KIB;
    buffer_t buffer = buffer_create(DEVICE, (size_t)count * sizeof(float), 0);
    float *values = buffer.expected;
    for (int call = 0; call < 2; call++) {
        for (int i = 0; i < count; i++) {
            values[i] = inexact_value(world_rank, i);
        }
        buffer_upload(&buffer);
        const uint64_t before = device_counter("launches") + device_counter("copies");
        MPI_Allreduce(MPI_IN_PLACE, buffer.data, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
        if (call > 0) {
            printf("costs allreduce launches=%llu\n",
                   (unsigned long long)(device_counter("launches") + device_counter("copies") -
                                        before));
        }
        for (int i = 0; i < count; i++) {
            values[i] = sum_by_halves(0, world_size, i);
        }
        buffer_check(&buffer);
    }
    buffer_free(&buffer);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {{"layers", layers},
                            {"warm_up", warm_up},
                            {"print_peaks", print_peaks},
                            {"long_sum", long_sum},
                            {"host_bcast", host_bcast},
                            {"gpus_one_by_one", gpus_one_by_one},
                            {"first_sum", first_sum},
                            {"first_bcast", first_bcast},
                            {"later_calls", later_calls},
                            {"skewed", skewed},
                            {"duplicate_neighbours", duplicate_neighbours},
                            {"bits_of_a_short_share", bits_of_a_short_share}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
