#include "call/reductions.h"

#include <dlfcn.h>
#include <link.h>
#include <mpi-ext.h>

#include "call/argument.h"
#include "engine/host_fold.h"
#include "support/array.h"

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
    switch (type->id < OMPI_DATATYPE_MAX_PREDEFINED ? ompi_op_ddt_map[type->id] : -1) {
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

    /* Programs repeat themselves, so the search begins where the last one ended. */
    static _Thread_local int last;
    for (int step = 0; step < REDUCTION_COUNT; step++) {
        const int reduction = (last + step) % REDUCTION_COUNT;
        if (kernels[reduction].op == op && kernels[reduction].number == number &&
            kernels[reduction].extent == extent) {
            last = reduction;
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

bool operator_is_average(ompi_op_t *op)
{
    return !ompi_op_is_intrinsic(op) && op_is_in_c(op) &&
           reduction_is_average(library_reduction((const void *)op->o_func.c_fn));
}

/* Schedules reorder operands. A type that libgpuring refuses is left to it, to say so. */
static reduction_t user_reduction(ompi_op_t *op, const ompi_datatype_t *type)
{
    const bool eligible = ompi_op_is_commute(op) && op_is_in_c(op) &&
                          type->super.size % sizeof(u16) == 0 &&
                          ompi_datatype_is_contiguous_memory_layout(type, 2);
    const reduction_t reduction =
        eligible ? library_reduction((const void *)op->o_func.c_fn) : REDUCTION_NONE;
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

/* Even a minimum depends on the order in Open MPI, if there are NaNs or zeros of both signs. */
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

/* Its AVX code saturates narrow sums, it mistakes some signs, and its true is 1 in any language. */
static bool is_miscomputed(reduction_t reduction, const ompi_datatype_t *type)
{
    if (reduction == REDUCTION_NONE ||
        (kernels[reduction].number != SIGNED && kernels[reduction].number != UNSIGNED)) {
        return false;
    }
    const bool saturates = reduction == REDUCTION_sum_u8 || reduction == REDUCTION_sum_u16;
    return saturates || (is_filed_as_unsigned(type) && compares(kernels[reduction].op)) ||
           has_another_truth(type);
}

static void fold_pair(ompi_op_t *op, const void *in, void *inout, int count, ompi_datatype_t *type)
{
    const void *operands[] = {in, inout};
    host_fold(reduction_for(op, type),
              &(fold_t){(size_t)count * type_bytes(type), &inout, 1, operands, .sources = 2});
}

/*
 * A user's function is not told its operator, so there is one for each that needs correcting. They
 * are static objects: in a program for the standard ABI, MPI_Op_create would pass other handles.
 */
#define FOR_EACH_CORRECTED(X) X(SUM) X(MIN) X(MAX) X(LAND) X(LOR) X(LXOR)
#define DEFINE_FUNCTION(name)                                                           \
    static void fold_##name(op_input_t in, void *inout, int *count, MPI_Datatype *type) \
    {                                                                                   \
        fold_pair(MPI_##name, in, inout, *count, *type);                                \
    }
FOR_EACH_CORRECTED(DEFINE_FUNCTION) /* NOLINT(readability-non-const-parameter) */

ompi_op_t *corrected_operator(ompi_op_t *op, const ompi_datatype_t *type)
{
    if (!ompi_op_is_intrinsic(op) || !is_miscomputed(reduction_for(op, type), type)) {
        return op;
    }
#define RETURN_IF_IT_IS(name)                                                                 \
    if (op == MPI_##name) {                                                                   \
        static ompi_op_t corrected = {OPAL_OBJ_STATIC_INIT(ompi_op_t),                        \
                                      .o_flags = OMPI_OP_FLAGS_COMMUTE | OMPI_OP_FLAGS_ASSOC, \
                                      .o_func.c_fn = fold_##name};                            \
        return &corrected;                                                                    \
    }
    FOR_EACH_CORRECTED(RETURN_IF_IT_IS)
    return op; /* the bitwise operators keep any value of true */
}
