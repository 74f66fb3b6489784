/* Floating-point sums whose order shows in their result. */
#include <stdio.h>

#include "gpuring.h"
#include "trial.h"

static const int counts[] = {1, 7, 64, 1001, 40000};

static float operand(int rank, size_t index)
{
    const float cancelling[] = {1e8F, 1, -1e8F, 1};
    return index % 2 == 0 ? cancelling[rank % 4]
                          : (float)(value_at(rank, index) - 32768) / (float)(3 + 1000 * (rank % 3));
}

static float left_fold(size_t index)
{
    float sum = operand(0, index);
    for (int rank = 1; rank < world_size; rank++) {
        sum += operand(rank, index);
    }
    return sum;
}

static memory_t memory_for(int variant)
{
    return variant % 3 == 0 || (variant % 3 == 2 && world_rank % 2 == 0) ? MEMORY : HOST;
}

static buffer_t operands(memory_t memory, size_t count)
{
    buffer_t buffer = buffer_create(memory, count * sizeof(float), 0);
    for (size_t i = 0; i < count; i++) {
        ((float *)buffer.expected)[i] = operand(world_rank, i);
    }
    buffer_upload(&buffer);
    return buffer;
}

/* Prints a hash, which a script compares between ranks and between jobs. */
static void any_order(void)
{
    uint64_t hash = 0;
    for (int i = 0; i < COUNT_OF(counts); i++) {
        buffer_t buffer = operands(memory_for(i), (size_t)counts[i]);
        MPI_Allreduce(MPI_IN_PLACE, buffer.data, counts[i], MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
        buffer_accept(&buffer, 0);
        for (size_t byte = 0; byte < buffer.bytes; byte++) {
            hash = hash * 1000003 + ((unsigned char *)buffer.expected)[byte];
        }
        buffer_check_and_free(&buffer);
    }
    printf("bits %llx\n", (unsigned long long)hash);
}

static void fold(function_t function, int count, memory_t memory)
{
    set_context("%s of %d in %s memory", function_names[function], count, memory_names[memory]);
    const size_t blocks = function == REDUCE_SCATTER_BLOCK ? (size_t)world_size : 1;
    buffer_t input = operands(memory, (size_t)count * blocks);
    buffer_t output = buffer_create(memory, (size_t)count * sizeof(float), 0);
    buffer_upload(&output);
    const int root = count % world_size;
    if (function == ALLREDUCE) {
        MPI_Allreduce(input.data, output.data, count, MPI_FLOAT, MPI_SUM, MPI_COMM_WORLD);
    } else if (function == REDUCE) {
        MPI_Reduce(input.data, output.data, count, MPI_FLOAT, MPI_SUM, root, MPI_COMM_WORLD);
    } else {
        MPI_Reduce_scatter_block(input.data, output.data, count, MPI_FLOAT, MPI_SUM,
                                 MPI_COMM_WORLD);
    }
    const size_t first = blocks > 1 ? (size_t)world_rank * (size_t)count : 0;
    for (int i = 0; i < count && (function != REDUCE || world_rank == root); i++) {
        ((float *)output.expected)[i] = left_fold(first + (size_t)i);
    }
    buffer_check_and_free(&input);
    buffer_check_and_free(&output);
}

static void rank_order(void)
{
    const function_t functions[] = {ALLREDUCE, REDUCE, REDUCE_SCATTER_BLOCK};
    for (int i = 0; i < COUNT_OF(counts) * COUNT_OF(functions); i++) {
        for (int variant = 0; variant < 3; variant++) {
            fold(functions[i / COUNT_OF(counts)], counts[i % COUNT_OF(counts)],
                 memory_for(variant));
        }
    }
}

/* In fp16, 2048 + 1 is 2048 again. Summed any other way, two or more ones would count. */
static void halves_round_each_time(void)
{
    const uint16_t large = 0x6800;
    const uint16_t one = 0x3c00;
    MPI_Op op;
    MPI_Op_create(gpuring_fp16_sum, true, &op);
    for (int i = 0; i < COUNT_OF(counts); i++) {
        buffer_t buffer = buffer_create(memory_for(i), (size_t)counts[i] * sizeof one, 0);
        uint16_t *values = buffer.expected;
        for (int j = 0; j < counts[i]; j++) {
            values[j] = world_rank == 0 ? large : one;
        }
        buffer_upload(&buffer);
        MPI_Allreduce(MPI_IN_PLACE, buffer.data, counts[i], MPI_UINT16_T, op, MPI_COMM_WORLD);
        for (int j = 0; j < counts[i]; j++) {
            values[j] = large;
        }
        buffer_check_and_free(&buffer);
    }
    MPI_Op_free(&op);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {{"any_order", any_order},
                            {"rank_order", rank_order},
                            {"halves_round_each_time", halves_round_each_time}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
