/* Memory stays bounded, and is given up quietly. */
#include <malloc.h>
#include <stdio.h>
#include <sys/resource.h>

#include "trial.h"

enum {
    COUNT = 100,
    MIB = 1 << 20
};

static void use(MPI_Comm comm, const buffer_t *buffer)
{
    MPI_Allreduce(MPI_IN_PLACE, buffer->data, COUNT, MPI_INT, MPI_MAX, comm);
}

static size_t heap_bytes(void)
{
    const struct mallinfo2 heap = mallinfo2();
    return heap.uordblks + heap.hblkhd;
}

/* That for flagged words has a sixteenth of the other's size. */
static size_t with_flagged_pool(size_t pool_bytes)
{
    return pool_bytes + pool_bytes / 16;
}

/* The pool has 1 MiB in these. */
static void many_communicators(void)
{
    buffer_t buffer = buffer_create(DEVICE, COUNT * sizeof(int), 0);
    buffer_upload(&buffer);
    const uint64_t own = device_counter("peak_bytes");
    static MPI_Comm comms[1000];
    for (int i = 0; i < COUNT_OF(comms); i++) {
        comms[i] = fresh_comm();
    }
    EXPECT(device_counter("peak_bytes") == own, "unused communicators take device memory");
    for (int i = 0; i < COUNT_OF(comms); i++) {
        use(comms[i], &buffer);
    }
    for (int i = 0; i < COUNT_OF(comms); i++) {
        MPI_Comm_free(&comms[i]);
    }

    size_t settled = 0;
    for (int round = 0; round < 10000; round++) {
        comms[0] = fresh_comm();
        use(comms[0], &buffer);
        MPI_Comm_free(&comms[0]);
        settled = round == 1000 ? heap_bytes() : settled;
    }
    /* The least that malloc hands out, in each of those rounds, would be 288,000 bytes. */
    EXPECT(heap_bytes() < settled + 200000, "the heap grew by %zu bytes", heap_bytes() - settled);
    EXPECT(device_counter("peak_bytes") == own + with_flagged_pool(MIB),
           "gpuring took %llu bytes of the GPU",
           (unsigned long long)(device_counter("peak_bytes") - own));
    buffer_check_and_free(&buffer);
}

static uint64_t peak_before;

static void note_peak(void)
{
    peak_before = device_counter("peak_bytes");
}

static void check_peak(void)
{
    EXPECT(device_counter("peak_bytes") <= peak_before + with_flagged_pool(MIB),
           "gpuring took %llu bytes of the GPU",
           (unsigned long long)(device_counter("peak_bytes") - peak_before));
}

static void long_messages(void)
{
    for (function_t function = 0; function < FUNCTION_COUNT; function++) {
        run_trial((trial_t){function, MPI_COMM_WORLD, MIB, .input = DEVICE, .output = DEVICE,
                            .in_place = function % 2 == 0, .before = note_peak,
                            .after = check_peak});
    }
}

static size_t peak_resident_bytes(void)
{
    struct rusage usage;
    EXPECT(getrusage(RUSAGE_SELF, &usage) == 0, "getrusage failed");
    return (size_t)usage.ru_maxrss << 10;
}

/* 256 MiB of data, with a gap after each row. */
static void bcast_rows(memory_t memory, size_t (*peak)(void), size_t most_growth)
{
    enum {
        ROWS = 1 << 16,
        ROW = 1024,
        STRIDE = ROW + 1
    };
    MPI_Datatype rows;
    MPI_Type_vector(ROWS, ROW, STRIDE, MPI_INT, &rows);
    MPI_Type_commit(&rows);
    buffer_t buffer = buffer_create(memory, (size_t)ROWS * STRIDE * sizeof(int), 0);
    if (world_rank != 0) {
        buffer_upload(&buffer);
    }
    for (size_t i = 0; i < (size_t)ROWS * ROW; i++) {
        ((int *)buffer.expected)[i / ROW * STRIDE + i % ROW] = value_at(0, i);
    }
    if (world_rank == 0) {
        buffer_upload(&buffer);
    }
    const size_t before = peak();
    MPI_Bcast(buffer.data, 1, rows, 0, MPI_COMM_WORLD);
    EXPECT(peak() <= before + most_growth, "the call took %zu bytes", peak() - before);
    buffer_check_and_free(&buffer);
    MPI_Type_free(&rows);
}

static size_t peak_device_bytes(void)
{
    return device_counter("peak_bytes");
}

/* With the default pool. */
static void strided_bcast(void)
{
    bcast_rows(HOST, peak_resident_bytes, 128 * (size_t)MIB);
    bcast_rows(DEVICE, peak_device_bytes, with_flagged_pool(128 * (size_t)MIB));
}

static CUdeviceptr ballast;

static void leave_8_mib(void)
{
    size_t available;
    size_t total;
    CUDA_OK(cuMemGetInfo(&available, &total));
    CUDA_OK(cuMemAlloc(&ballast, available - 8 * (size_t)MIB));
}

static void free_ballast(void)
{
    CUDA_OK(cuMemFree(ballast));
}

/* The last rank's GPU has room, unless ALL_FULL is set. */
static void gpu_is_full(void)
{
    const bool is_full = world_rank < world_size - 1 || getenv("ALL_FULL") != NULL;
    for (function_t function = 0; function < FUNCTION_COUNT; function++) {
        run_trial((trial_t){function, MPI_COMM_WORLD, MIB, .input = DEVICE, .output = DEVICE,
                            .in_place = function % 2 == 1, .before = is_full ? leave_8_mib : NULL,
                            .after = is_full ? free_ballast : NULL});
    }
}

/* A reduction of long doubles is staged, in pinned copies that a pool of 1 MiB cannot hold. */
static void long_copies_are_kept_for_a_while(void)
{
    buffer_t buffer = buffer_create(DEVICE, 4 * (size_t)MIB, 0);
    buffer_upload(&buffer);
    /* A CUDA-aware UCX allocates and frees a probe of its own when it first meets GPU memory. */
    use(MPI_COMM_WORLD, &buffer);
    MPI_Scan(MPI_IN_PLACE, buffer.data, MIB / 4, MPI_LONG_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    const uint64_t allocations = device_counter("allocations");
    const uint64_t frees = device_counter("frees");
    for (int call = 0; call < 40; call++) {
        MPI_Scan(MPI_IN_PLACE, buffer.data, MIB / 4, MPI_LONG_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }
    EXPECT(device_counter("allocations") == allocations && device_counter("frees") == frees,
           "a repeated call allocates or frees");

    MPI_Request in_flight = MPI_REQUEST_NULL;
    MPI_Comm other = fresh_comm();
    if (world_rank == 0) {
        MPI_Ibcast(buffer.data, COUNT, MPI_INT, 1, other, &in_flight);
    }
    for (int call = 0; call < 20; call++) {
        MPI_Scan(MPI_IN_PLACE, buffer.data + MIB, 1, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    }
    EXPECT(world_rank != 0 || device_counter("frees") == frees, "memory was freed under a call");
    MPI_Barrier(MPI_COMM_WORLD);
    if (world_rank != 0) {
        MPI_Ibcast(buffer.data, COUNT, MPI_INT, 1, other, &in_flight);
    }
    MPI_Wait(&in_flight, MPI_STATUS_IGNORE);
    for (int call = 0; call < 20; call++) {
        use(MPI_COMM_WORLD, &buffer);
    }
    EXPECT(device_counter("frees") == frees + 1, "the long copy was not freed in the end");
    buffer_free(&buffer);
}

/* Fills or checks the GPU's buffer by pieces, so that the host needs no copy of it. */
static void visit(CUdeviceptr buffer, size_t words, int32_t (*value)(size_t), bool fills)
{
    static int32_t piece[MIB / sizeof(int32_t)];
    for (size_t first = 0; first < words; first += COUNT_OF(piece)) {
        const size_t length = words - first < COUNT_OF(piece) ? words - first : COUNT_OF(piece);
        const CUdeviceptr address = buffer + first * sizeof *piece;
        if (!fills) {
            CUDA_OK(cuMemcpyDtoH(piece, address, length * sizeof *piece));
        }
        for (size_t i = 0; i < length; i++) {
            EXPECT(fills || piece[i] == value(first + i), "word %zu is wrong", first + i);
            piece[i] = value(first + i);
        }
        if (fills) {
            CUDA_OK(cuMemcpyHtoD(address, piece, length * sizeof *piece));
            CUDA_OK(cuCtxSynchronize());
        }
    }
}

static int32_t own_value(size_t index)
{
    return value_at(world_rank, index);
}

static int32_t summed_value(size_t index)
{
    return value_at(0, index) + value_at(1, index);
}

static const size_t gathered_block = ((size_t)1 << 30) + 1;

/* Each rank's block is what it had there. The byte after the second is nobody's. */
static int32_t gathered_value(size_t index)
{
    uint32_t word = 0;
    for (size_t byte = 0; byte < sizeof word; byte++) {
        const size_t owner = (index * sizeof word + byte) / gathered_block;
        word |= (uint32_t)value_at(owner < 2 ? (int)owner : world_rank, index) & 0xffU << 8 * byte;
    }
    return (int32_t)word;
}

/* On two ranks, with the default pool. */
static void beyond_2_gib(void)
{
    use_gpu(world_rank);
    const int count = 3 * 256 * MIB + 1001;
    CUdeviceptr buffer;
    CUDA_OK(cuMemAlloc(&buffer, (size_t)count * sizeof(int32_t)));
    const uint64_t own = device_counter_or("peak_bytes", 0);
    visit(buffer, (size_t)count, own_value, true);
    MPI_Allreduce(MPI_IN_PLACE, (void *)buffer, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    visit(buffer, (size_t)count, summed_value, false);

    const size_t words = 2 * gathered_block / sizeof(int32_t) + 1000;
    visit(buffer, words, own_value, true);
    MPI_Allgather(MPI_IN_PLACE, 0, MPI_BYTE, (void *)buffer, (int)gathered_block, MPI_BYTE,
                  MPI_COMM_WORLD);
    visit(buffer, words, gathered_value, false);
    EXPECT(device_counter_or("peak_bytes", 0) <= own + with_flagged_pool(128 * (size_t)MIB),
           "the pool overflowed");
    CUDA_OK(cuMemFree(buffer));
}

static int reduce_at_the_end(MPI_Comm comm, int key, void *value, void *state)
{
    (void)comm, (void)key, (void)value, (void)state;
    run_trial((trial_t){ALLREDUCE, MPI_COMM_WORLD, 10000, .input = DEVICE, .output = DEVICE});
    CUdevice device;
    CUDA_OK(cuCtxGetDevice(&device));
    MPI_Barrier(MPI_COMM_WORLD);
    CUDA_OK(cuDevicePrimaryCtxReset(device));
    puts("the destructor ran");
    return MPI_SUCCESS;
}

static void call_in_a_destructor(void)
{
    int key;
    MPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, reduce_at_the_end, &key, NULL);
    MPI_Comm_set_attr(MPI_COMM_SELF, key, NULL);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {{"many_communicators", many_communicators},
                            {"long_messages", long_messages},
                            {"strided_bcast", strided_bcast},
                            {"gpu_is_full", gpu_is_full},
                            {"long_copies_are_kept_for_a_while", long_copies_are_kept_for_a_while},
                            {"beyond_2_gib", beyond_2_gib},
                            {"call_in_a_destructor", call_in_a_destructor}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
