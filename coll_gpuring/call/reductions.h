/* Which kernel serves an MPI operator and datatype. */
#ifndef GPURING_CALL_REDUCTIONS_H
#define GPURING_CALL_REDUCTIONS_H

#include "algorithms/algorithm.h"
#include "cuda/reduction.h"
#include "ompi/ompi.h"

/*
 * REDUCTION_NONE if there is none. A kernel's element is a predefined type's extent, so a pair
 * includes its padding. libgpuring's operators take any type without gaps as 2-byte elements.
 */
reduction_t reduction_for(ompi_op_t *op, const ompi_datatype_t *type);

/* Whether it was made from one of libgpuring's averages, which Open MPI cannot compute. */
bool operator_is_average(ompi_op_t *op);

/* What a kernel's operands must be aligned to: 1 for REDUCTION_NONE, which only copies. */
size_t reduction_alignment(reduction_t reduction);

/* What it takes for the result to be that of a left fold in rank order. */
order_t reduction_order(reduction_t reduction);

/*
 * The operator to give the underlying component: one of gpuring's if Open MPI's own arithmetic gets
 * this pair wrong, and otherwise the same.
 */
ompi_op_t *corrected_operator(ompi_op_t *op, const ompi_datatype_t *type);

/* Open MPI compares unsigned longs as signed, but not the same numbers under their other name. */
static inline ompi_datatype_t *corrected_type(ompi_op_t *op, ompi_datatype_t *type)
{
    _Static_assert(sizeof(long) == sizeof(uint64_t), "CUDA has no other platform");
    return type == MPI_UNSIGNED_LONG && ompi_op_is_intrinsic(op) ? MPI_UINT64_T : type;
}

/* Quick, and true of all types that may need a corrected operator. */
static inline bool type_may_be_miscomputed(const ompi_datatype_t *type)
{
    if (__builtin_expect(type == MPI_DOUBLE || type == MPI_FLOAT || type == MPI_INT, true)) {
        return false;
    }
    return type != MPI_LONG && type != MPI_DOUBLE_PRECISION && type != MPI_INTEGER &&
           type != MPI_REAL && type != MPI_LONG_LONG && type != MPI_INT64_T && type != MPI_UINT64_T;
}

#endif
