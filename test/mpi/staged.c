/* Reductions that need copies of their operands, or another operator. */
#include "harness.h"

typedef struct {
    int cell[2][2];
} matrix_t;

static matrix_t product(matrix_t a, matrix_t b)
{
    matrix_t c;
    for (int i = 0; i < 4; i++) {
        c.cell[i / 2][i % 2] =
            a.cell[i / 2][0] * b.cell[0][i % 2] + a.cell[i / 2][1] * b.cell[1][i % 2];
    }
    return c;
}

/* Device memory would fault here. */
static void multiply(void *left, void *right, int *count, MPI_Datatype *type)
{
    (void)type;
    for (int i = 0; i < *count; i++) {
        ((matrix_t *)right)[i] = product(((matrix_t *)left)[i], ((matrix_t *)right)[i]);
    }
}

static matrix_t matrix_at(int rank, int index)
{
    return (matrix_t){{{1 + rank, index % 5}, {rank % 2, 2 + index % 3}}};
}

static void user_operator(void)
{
    MPI_Op op;
    MPI_Datatype type;
    MPI_Op_create(multiply, false, &op);
    MPI_Type_contiguous(4, MPI_INT, &type);
    MPI_Type_commit(&type);
    for (int trial = 0; trial < 6; trial++) {
        const int block = trial % 2 == 0 ? 1 : 3001;
        const int count = block * world_size;
        const int first = trial / 2 == 2 ? block * world_rank : 0;
        const int kept = (int[]){count, world_rank == 1 ? count : 0, block}[trial / 2];
        set_context("user operator, trial %d", trial);
        buffer_t input = buffer_create(DEVICE, (size_t)count * sizeof(matrix_t), 0);
        buffer_t output = buffer_create(DEVICE, (size_t)count * sizeof(matrix_t), 0);
        for (int i = 0; i < count; i++) {
            ((matrix_t *)input.expected)[i] = matrix_at(world_rank, i);
        }
        buffer_upload(&input);
        buffer_upload(&output);
        if (trial / 2 == 0) {
            MPI_Allreduce(input.data, output.data, count, type, op, MPI_COMM_WORLD);
        } else if (trial / 2 == 1) {
            MPI_Reduce(input.data, output.data, count, type, op, 1, MPI_COMM_WORLD);
        } else {
            MPI_Reduce_scatter_block(input.data, output.data, block, type, op, MPI_COMM_WORLD);
        }
        for (int i = 0; i < kept; i++) {
            matrix_t *result = (matrix_t *)output.expected + i;
            *result = matrix_at(0, first + i);
            for (int rank = 1; rank < world_size; rank++) {
                *result = product(*result, matrix_at(rank, first + i));
            }
        }
        buffer_check_and_free(&input);
        buffer_check_and_free(&output);
    }
    MPI_Type_free(&type);
    MPI_Op_free(&op);
}

/* Fortran and packed structures put doubles on 4-byte boundaries, where a kernel would fault. */
static void misaligned_elements(void)
{
    enum {
        COUNT = 1001
    };
    buffer_t buffer = buffer_create(DEVICE, COUNT * sizeof(double), 4);
    for (int pass = 0; pass < 2; pass++) {
        for (int i = 0; i < COUNT; i++) {
            const double value = pass == 0 ? i : i * world_size;
            memcpy((char *)buffer.expected + i * sizeof value, &value, sizeof value);
        }
        if (pass == 0) {
            buffer_upload(&buffer);
            MPI_Allreduce(MPI_IN_PLACE, buffer.data, COUNT, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
        }
    }
    buffer_check_and_free(&buffer);
}

/* A short scan has no schedule, so Open MPI would do this arithmetic, and would saturate the sums.
 */
static void miscomputed_types_are_corrected(void)
{
    enum {
        COUNT = 251
    };
    for (memory_t memory = HOST; memory <= DEVICE; memory++) {
        buffer_t buffer = buffer_create(memory, COUNT, 0);
        memset(buffer.expected, 200, COUNT);
        buffer_upload(&buffer);
        MPI_Scan(MPI_IN_PLACE, buffer.data, COUNT, MPI_UNSIGNED_CHAR, MPI_SUM, MPI_COMM_WORLD);
        memset(buffer.expected, 200 * (world_rank + 1) % 256, COUNT);
        buffer_check_and_free(&buffer);
    }
    unsigned long least = 1;
    MPI_Reduce_local(&(unsigned long){-1UL}, &least, 1, MPI_UNSIGNED_LONG, MPI_MIN);
    EXPECT(least == 1, "the minimum is %lu", least);
}

/* Both staging buffers come from the pool, 256 bytes apart, which the lower bound takes back. */
static void staging_buffers_coincide(void)
{
    const int one = 1;
    const MPI_Aint lower_bound = 256;
    MPI_Datatype shifted;
    MPI_Type_create_hindexed(1, &one, &lower_bound, MPI_INT, &shifted);
    MPI_Type_commit(&shifted);
    buffer_t input = buffer_create(DEVICE, sizeof(int), 0);
    buffer_t output = buffer_create(DEVICE, sizeof(int), 0);
    *(int *)input.expected = 7;
    buffer_upload(&input);
    buffer_upload(&output);
    MPI_Request request;
    MPI_Igatherv(input.data, 1, MPI_INT, output.data - lower_bound, &one, &(int){0}, shifted, 0,
                 MPI_COMM_SELF, &request);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    *(int *)output.expected = 7;
    buffer_check_and_free(&input);
    buffer_check_and_free(&output);
    MPI_Type_free(&shifted);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {
        {"user_operator", user_operator},
        {"misaligned_elements", misaligned_elements},
        {"miscomputed_types_are_corrected", miscomputed_types_are_corrected},
        {"staging_buffers_coincide", staging_buffers_coincide},
    };
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
