/* Every predefined operator on every type name that it takes, with their edge cases. */
#include "../oracle.h"
#include "float_mode.h"
#include "harness.h"

#include <limits.h>
#include <mpi-ext.h>

enum {
    LONG_COUNT = 1031,
    SMALL_BYTES = 256 /* the most that Open MPI is given by default */
};

/* The groups of operators that MPI defines on a type. */
enum {
    ARITHMETIC = 1,
    ORDER = 2,
    LOGIC = 4,
    BITS = 8,
    LOCATION = 16,
    REAL = ARITHMETIC | ORDER,
    FORTRAN_INTEGER = REAL | BITS,
    C_INTEGER = FORTRAN_INTEGER | LOGIC,
};

typedef struct {
    MPI_Datatype type;
    const char *element; /* as the oracle names it */
    int operators;
} type_t;

typedef struct {
    MPI_Op op;
    const char *name;
    int group;
} operator_t;

static void reduce(type_t type, operator_t reducer, bool small, memory_t memory)
{
    const oracle_t oracle = oracle_for(reducer.name, type.element);
    const int count = small ? SMALL_BYTES / (int)oracle.size : LONG_COUNT;
    char name[MPI_MAX_OBJECT_NAME];
    MPI_Type_get_name(type.type, name, &(int){0});
    set_context("%s of %d %s in memory %d", reducer.name, count, name, memory);

    const size_t bytes = (size_t)count * oracle.size;
    buffer_t input = buffer_create(memory, bytes, (size_t)world_rank * oracle.alignment);
    buffer_t output = buffer_create(memory, bytes, 0);
    memset(input.expected, 0x3c, bytes); /* padding that must not reach the output */
    buffer_upload(&output);

    /* All ranks draw the same sequence. With two, the order of the fold cannot matter. */
    for (size_t offset = 0; offset < bytes; offset += oracle.size) {
        uint64_t other[2];
        void *operands[] = {other, other};
        operands[world_rank] = (char *)input.expected + offset;
        oracle_fill(&oracle, operands[0]);
        oracle_fill(&oracle, operands[1]);
        oracle_fold(&oracle, (char *)output.expected + offset, (const void *const *)operands, 2);
    }
    buffer_upload(&input);
    if (world_rank == 1) {
        float_mode_set(FLUSH_TO_ZERO | ROUND_UP | TRAP);
    }
    MPI_Allreduce(input.data, output.data, count, type.type, reducer.op, MPI_COMM_WORLD);
    float_mode_check_and_reset();
    buffer_check_and_free(&input);
    buffer_check_and_free(&output);
}

static void sweep(const type_t *types, int count, memory_t memory)
{
    EXPECT(world_size == 2, "run this on two ranks");
    const operator_t operators[] = {
        {MPI_SUM, "sum", ARITHMETIC},     {MPI_PROD, "prod", ARITHMETIC},
        {MPI_MIN, "min", ORDER},          {MPI_MAX, "max", ORDER},
        {MPI_LAND, "land", LOGIC},        {MPI_LOR, "lor", LOGIC},
        {MPI_LXOR, "lxor", LOGIC},        {MPI_BAND, "band", BITS},
        {MPI_BOR, "bor", BITS},           {MPI_BXOR, "bxor", BITS},
        {MPI_MINLOC, "minloc", LOCATION}, {MPI_MAXLOC, "maxloc", LOCATION},
    };
    for (int t = 0; t < count; t++) {
        for (int o = 0; o < COUNT_OF(operators); o++) {
            if ((types[t].operators & operators[o].group) == 0) {
                continue;
            }
            reduce(types[t], operators[o], false, memory);
            reduce(types[t], operators[o], true, memory);
        }
    }
}

static void c_types(memory_t memory)
{
    const type_t types[] = {
        {MPI_SIGNED_CHAR, "i8", C_INTEGER},
        {MPI_UNSIGNED_CHAR, "u8", C_INTEGER},
        {MPI_CHAR, "i8", C_INTEGER},
        {MPI_SHORT, "i16", C_INTEGER},
        {MPI_UNSIGNED_SHORT, "u16", C_INTEGER},
        {MPI_INT, "i32", C_INTEGER},
        {MPI_UNSIGNED, "u32", C_INTEGER},
        {MPI_LONG, "i64", C_INTEGER},
        {MPI_UNSIGNED_LONG, "u64", C_INTEGER},
        {MPI_LONG_LONG, "i64", C_INTEGER},
        {MPI_UNSIGNED_LONG_LONG, "u64", C_INTEGER},
        {MPI_INT8_T, "i8", C_INTEGER},
        {MPI_UINT8_T, "u8", C_INTEGER},
        {MPI_INT16_T, "i16", C_INTEGER},
        {MPI_UINT16_T, "u16", C_INTEGER},
        {MPI_INT32_T, "i32", C_INTEGER},
        {MPI_UINT32_T, "u32", C_INTEGER},
        {MPI_INT64_T, "i64", C_INTEGER},
        {MPI_UINT64_T, "u64", C_INTEGER},
        {MPI_AINT, "i64", C_INTEGER},
        {MPI_OFFSET, "i64", C_INTEGER},
        {MPI_COUNT, "i64", C_INTEGER},
        {MPI_BYTE, "u8", BITS},
        {MPI_C_BOOL, "l8", LOGIC},
        {MPI_CXX_BOOL, "l8", LOGIC},
#ifdef MPIX_C_FLOAT16
        {MPIX_C_FLOAT16, "fp16", REAL},
#endif
        {MPI_FLOAT, "f32", REAL},
        {MPI_DOUBLE, "f64", REAL},
        {MPI_C_COMPLEX, "complex_f32", ARITHMETIC},
        {MPI_C_FLOAT_COMPLEX, "complex_f32", ARITHMETIC},
        {MPI_C_DOUBLE_COMPLEX, "complex_f64", ARITHMETIC},
        {MPI_CXX_FLOAT_COMPLEX, "complex_f32", ARITHMETIC},
        {MPI_CXX_DOUBLE_COMPLEX, "complex_f64", ARITHMETIC},
        {MPI_2INT, "i32_i32", LOCATION},
        {MPI_FLOAT_INT, "f32_i32", LOCATION},
    };
    sweep(types, COUNT_OF(types), memory);
}

#ifdef MPI_INTEGER1

static MPI_Datatype f90_integer(int range)
{
    MPI_Datatype type;
    MPI_Type_create_f90_integer(range, &type);
    return type;
}

/* Calls one of the functions that find a type from two integers. */
static MPI_Datatype found_by(int (*find)(int, int, MPI_Datatype *), int first, int second)
{
    MPI_Datatype type;
    find(first, second, &type);
    return type;
}

/* With gfortran's sizes and its .TRUE., which is 1. */
static void fortran_types(memory_t memory)
{
    const type_t types[] = {
        {MPI_INTEGER, "i32", FORTRAN_INTEGER},
        {MPI_INTEGER1, "i8", FORTRAN_INTEGER},
        {MPI_INTEGER2, "i16", FORTRAN_INTEGER},
        {MPI_INTEGER4, "i32", FORTRAN_INTEGER},
        {MPI_INTEGER8, "i64", FORTRAN_INTEGER},
        {MPI_LOGICAL, "l32", LOGIC},
        {MPI_LOGICAL1, "l8", LOGIC},
        {MPI_LOGICAL2, "l16", LOGIC},
        {MPI_LOGICAL4, "l32", LOGIC},
        {MPI_LOGICAL8, "l64", LOGIC},
        {MPI_REAL, "f32", REAL},
#if defined(MPI_REAL2) && OMPI_HAVE_FORTRAN_REAL2
        {MPI_REAL2, "fp16", REAL},
#endif
        {MPI_REAL4, "f32", REAL},
        {MPI_REAL8, "f64", REAL},
        {MPI_DOUBLE_PRECISION, "f64", REAL},
        {MPI_COMPLEX, "complex_f32", ARITHMETIC},
        {MPI_COMPLEX8, "complex_f32", ARITHMETIC},
        {MPI_COMPLEX16, "complex_f64", ARITHMETIC},
        {MPI_DOUBLE_COMPLEX, "complex_f64", ARITHMETIC},
        {MPI_2INTEGER, "i32_i32", LOCATION},
        {MPI_2REAL, "f32_f32", LOCATION},
        {MPI_2DOUBLE_PRECISION, "f64_f64", LOCATION},
        {f90_integer(2), "i8", FORTRAN_INTEGER},
        {f90_integer(4), "i16", FORTRAN_INTEGER},
        {f90_integer(9), "i32", FORTRAN_INTEGER},
        {f90_integer(18), "i64", FORTRAN_INTEGER},
        {found_by(MPI_Type_create_f90_real, 6, 37), "f32", REAL},
        {found_by(MPI_Type_create_f90_real, 15, 307), "f64", REAL},
        {found_by(MPI_Type_create_f90_complex, 6, 37), "complex_f32", ARITHMETIC},
        {found_by(MPI_Type_create_f90_complex, 15, 307), "complex_f64", ARITHMETIC},
        {found_by(MPI_Type_match_size, MPI_TYPECLASS_INTEGER, 1), "i8", FORTRAN_INTEGER},
        {found_by(MPI_Type_match_size, MPI_TYPECLASS_INTEGER, 8), "i64", FORTRAN_INTEGER},
        {found_by(MPI_Type_match_size, MPI_TYPECLASS_REAL, 8), "f64", REAL},
        {found_by(MPI_Type_match_size, MPI_TYPECLASS_COMPLEX, 16), "complex_f64", ARITHMETIC},
    };
    sweep(types, COUNT_OF(types), memory);
}

#else
#define fortran_types(memory) /* this Open MPI was built without Fortran */
#endif

static void padded_pairs(memory_t memory)
{
    const type_t types[] = {
        {MPI_SHORT_INT, "i16_i32", LOCATION},
        {MPI_LONG_INT, "i64_i32", LOCATION},
        {MPI_DOUBLE_INT, "f64_i32", LOCATION},
    };
    sweep(types, COUNT_OF(types), memory);
}

static void host(void)
{
    c_types(HOST);
    fortran_types(HOST);
}

static void device(void)
{
    c_types(DEVICE);
    fortran_types(DEVICE);
}

static void padded_on_host(void)
{
    padded_pairs(HOST);
}

static void padded_on_device(void)
{
    padded_pairs(DEVICE);
}

/* Reduces `count` copies of `own` on the device. Padding, if any, must follow the data. */
static void expect_in_every_slot(MPI_Op op, MPI_Datatype type, int count, const void *own,
                                 const void *result)
{
    int used;
    MPI_Aint extent;
    MPI_Type_size(type, &used);
    MPI_Type_get_extent(type, &(MPI_Aint){0}, &extent);
    set_context("%d elements of %d bytes", count, used);
    buffer_t input = buffer_create(DEVICE, (size_t)(count * extent), 0);
    buffer_t output = buffer_create(DEVICE, input.bytes, 0);
    memset(input.expected, 0, input.bytes);
    buffer_upload(&output);
    for (int i = 0; i < count; i++) {
        memcpy((char *)input.expected + i * extent, own, (size_t)used);
        memcpy((char *)output.expected + i * extent, result, (size_t)used);
    }
    buffer_upload(&input);
    MPI_Allreduce(input.data, output.data, count, type, op, MPI_COMM_WORLD);
    buffer_check_and_free(&input);
    buffer_check_and_free(&output);
}

static const int short_and_long[] = {1, 259};

static void maxloc_tie(void)
{
    typedef struct {
        double value;
        int index;
    } pair_t;
    const double values[] = {1, 7, 7, 2, 0};
    EXPECT(world_size == COUNT_OF(values), "run this on five ranks");
    for (int i = 0; i < COUNT_OF(short_and_long); i++) {
        expect_in_every_slot(MPI_MAXLOC, MPI_DOUBLE_INT, short_and_long[i],
                             &(pair_t){values[world_rank], world_rank}, &(pair_t){7, 1});
    }
}

static void unsigned_extremes(void)
{
    EXPECT(world_size == 2, "run this on two ranks");
    for (int i = 0; i < COUNT_OF(short_and_long); i++) {
        expect_in_every_slot(MPI_MIN, MPI_UNSIGNED_LONG, short_and_long[i],
                             &(unsigned long){world_rank == 0 ? 1 : ULONG_MAX},
                             &(unsigned long){1});
        expect_in_every_slot(MPI_SUM, MPI_UNSIGNED_CHAR, short_and_long[i], &(unsigned char){200},
                             &(unsigned char){144});
    }
}

int main(int argc, char **argv)
{
    const test_t tests[] = {
        {"host", host},
        {"device", device},
        {"padded_on_host", padded_on_host},
        {"padded_on_device", padded_on_device},
        {"maxloc_tie", maxloc_tie},
        {"unsigned_extremes", unsigned_extremes},
    };
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
