/* Derived datatypes, also on an intercommunicator. */
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "harness.h"

typedef enum {
    PLAIN,
    CONTIGUOUS,
    STRIDED,
    BACKWARDS,
    DISPLACED,
    LAYOUT_COUNT
} layout_t;

/* `count` ints, described as `repeat` times `type`. */
typedef struct {
    layout_t layout;
    int count, repeat;
    MPI_Datatype type;
    size_t extent; /* ints */
} shape_t;

static size_t slot_of(shape_t shape, size_t index)
{
    const size_t count = (size_t)shape.count;
    const size_t i = index % count;
    return index / count * shape.extent +
           (size_t[]){i, i, 2 * i, count - 1 - i, i + 3}[shape.layout];
}

static shape_t shape_of(layout_t layout, int count)
{
    shape_t shape = {layout, count, 1, MPI_DATATYPE_NULL, (size_t)count};
    MPI_Datatype inner;
    switch (layout) {
    case PLAIN:
        shape.repeat = count;
        MPI_Type_dup(MPI_INT, &shape.type);
        break;
    case CONTIGUOUS:
        MPI_Type_contiguous(count, MPI_INT, &shape.type);
        break;
    case STRIDED:
        MPI_Type_vector(count, 1, 2, MPI_INT, &shape.type);
        shape.extent = 2 * (size_t)count - 1;
        break;
    case BACKWARDS:
        MPI_Type_vector(count, 1, -1, MPI_INT, &inner);
        MPI_Type_create_hindexed_block(1, 1, (MPI_Aint[]){(count - 1) * (MPI_Aint)sizeof(int)},
                                       inner, &shape.type);
        MPI_Type_free(&inner);
        break;
    default:
        MPI_Type_create_indexed_block(1, count, (int[]){3}, MPI_INT, &shape.type);
    }
    MPI_Type_commit(&shape.type);
    return shape;
}

static buffer_t buffer_for(shape_t shape, int blocks, memory_t memory)
{
    return buffer_create(memory, ((size_t)blocks * shape.extent + 3) * sizeof(int), 0);
}

static void expect_block(buffer_t *buffer, shape_t shape, int block, int rank)
{
    for (size_t i = 0; i < (size_t)shape.count; i++) {
        ((int *)buffer->expected)[slot_of(shape, (size_t)block * (size_t)shape.count + i)] =
            value_at(rank, i);
    }
}

static void bcast(shape_t shape, int root, memory_t memory)
{
    buffer_t buffer = buffer_for(shape, 1, memory);
    if (world_rank == root) {
        expect_block(&buffer, shape, 0, root);
    }
    buffer_upload(&buffer);
    MPI_Bcast(buffer.data, shape.repeat, shape.type, root, MPI_COMM_WORLD);
    expect_block(&buffer, shape, 0, root);
    buffer_check_and_free(&buffer);
}

static void allgather(shape_t sent, shape_t received, bool in_place, memory_t memory)
{
    buffer_t input = buffer_for(sent, 1, memory);
    buffer_t output = buffer_for(received, world_size, memory);
    expect_block(in_place ? &output : &input, in_place ? received : sent, in_place ? world_rank : 0,
                 world_rank);
    buffer_upload(&input);
    buffer_upload(&output);
    MPI_Allgather(in_place ? MPI_IN_PLACE : input.data, sent.repeat, sent.type, output.data,
                  received.repeat, received.type, MPI_COMM_WORLD);
    for (int rank = 0; rank < world_size; rank++) {
        expect_block(&output, received, rank, rank);
    }
    buffer_check_and_free(&input);
    buffer_check_and_free(&output);
}

/* In each round, the ranks describe the same ints in different ways. */
static void differing_types(int count, int rounds, memory_t memory)
{
    for (int round = 0; round < rounds; round++) {
        set_context("%d ints, round %d, memory %d", count, round, memory);
        shape_t first = shape_of((layout_t)((world_rank + round) % LAYOUT_COUNT), count);
        shape_t second = shape_of((layout_t)((2 * world_rank + round / 2) % LAYOUT_COUNT), count);
        bcast(first, (round + 2) % world_size, memory);
        allgather(second, first, round % 2 == 1, memory);
        MPI_Type_free(&first.type);
        MPI_Type_free(&second.type);
    }
}

static void types_on_host(void)
{
    differing_types(7, 10, HOST);
    differing_types(1000, 10, HOST);
}

static void types_on_device(void)
{
    differing_types(7, 10, DEVICE);
    differing_types(1000, 10, DEVICE);
}

static void large_types(void)
{
    differing_types(1000003, 1, DEVICE);
}

/* Its plan has no step. */
static void exchange_with_itself(int count, memory_t memory)
{
    shape_t shape = shape_of(STRIDED, count);
    buffer_t buffer = buffer_for(shape, 1, memory);
    expect_block(&buffer, shape, 0, world_rank);
    buffer_upload(&buffer);
    MPI_Request request;
    MPI_Ialltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, buffer.data, shape.repeat, shape.type,
                  MPI_COMM_SELF, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    buffer_check_and_free(&buffer);
    MPI_Type_free(&shape.type);
}

/* With a pool of 1 MiB. */
static void types_by_tile(void)
{
    differing_types(100003, LAYOUT_COUNT, HOST);
    differing_types(100003, LAYOUT_COUNT, DEVICE);
    exchange_with_itself(100003, HOST);
    exchange_with_itself(100003, DEVICE);
}

/* Even ranks face odd ranks. */
static void intercommunicator(void)
{
    enum {
        COUNT = 700
    };
    MPI_Comm half;
    MPI_Comm inter;
    const int side = world_rank % 2;
    MPI_Comm_split(MPI_COMM_WORLD, side, 0, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - side, 0, &inter);
    const int remote = (world_size + side) / 2;
    const int root = side == 1 ? 0 : world_rank == 0 ? MPI_ROOT : MPI_PROC_NULL;

    shape_t shape = shape_of(PLAIN, COUNT);
    buffer_t input = buffer_for(shape, 1, DEVICE);
    buffer_t outputs[] = {buffer_for(shape, remote, DEVICE), buffer_for(shape, 1, DEVICE),
                          buffer_for(shape, 1, DEVICE), buffer_for(shape, 1, DEVICE)};
    expect_block(&input, shape, 0, world_rank);
    buffer_upload(&input);
    for (int i = 0; i < COUNT_OF(outputs); i++) {
        buffer_upload(&outputs[i]);
    }
    MPI_Allgather(input.data, COUNT, MPI_INT, outputs[0].data, COUNT, MPI_INT, inter);
    MPI_Bcast(side == 0 ? input.data : outputs[1].data, COUNT, MPI_INT, root, inter);
    MPI_Allreduce(input.data, outputs[2].data, COUNT, MPI_INT, MPI_SUM, inter);
    MPI_Reduce(input.data, outputs[3].data, COUNT, MPI_INT, MPI_SUM, root, inter);

    int *sums = memset(outputs[2].expected, 0, COUNT * sizeof(int));
    for (int other = 0; other < remote; other++) {
        expect_block(&outputs[0], shape, other, 2 * other + 1 - side);
        for (size_t i = 0; i < COUNT; i++) {
            sums[i] += value_at(2 * other + 1 - side, i);
        }
    }
    if (side == 1) {
        expect_block(&outputs[1], shape, 0, 0);
    } else if (world_rank == 0) {
        memcpy(outputs[3].expected, sums, COUNT * sizeof(int));
    }
    buffer_check_and_free(&input);
    for (int i = 0; i < COUNT_OF(outputs); i++) {
        buffer_check_and_free(&outputs[i]);
    }
    MPI_Type_free(&shape.type);
    MPI_Comm_free(&inter);
    MPI_Comm_free(&half);
}

/* Every other double, as a vector or as a list of blocks whose gaps vary. */
static MPI_Datatype sparse_type(int blocks, bool regular, size_t *slots)
{
    int *places = allocate_array(blocks, sizeof *places);
    for (int i = 0; i < blocks; i++) {
        places[i] = regular ? 2 * i : 3 * i + value_at(0, (size_t)i) % 2;
        slots[i] = (size_t)places[i];
    }
    MPI_Datatype type;
    if (regular) {
        MPI_Type_vector(blocks, 1, 2, MPI_DOUBLE, &type);
    } else {
        MPI_Type_create_indexed_block(blocks, 1, places, MPI_DOUBLE, &type);
    }
    MPI_Type_commit(&type);
    free(places);
    return type;
}

/* How many more CUDA calls a bcast makes with a sparse type than with as many plain doubles. */
static int64_t calls_for_packing(int blocks, bool regular)
{
    set_context("bcast of %d blocks, regular %d", blocks, regular);
    size_t *slots = allocate_array(blocks, sizeof *slots);
    MPI_Datatype type = sparse_type(blocks, regular, slots);
    buffer_t buffer = buffer_create(DEVICE, 3 * (size_t)blocks * sizeof(double), 0);
    MPI_Bcast(buffer.data, blocks, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    const uint64_t cold = device_counter("calls");
    MPI_Bcast(buffer.data, blocks, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    const uint64_t plain = device_counter("calls") - cold;

    for (int i = 0; world_rank == 0 && i < blocks; i++) {
        ((double *)buffer.expected)[slots[i]] = i;
    }
    buffer_upload(&buffer);
    const uint64_t before = device_counter("calls");
    MPI_Bcast(buffer.data, 1, type, 0, MPI_COMM_WORLD);
    const uint64_t sparse = device_counter("calls") - before;
    for (int i = 0; i < blocks; i++) {
        ((double *)buffer.expected)[slots[i]] = i;
    }
    buffer_check_and_free(&buffer);
    MPI_Type_free(&type);
    free(slots);
    return (int64_t)(sparse - plain);
}

static void packing_takes_few_calls(void)
{
    const struct {
        int blocks;
        bool regular;
    } types[] = {{1000, true}, {20, true}, {1000000, true}, {20, false}, {100000, false}};
    for (int i = 0; i < COUNT_OF(types); i++) {
        const int64_t calls = calls_for_packing(types[i].blocks, types[i].regular);
        /* The first also loads the kernels. */
        EXPECT(i == 0 || calls <= 8, "packing took %lld calls", (long long)calls);
    }
}

/* One datatype of absolute addresses, whose middle third is on the host or on another GPU. */
static void bcast_scattered(int count, memory_t middle)
{
    set_context("bcast of three times %d, memory %d in the middle", count, middle);
    buffer_t thirds[3];
    MPI_Aint addresses[COUNT_OF(thirds)];
    for (int i = 0; i < COUNT_OF(thirds); i++) {
        thirds[i] = buffer_create_on(world_rank + i % 2, i == 1 ? middle : DEVICE,
                                     (size_t)count * sizeof(int), 0);
        MPI_Get_address(thirds[i].data, &addresses[i]);
        for (int j = 0; j < count; j++) {
            ((int *)thirds[i].expected)[j] = world_rank == 0 ? value_at(i, (size_t)j) : 0;
        }
        buffer_upload(&thirds[i]);
    }
    MPI_Datatype type;
    MPI_Type_create_hindexed_block(COUNT_OF(thirds), count, addresses, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Bcast(MPI_BOTTOM, 1, type, 0, MPI_COMM_WORLD);
    MPI_Type_free(&type);
    for (int i = 0; i < COUNT_OF(thirds); i++) {
        for (int j = 0; j < count; j++) {
            ((int *)thirds[i].expected)[j] = value_at(i, (size_t)j);
        }
        buffer_check_and_free(&thirds[i]);
    }
}

static void limit_address_space(size_t more_bytes)
{
    char pages[64] = "";
    FILE *sizes = fopen("/proc/self/statm", "r");
    EXPECT(sizes != NULL && fgets(pages, sizeof pages, sizes) != NULL && fclose(sizes) == 0,
           "/proc/self/statm cannot be read");
    const rlim_t bytes = strtoul(pages, NULL, 10) * (size_t)getpagesize() + more_bytes;
    EXPECT(setrlimit(RLIMIT_AS, &(struct rlimit){bytes, bytes}) == 0, "setrlimit failed");
}

static void one_buffer_in_several_places(void)
{
    for (int i = 0; i < 4; i++) {
        bcast_scattered(i < 2 ? 5 : 5000, i % 2 == 0 ? HOST : DEVICE);
    }
    /* The terabytes between the heap and the GPU must not be needed. */
    limit_address_space((size_t)4 << 30);
    bcast_scattered(5, HOST);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {
        {"types_on_host", types_on_host},
        {"types_on_device", types_on_device},
        {"large_types", large_types},
        {"types_by_tile", types_by_tile},
        {"packing_takes_few_calls", packing_takes_few_calls},
        {"one_buffer_in_several_places", one_buffer_in_several_places},
        {"intercommunicator", intercommunicator},
    };
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
