/* libgpuring's operators, with or without the component. */
#include "../../lib/gpuring.h"
#include "../mpi/trial.h"
#include "../oracle.h"

#include <dlfcn.h>

enum {
    VALUES = 1 << 16,
    COUNT = 1026
};

#ifdef LOAD_LIBRARY
static MPI_User_function *load(const char *name)
{
    void *library = dlopen("libgpuring.so.0", RTLD_NOW | RTLD_LOCAL);
    void *function = library != NULL ? dlsym(library, name) : NULL;
    EXPECT(function != NULL, "%s", dlerror());
    return function;
}
#define FUNCTION(name) load(#name)
#else
#define FUNCTION(name) (name)
#endif

/* A call on two ranks, whose operands are 16-bit patterns. */
typedef struct {
    MPI_User_function *function;
    const char *operation, *format;
    uint16_t (*operand)(int rank, size_t index);
    memory_t memory;
    bool ordered; /* the operator is created as not commutative */
    MPI_Datatype type;
    size_t numbers;
} call_t;

static void check(call_t call)
{
    EXPECT(world_size == 2, "run this on two ranks");
    set_context("%s of %zu %s in memory %d", call.operation, call.numbers, call.format,
                call.memory);
    const oracle_t oracle = oracle_for(call.operation, call.format);
    buffer_t buffer = buffer_create(call.memory, call.numbers * sizeof(uint16_t), 0);
    uint16_t *numbers = buffer.expected;
    for (size_t i = 0; i < call.numbers; i++) {
        numbers[i] = call.operand(world_rank, i);
    }
    buffer_upload(&buffer);

    int size;
    MPI_Aint first_byte;
    MPI_Op op;
    MPI_Type_size(call.type, &size);
    MPI_Type_get_true_extent(call.type, &first_byte, &(MPI_Aint){0});
    MPI_Op_create(call.function, !call.ordered, &op);
    MPI_Allreduce(MPI_IN_PLACE, buffer.data - first_byte, (int)buffer.bytes / size, call.type, op,
                  MPI_COMM_WORLD);
    MPI_Op_free(&op);

    for (size_t i = 0; i < call.numbers; i++) {
        numbers[i] =
            (uint16_t)oracle_combine(&oracle.first, call.operand(0, i), call.operand(1, i));
    }
    buffer_check_and_free(&buffer);
}

/* Adding -0 changes no number, so every one must come back from fp32 as it was. */
static uint16_t with_minus_zero(int rank, size_t index)
{
    return rank == 0 ? (uint16_t)index : 0x8000;
}

/* The sum of neighbours lies halfway between two numbers, unless both are subnormal. */
static uint16_t with_neighbour(int rank, size_t index)
{
    return (uint16_t)(index + (size_t)rank);
}

static uint16_t with_any(int rank, size_t index)
{
    return (uint16_t)(rank == 0 ? index : (size_t)value_at(rank, index));
}

static void check_values(memory_t memory)
{
    MPI_User_function *fp16_sum = FUNCTION(gpuring_fp16_sum);
    MPI_User_function *bf16_sum = FUNCTION(gpuring_bf16_sum);
    const struct {
        MPI_User_function *function;
        const char *operation, *format;
        uint16_t (*operand)(int rank, size_t index);
    } rows[] = {
        {fp16_sum, "sum", "fp16", with_minus_zero},
        {fp16_sum, "sum", "fp16", with_neighbour},
        {fp16_sum, "sum", "fp16", with_any},
        {FUNCTION(gpuring_fp16_min), "min", "fp16", with_any},
        {FUNCTION(gpuring_fp16_max), "max", "fp16", with_any},
        {bf16_sum, "sum", "bf16", with_minus_zero},
        {bf16_sum, "sum", "bf16", with_neighbour},
        {bf16_sum, "sum", "bf16", with_any},
        {FUNCTION(gpuring_bf16_min), "min", "bf16", with_any},
        {FUNCTION(gpuring_bf16_max), "max", "bf16", with_any},
    };
    for (int i = 0; i < COUNT_OF(rows); i++) {
        check((call_t){rows[i].function, rows[i].operation, rows[i].format, rows[i].operand, memory,
                       .type = MPI_UINT16_T, .numbers = VALUES});
    }
}

static call_t plain_sum(memory_t memory, MPI_Datatype type)
{
    return (call_t){FUNCTION(gpuring_bf16_sum),
                    "sum",
                    "bf16",
                    with_neighbour,
                    memory,
                    .type = type,
                    .numbers = COUNT};
}

static void check_derived(memory_t memory, MPI_Datatype type)
{
    MPI_Type_commit(&type);
    check(plain_sum(memory, type));
    MPI_Type_free(&type);
}

static void check_datatypes(memory_t memory)
{
    check(plain_sum(memory, MPI_SHORT));
    check(plain_sum(memory, MPI_UINT32_T));
    MPI_Datatype type;
    MPI_Type_contiguous(2, MPI_BYTE, &type);
    check_derived(memory, type);
    MPI_Type_contiguous(3, MPI_UINT16_T, &type);
    check_derived(memory, type);
    MPI_Type_create_hindexed_block(1, 1, (MPI_Aint[]){6}, MPI_UINT16_T, &type);
    check_derived(memory, type);
}

static void host(void)
{
    check_values(HOST);
    check_datatypes(HOST);
}

static void device(void)
{
    check_values(DEVICE);
    check_datatypes(DEVICE);
}

static void plain(void)
{
    check(plain_sum(HOST, MPI_UINT16_T));
}

static void ordered(void)
{
    call_t call = plain_sum(HOST, MPI_UINT16_T);
    call.ordered = true;
    check(call);
}

static void wrapper(void *in, void *in_out, int *length, MPI_Datatype *type)
{
    FUNCTION(gpuring_bf16_sum)(in, in_out, length, type);
}

static void wrapped(void)
{
    call_t call = plain_sum(HOST, MPI_UINT16_T);
    call.function = wrapper;
    check(call);
}

static void odd_size(void)
{
    check(plain_sum(HOST, MPI_BYTE));
}

static void gaps(void)
{
    static uint16_t numbers[2 * COUNT];
    MPI_Datatype type;
    MPI_Op op;
    MPI_Type_create_resized(MPI_UINT16_T, 0, 2 * sizeof(uint16_t), &type);
    MPI_Type_commit(&type);
    MPI_Op_create(FUNCTION(gpuring_fp16_sum), true, &op);
    MPI_Allreduce(MPI_IN_PLACE, numbers, COUNT, type, op, MPI_COMM_WORLD);
}

static int sum_as_halves(MPI_Datatype type, int count, MPI_Comm comm)
{
    static float numbers[2 * COUNT];
    MPI_Op op;
    MPI_Op_create(FUNCTION(gpuring_fp16_sum), true, &op);
    const int status = MPI_Allreduce(MPI_IN_PLACE, numbers, count, type, op, comm);
    MPI_Op_free(&op);
    return status;
}

/* Two levels deep. */
static MPI_Datatype pair_of_floats(void)
{
    MPI_Datatype pair;
    MPI_Datatype copy;
    MPI_Type_contiguous(2, MPI_FLOAT, &pair);
    MPI_Type_dup(pair, &copy);
    MPI_Type_free(&pair);
    MPI_Type_commit(&copy);
    return copy;
}

static void floats(void)
{
    sum_as_halves(MPI_FLOAT, COUNT, MPI_COMM_WORLD);
}

static void derived_floats(void)
{
    sum_as_halves(pair_of_floats(), COUNT, MPI_COMM_WORLD);
}

static void floats_are_an_error(void)
{
    MPI_Comm comm = forgiving_comm();
    MPI_Datatype pair = pair_of_floats();
    expect_error(sum_as_halves(MPI_FLOAT, 1, comm), "half precision, but MPI_FLOAT has wider");
    expect_error(sum_as_halves(MPI_DOUBLE, COUNT, comm),
                 "half precision, but MPI_DOUBLE has wider");
    expect_error(sum_as_halves(pair, COUNT, comm), "has wider floating-point numbers");
    EXPECT(sum_as_halves(MPI_UINT32_T, COUNT, comm) == MPI_SUCCESS, "the next call has failed");
    MPI_Type_free(&pair);
    MPI_Comm_free(&comm);
}

static void expect_sum(MPI_User_function *function, memory_t memory, const uint16_t *operands,
                       uint16_t sum)
{
    buffer_t buffer = buffer_create(memory, COUNT * sizeof(uint16_t), 0);
    uint16_t *numbers = buffer.expected;
    for (int i = 0; i < COUNT; i++) {
        numbers[i] = operands[(world_rank + i) % world_size];
    }
    buffer_upload(&buffer);
    MPI_Op op;
    MPI_Op_create(function, true, &op);
    MPI_Allreduce(MPI_IN_PLACE, buffer.data, COUNT, MPI_UINT16_T, op, MPI_COMM_WORLD);
    MPI_Op_free(&op);
    for (int i = 0; i < COUNT; i++) {
        numbers[i] = sum;
    }
    buffer_check_and_free(&buffer);
}

/* The operands rotate, so any order of additions that each round would fail in some slot. */
static void accumulate(memory_t memory)
{
    EXPECT(world_size == 4, "run this on four ranks");
    /* 4096 + 2 + 1 + 1 = 4100, and 512 + 2 + 1 + 1 = 516. */
    expect_sum(FUNCTION(gpuring_fp16_sum), memory, (uint16_t[]){0x6c00, 0x4000, 0x3c00, 0x3c00},
               0x6c01);
    expect_sum(FUNCTION(gpuring_bf16_sum), memory, (uint16_t[]){0x4400, 0x4000, 0x3f80, 0x3f80},
               0x4401);
    /* 65504 + 65504 - 65504 - 65504 = 0, through a sum that fp16 cannot hold. */
    expect_sum(FUNCTION(gpuring_fp16_sum), memory, (uint16_t[]){0x7bff, 0x7bff, 0xfbff, 0xfbff}, 0);
}

static void accumulates_on_host(void)
{
    accumulate(HOST);
}

static void accumulates_on_device(void)
{
    accumulate(DEVICE);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {
        {"host", host},
        {"device", device},
        {"plain", plain},
        {"ordered", ordered},
        {"wrapped", wrapped},
        {"odd_size", odd_size},
        {"gaps", gaps},
        {"floats", floats},
        {"derived_floats", derived_floats},
        {"floats_are_an_error", floats_are_an_error},
        {"accumulates_on_host", accumulates_on_host},
        {"accumulates_on_device", accumulates_on_device},
    };
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
