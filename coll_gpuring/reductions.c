#include "reductions.h"

typedef enum {
    UNSIGNED,
    SIGNED,
    FLOATING,
    OTHER
} number_t;

static number_t number_kind(const ompi_datatype_t *type)
{
    /* Open MPI files this signed type under the unsigned ones. */
    if (type == MPI_OFFSET) {
        return SIGNED;
    }
    switch (ompi_op_ddt_map[type->id]) {
    case OMPI_OP_BASE_TYPE_UINT8_T:
    case OMPI_OP_BASE_TYPE_UINT16_T:
    case OMPI_OP_BASE_TYPE_UINT32_T:
    case OMPI_OP_BASE_TYPE_UINT64_T:
    case OMPI_OP_BASE_TYPE_UNSIGNED_LONG:
    case OMPI_OP_BASE_TYPE_BYTE:
    case OMPI_OP_BASE_TYPE_BOOL:
        return UNSIGNED;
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
    case OMPI_OP_BASE_TYPE_DOUBLE_PRECISION:
        return FLOATING;
    default:
        return OTHER;
    }
}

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
};

#define NUMBER_KIND(T) \
    _Generic((T)0, f32 : FLOATING, f64 : FLOATING, default : (T)-1 > 0 ? UNSIGNED : SIGNED)
#define DESCRIBE_KERNEL(name, T) {OMPI_##name, NUMBER_KIND(T), sizeof(T)},

static const struct {
    uint8_t op, number, bytes;
} kernels[REDUCTION_COUNT] = {FOR_EACH_REDUCTION(DESCRIBE_KERNEL)};

reduction_t reduction_for(ompi_op_t *op, const ompi_datatype_t *type)
{
    if (!ompi_op_is_intrinsic(op) || !ompi_datatype_is_predefined(type)) {
        return REDUCTION_NONE;
    }
    number_t number = number_kind(type);
    if (number == SIGNED && op->op_type != OMPI_OP_MIN && op->op_type != OMPI_OP_MAX) {
        number = UNSIGNED;
    }
    reduction_t reduction = 0;
    while (reduction < REDUCTION_COUNT &&
           (kernels[reduction].op != op->op_type || kernels[reduction].number != number ||
            kernels[reduction].bytes != type->super.size)) {
        reduction++;
    }
    return reduction;
}

bool reduction_is_miscomputed(reduction_t reduction, const ompi_datatype_t *type)
{
    if (reduction == REDUCTION_NONE) {
        return false;
    }
    /* Its AVX code saturates narrow sums, and it compares two types with the wrong sign. */
    const bool compares =
        kernels[reduction].op == OMPI_OP_MIN || kernels[reduction].op == OMPI_OP_MAX;
    return reduction == REDUCTION_sum_u8 || reduction == REDUCTION_sum_u16 ||
           (compares && (type == MPI_UNSIGNED_LONG || type == MPI_OFFSET));
}
