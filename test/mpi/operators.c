/* Every predefined operator on every integer and floating type, with their edge cases. */
#include "../oracle.h"
#include "harness.h"

#define INTEGER(type, C)                              \
    {                                                 \
        type, #type, (C)-1 > 0 ? 'u' : 'i', sizeof(C) \
    }

typedef struct {
    MPI_Datatype type;
    const char *name;
    char kind;
    size_t size;
} type_t;

static void reduce(type_t type, MPI_Op op, const char *operation, int count, memory_t memory)
{
    set_context("%s of %d %s in memory %d", operation, count, type.name, memory);
    const arithmetic_t reduction = {NULL, operation, type.kind, type.size};
    const size_t bytes = (size_t)count * type.size;
    buffer_t input = buffer_create(memory, bytes, (size_t)world_rank * type.size);
    buffer_t output = buffer_create(memory, bytes, 0);
    buffer_upload(&output);

    /* All ranks draw the same sequence. With two, the order of the fold cannot matter. */
    for (size_t offset = 0; offset < bytes; offset += type.size) {
        const uint64_t operands[] = {oracle_sample(&reduction), oracle_sample(&reduction)};
        const uint64_t result = oracle_combine(&reduction, operands[0], operands[1]);
        memcpy((char *)input.expected + offset, &operands[world_rank], type.size);
        memcpy((char *)output.expected + offset, &result, type.size);
    }
    buffer_upload(&input);
    MPI_Allreduce(input.data, output.data, count, type.type, op, MPI_COMM_WORLD);
    buffer_check_and_free(&input);
    buffer_check_and_free(&output);
}

static void sweep(memory_t memory, int count, bool floats)
{
    EXPECT(world_size == 2, "run this on two ranks");
    const type_t types[] = {
        INTEGER(MPI_SIGNED_CHAR, signed char),
        INTEGER(MPI_UNSIGNED_CHAR, unsigned char),
        INTEGER(MPI_CHAR, signed char),
        INTEGER(MPI_SHORT, short),
        INTEGER(MPI_UNSIGNED_SHORT, unsigned short),
        INTEGER(MPI_INT, int),
        INTEGER(MPI_UNSIGNED, unsigned),
        INTEGER(MPI_LONG, long),
        INTEGER(MPI_UNSIGNED_LONG, unsigned long),
        INTEGER(MPI_LONG_LONG, long long),
        INTEGER(MPI_UNSIGNED_LONG_LONG, unsigned long long),
        INTEGER(MPI_INT8_T, int8_t),
        INTEGER(MPI_UINT8_T, uint8_t),
        INTEGER(MPI_INT16_T, int16_t),
        INTEGER(MPI_UINT16_T, uint16_t),
        INTEGER(MPI_INT32_T, int32_t),
        INTEGER(MPI_UINT32_T, uint32_t),
        INTEGER(MPI_INT64_T, int64_t),
        INTEGER(MPI_UINT64_T, uint64_t),
        INTEGER(MPI_AINT, MPI_Aint),
        INTEGER(MPI_OFFSET, MPI_Offset),
        INTEGER(MPI_COUNT, MPI_Count),
        {MPI_FLOAT, "MPI_FLOAT", 'f', sizeof(float)},
        {MPI_DOUBLE, "MPI_DOUBLE", 'f', sizeof(double)},
    };
    const MPI_Op ops[] = {MPI_SUM, MPI_PROD, MPI_MIN,  MPI_MAX, MPI_LAND,
                          MPI_LOR, MPI_LXOR, MPI_BAND, MPI_BOR, MPI_BXOR};
    const char *const names[] = {"sum", "prod", "min",  "max", "land",
                                 "lor", "lxor", "band", "bor", "bxor"};
    for (int t = 0; t < COUNT_OF(types); t++) {
        const int op_count = types[t].kind != 'f' ? COUNT_OF(ops) : floats ? 4 : 0;
        for (int o = 0; o < op_count; o++) {
            reduce(types[t], ops[o], names[o], count, memory);
        }
    }
}

/* Short calls go to Open MPI, whose NaNs are its own affair; its wrong integers are not. */
static void host(void)
{
    sweep(HOST, 1031, true);
    sweep(HOST, 32, false);
}

static void device(void)
{
    sweep(DEVICE, 1031, true);
    sweep(DEVICE, 32, false);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {{"host", host}, {"device", device}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
