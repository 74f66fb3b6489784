/* In one node, an element's sum is the fold in rank order, rounded once, whatever the length. */
#include "gpuring.h"
#include "trial.h"

enum {
    MOST_BYTES = 256 << 10
};

typedef struct {
    MPI_Datatype type;
    MPI_Op op;
    size_t bytes;          /* a bf16 is the upper half of a float */
    char *operands, *sums; /* of the longest vector */
} number_t;

/* Magnitudes differ between ranks, so that another order gives other bits. */
static float operand(const number_t *number, int rank, size_t index)
{
    float value = (float)(value_at(rank, index) - 32768) / (float)(3 + 10 * (rank % 3));
    if (number->bytes < sizeof value) {
        uint32_t bits;
        memcpy(&bits, &value, sizeof bits);
        bits &= 0xffff0000;
        memcpy(&value, &bits, sizeof value);
    }
    return value;
}

/* To nearest even. */
static void store(const number_t *number, char *array, size_t index, float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    if (number->bytes == sizeof bits) {
        ((uint32_t *)array)[index] = bits;
    } else {
        ((uint16_t *)array)[index] = (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
    }
}

static void reduce(const number_t *number, MPI_Comm comm, function_t function, int count,
                   memory_t memory)
{
    const int share = function == REDUCE_SCATTER_BLOCK ? count / world_size : count;
    if (share == 0) {
        return;
    }
    set_context("%s of %d numbers of %zu bytes, in %s memory", function_names[function], count,
                number->bytes, memory_names[memory]);
    buffer_t input = buffer_create(memory, (size_t)count * number->bytes, 0);
    buffer_t output = buffer_create(memory, (size_t)share * number->bytes, 0);
    memcpy(input.expected, number->operands, input.bytes);
    buffer_upload(&input);
    buffer_upload(&output);
    const int root = count % world_size;
    size_t first = 0;
    if (function == ALLREDUCE) {
        MPI_Allreduce(input.data, output.data, count, number->type, number->op, comm);
    } else if (function == REDUCE) {
        MPI_Reduce(input.data, output.data, count, number->type, number->op, root, comm);
    } else {
        MPI_Reduce_scatter_block(input.data, output.data, share, number->type, number->op, comm);
        first = (size_t)world_rank * output.bytes;
    }
    if (function != REDUCE || world_rank == root) {
        memcpy(output.expected, number->sums + first, output.bytes);
    }
    buffer_free(&input);
    buffer_check_and_free(&output);
}

static void reduce_every_way(const number_t *number, MPI_Comm comm, int count, memory_t memory)
{
    reduce(number, comm, ALLREDUCE, count, memory);
    reduce(number, comm, REDUCE, count, memory);
    reduce(number, comm, REDUCE_SCATTER_BLOCK, count, memory);
}

/* Every count that fits a slot's line, and both sides of each power of two, where ways change. */
static void sweep(number_t number, memory_t memory)
{
    const int most = (int)(MOST_BYTES / number.bytes);
    number.operands = allocate_array(most, number.bytes);
    number.sums = allocate_array(most, number.bytes);
    for (size_t i = 0; i < (size_t)most; i++) {
        float sum = operand(&number, 0, i);
        for (int rank = 1; rank < world_size; rank++) {
            sum += operand(&number, rank, i);
        }
        store(&number, number.operands, i, operand(&number, world_rank, i));
        store(&number, number.sums, i, sum);
    }
    for (int count = 1; count < 16; count++) {
        reduce_every_way(&number, MPI_COMM_WORLD, count, memory);
    }
    for (int count = 16; count < most; count *= 2) {
        reduce_every_way(&number, MPI_COMM_WORLD, count + 1, memory);
        reduce_every_way(&number, MPI_COMM_WORLD, 2 * count, memory);
    }
    for (int count = most; count >= 16; count /= 32) {
        MPI_Comm comm = fresh_comm();
        reduce(&number, comm, ALLREDUCE, count, memory);
        MPI_Comm_free(&comm);
    }
    free(number.operands);
    free(number.sums);
}

static void sweep_both_types(memory_t memory)
{
    MPI_Op bf16_sum;
    MPI_Op_create(gpuring_bf16_sum, true, &bf16_sum);
    sweep((number_t){MPI_FLOAT, MPI_SUM, .bytes = sizeof(float)}, memory);
    sweep((number_t){MPI_UINT16_T, bf16_sum, .bytes = sizeof(uint16_t)}, memory);
    MPI_Op_free(&bf16_sum);
}

static void host(void)
{
    sweep_both_types(HOST);
}

static void device(void)
{
    sweep_both_types(DEVICE);
}

static void mixed(void)
{
    sweep_both_types(world_rank % 2 == 0 ? DEVICE : HOST);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {{"host", host}, {"device", device}, {"mixed", mixed}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
