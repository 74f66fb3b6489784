#include "call/reductions.h"

#include <assert.h>
#include <dlfcn.h>
#include <link.h>
#include <mpi-ext.h>
#include <stdatomic.h>

#include "support/array.h"
#include "support/error.h"

/* With its extent, this identifies an element. */
typedef enum {
    UNSIGNED,
    SIGNED,
    FLOATING,
    COMPLEX,
    SHORT_AND_INT,
    LONG_AND_INT,
    FLOATING_AND_INT,
    TWO_SIGNED,
    TWO_FLOATING,
    BRAIN_FLOATING,
    OTHER
} number_t;

enum {
    OMPI_sum = OMPI_OP_SUM,
    OMPI_prod = OMPI_OP_PROD,
    OMPI_min = OMPI_OP_MIN,
    OMPI_max = OMPI_OP_MAX,
    OMPI_land = OMPI_OP_LAND,
    OMPI_lor = OMPI_OP_LOR,
    OMPI_lxor = OMPI_OP_LXOR,
    OMPI_band = OMPI_OP_BAND,
    OMPI_bor = OMPI_OP_BOR,
    OMPI_bxor = OMPI_OP_BXOR,
    OMPI_minloc = OMPI_OP_MINLOC,
    OMPI_maxloc = OMPI_OP_MAXLOC,
    OMPI_avg = UINT8_MAX, /* which it does not have */
};

/* clang-format off */
#define NUMBER_KIND(T) _Generic((T){0}, \
    u8: UNSIGNED, u16: UNSIGNED, u32: UNSIGNED, u64: UNSIGNED, \
    i8: SIGNED, i16: SIGNED, i32: SIGNED, i64: SIGNED, \
    fp16: FLOATING, f32: FLOATING, f64: FLOATING, bf16: BRAIN_FLOATING, \
    complex_f32: COMPLEX, complex_f64: COMPLEX, \
    i16_i32: SHORT_AND_INT, i64_i32: LONG_AND_INT, i32_i32: TWO_SIGNED, \
    f32_i32: FLOATING_AND_INT, f64_i32: FLOATING_AND_INT, \
    f32_f32: TWO_FLOATING, f64_f64: TWO_FLOATING)
/* clang-format on */
#define DESCRIBE_KERNEL(name, T) {OMPI_##name, NUMBER_KIND(T), sizeof(T), _Alignof(T)},

static const struct {
    uint8_t op, number, extent, alignment;
} kernels[REDUCTION_COUNT] = {FOR_EACH_REDUCTION(DESCRIBE_KERNEL)};

/*
 * Signed types that Open MPI files under the unsigned ones. The second is the narrowest that
 * MPI_Type_create_f90_integer makes: a copy of MPI_BYTE that remembers its arguments.
 */
static bool is_filed_as_unsigned(const ompi_datatype_t *type)
{
    return type == MPI_OFFSET || (type->id == MPI_BYTE->id && type->args != NULL);
}

static number_t number_kind(const ompi_datatype_t *type)
{
#ifdef MPIX_C_FLOAT16
    if (type->id == MPIX_C_FLOAT16->id) {
        return FLOATING;
    }
#endif
    /* Fortran's sized types, such as MPI_INTEGER2, have the id of the type that they equal. */
    switch (operand_type_of(type)) {
    case OMPI_OP_BASE_TYPE_UINT8_T:
    case OMPI_OP_BASE_TYPE_UINT16_T:
    case OMPI_OP_BASE_TYPE_UINT32_T:
    case OMPI_OP_BASE_TYPE_UINT64_T:
    case OMPI_OP_BASE_TYPE_UNSIGNED_LONG:
    case OMPI_OP_BASE_TYPE_BYTE:
    case OMPI_OP_BASE_TYPE_BOOL:
    case OMPI_OP_BASE_TYPE_LOGICAL:
        return is_filed_as_unsigned(type) ? SIGNED : UNSIGNED;
    case OMPI_OP_BASE_TYPE_INT8_T:
    case OMPI_OP_BASE_TYPE_INT16_T:
    case OMPI_OP_BASE_TYPE_INT32_T:
    case OMPI_OP_BASE_TYPE_INT64_T:
    case OMPI_OP_BASE_TYPE_LONG:
    case OMPI_OP_BASE_TYPE_INTEGER:
        return SIGNED;
    case OMPI_OP_BASE_TYPE_FLOAT:
    case OMPI_OP_BASE_TYPE_DOUBLE:
    case OMPI_OP_BASE_TYPE_REAL:
    case OMPI_OP_BASE_TYPE_REAL2:
    case OMPI_OP_BASE_TYPE_DOUBLE_PRECISION:
        return FLOATING;
    case OMPI_OP_BASE_TYPE_C_FLOAT_COMPLEX:
    case OMPI_OP_BASE_TYPE_C_DOUBLE_COMPLEX:
        return COMPLEX;
    case OMPI_OP_BASE_TYPE_SHORT_INT:
        return SHORT_AND_INT;
    case OMPI_OP_BASE_TYPE_LONG_INT:
        return LONG_AND_INT;
    case OMPI_OP_BASE_TYPE_FLOAT_INT:
    case OMPI_OP_BASE_TYPE_DOUBLE_INT:
        return FLOATING_AND_INT;
    case OMPI_OP_BASE_TYPE_2INT:
    case OMPI_OP_BASE_TYPE_2INTEGER:
        return TWO_SIGNED;
    case OMPI_OP_BASE_TYPE_2REAL:
    case OMPI_OP_BASE_TYPE_2DOUBLE_PRECISION:
        return TWO_FLOATING;
    default:
        return OTHER;
    }
}

/* Whether this is a Fortran logical, and the Fortran compiler's .TRUE. is not 1. */
static bool has_another_truth(const ompi_datatype_t *type)
{
    const int mask = OMPI_DATATYPE_FLAG_DATA_LANGUAGE | OMPI_DATATYPE_FLAG_DATA_TYPE;
    return OMPI_FORTRAN_VALUE_TRUE != 1 && type != MPI_CHARACTER &&
           (type->super.flags & mask) == OMPI_DATATYPE_FLAG_DATA_FORTRAN;
}

/* On 0 and any one true value, the bitwise operators are the logical ones. */
static int keeping_truth(int op)
{
    if (op == OMPI_land) {
        return OMPI_band;
    }
    if (op == OMPI_lor) {
        return OMPI_bor;
    }
    if (op == OMPI_lxor) {
        return OMPI_bxor;
    }
    return op;
}

static bool compares(int op)
{
    return op == OMPI_min || op == OMPI_max;
}

static reduction_t predefined_reduction(int op, const ompi_datatype_t *type)
{
    op = has_another_truth(type) ? keeping_truth(op) : op;
    number_t number = number_kind(type);
    number = number == SIGNED && !compares(op) ? UNSIGNED : number;
    const ptrdiff_t extent = type->super.ub - type->super.lb;

    /* Programs repeat themselves, so the search begins where the last one like it ended. */
    static atomic_int lasts[256];
    atomic_int *last =
        &lasts[((unsigned)op * 16 + (unsigned)number * 3 + (unsigned)extent) % LENGTH(lasts)];
    const int first = atomic_load_explicit(last, memory_order_relaxed);
    for (int step = 0; step < REDUCTION_COUNT; step++) {
        const int reduction = (first + step) % REDUCTION_COUNT;
        if (kernels[reduction].op == op && kernels[reduction].number == number &&
            kernels[reduction].extent == extent) {
            atomic_store_explicit(last, reduction, memory_order_relaxed);
            return reduction;
        }
    }
    return REDUCTION_NONE;
}

/* Stands for gpuring_avg, whose numbers are the datatype's. */
#define AVERAGE_OF_ITS_TYPE REDUCTION_avg_f64

/*
 * libgpuring's functions are known by their symbols. Their addresses would not do: the library may
 * be in no scope that we can search, and a program that is not PIE passes a stub of its own.
 */
static reduction_t reduction_by_symbol(const void *function)
{
#define LIST_SYMBOL(name, T) {"gpuring_" #T "_" #name, REDUCTION_##name##_##T},
    static const struct {
        const char *name;
        reduction_t reduction;
    } symbols[] = {{"gpuring_avg", AVERAGE_OF_ITS_TYPE},
                   FOR_EACH_LIBRARY_REDUCTION(LIST_SYMBOL) FOR_EACH_HALF_AVERAGE(LIST_SYMBOL)};

    Dl_info found;
    const bool named = dladdr(function, &found) != 0 && found.dli_saddr == function;
    for (int i = 0; named && i < LENGTH(symbols); i++) {
        if (strcmp(found.dli_sname, symbols[i].name) == 0) {
            return symbols[i].reduction;
        }
    }
    return REDUCTION_NONE;
}

static int read_load_count(struct dl_phdr_info *object, size_t size, void *count)
{
    (void)size;
    *(uint64_t *)count = object->dlpi_adds;
    return 1; /* any object tells */
}

/* dladdr scans a symbol table. Its answers hold until another library is loaded. */
static reduction_t library_reduction(const void *function)
{
    static _Thread_local struct {
        const void *function;
        uint64_t loads;
        reduction_t reduction;
    } answers[16];
    static _Thread_local int oldest;

    uint64_t loads = 0;
    dl_iterate_phdr(read_load_count, &loads);
    for (int i = 0; i < LENGTH(answers); i++) {
        if (answers[i].function == function && answers[i].loads == loads) {
            return answers[i].reduction;
        }
    }
    const reduction_t reduction = reduction_by_symbol(function);
    answers[oldest].function = function;
    answers[oldest].loads = loads;
    answers[oldest].reduction = reduction;
    oldest = (oldest + 1) % LENGTH(answers);
    return reduction;
}

/* A complex number's two parts are averaged apart. */
static reduction_t average_of(const ompi_datatype_t *type)
{
    switch (ompi_datatype_is_predefined(type) ? predefined_reduction(OMPI_sum, type)
                                              : REDUCTION_NONE) {
    case REDUCTION_sum_fp16:
        return REDUCTION_avg_fp16;
    case REDUCTION_sum_f32:
    case REDUCTION_sum_complex_f32:
        return REDUCTION_avg_f32;
    case REDUCTION_sum_f64:
    case REDUCTION_sum_complex_f64:
        return REDUCTION_avg_f64;
    default:
        return REDUCTION_NONE;
    }
}

/* REDUCTION_NONE unless the operator was made from one of libgpuring's functions. */
static reduction_t library_reduction_of(const ompi_op_t *op)
{
    if (ompi_op_is_intrinsic((ompi_op_t *)op) || !op_is_in_c(op)) {
        return REDUCTION_NONE;
    }
    return library_reduction((const void *)op->o_func.c_fn);
}

bool operator_is_average(const ompi_op_t *op)
{
    return reduction_is_average(library_reduction_of(op));
}

static bool has_numbers_wider_than_half(const ompi_datatype_t *type)
{
    const uint32_t wider = 1U << OPAL_DATATYPE_FLOAT4 | 1U << OPAL_DATATYPE_FLOAT8 |
                           1U << OPAL_DATATYPE_FLOAT12 | 1U << OPAL_DATATYPE_FLOAT16 |
                           1U << OPAL_DATATYPE_FLOAT_COMPLEX | 1U << OPAL_DATATYPE_DOUBLE_COMPLEX |
                           1U << OPAL_DATATYPE_LONG_DOUBLE_COMPLEX;
    return (type->super.bdt_used & wider) != 0;
}

static bool is_misapplied(reduction_t of_library, const ompi_datatype_t *type)
{
    const bool takes_halves = of_library != REDUCTION_NONE && of_library != AVERAGE_OF_ITS_TYPE;
    return takes_halves && has_numbers_wider_than_half(type);
}

bool operator_check_type(const ompi_op_t *op, const ompi_datatype_t *type)
{
    if (is_misapplied(library_reduction_of(op), type)) {
        return FAIL("the operator is for half precision, but %s has wider floating-point numbers: "
                    "convert them, or use MPI_SUM, MPI_MIN, MPI_MAX or gpuring_avg",
                    type->name[0] != '\0' ? type->name : "the datatype");
    }
    return true;
}

/* Schedules reorder operands, so the operator must commute. libgpuring refuses other types. */
static reduction_t user_reduction(ompi_op_t *op, const ompi_datatype_t *type)
{
    if (!ompi_op_is_commute(op) || type->super.size % sizeof(u16) != 0 ||
        !ompi_datatype_is_contiguous_memory_layout(type, 2)) {
        return REDUCTION_NONE;
    }
    const reduction_t reduction = library_reduction_of(op);
    return reduction == AVERAGE_OF_ITS_TYPE ? average_of(type) : reduction;
}

reduction_t reduction_for(ompi_op_t *op, const ompi_datatype_t *type)
{
    if (!ompi_op_is_intrinsic(op)) {
        return user_reduction(op, type);
    }
    return ompi_datatype_is_predefined(type) ? predefined_reduction(op->op_type, type)
                                             : REDUCTION_NONE;
}

size_t reduction_alignment(reduction_t reduction)
{
    return reduction == REDUCTION_NONE ? 1 : kernels[reduction].alignment;
}

/* Minima and maxima are ordered too, so a reproducible job has one route for floating types. */
order_t reduction_order(reduction_t reduction)
{
    switch (reduction == REDUCTION_NONE ? OTHER : kernels[reduction].number) {
    case FLOATING:
    case BRAIN_FLOATING:
        return kernels[reduction].extent == sizeof(u16) ? ORDER_BY_RANK_ROUNDING_EACH
                                                        : ORDER_BY_RANK;
    case COMPLEX:
    case FLOATING_AND_INT:
    case TWO_FLOATING:
        return ORDER_BY_RANK;
    default:
        return ORDER_ANY;
    }
}

/*
 * Open MPI's floating-point results follow the thread's mode, and depend on the order of NaNs and
 * of zeros. Of integers, its AVX code saturates narrow sums, and it compares some types with the
 * wrong sign. Its true is 1 in any language.
 */
bool open_mpi_may_differ(reduction_t reduction, const ompi_datatype_t *type)
{
    assert(reduction != REDUCTION_NONE);
    if (reduction_order(reduction) != ORDER_ANY) {
        return true;
    }
    const int op = kernels[reduction].op;
    if (compares(op)) {
        return is_filed_as_unsigned(type) || type == MPI_UNSIGNED_LONG;
    }
    return reduction == REDUCTION_sum_u8 || reduction == REDUCTION_sum_u16 ||
           has_another_truth(type);
}
