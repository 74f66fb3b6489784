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

/* What a kernel's operands must be aligned to: 1 for REDUCTION_NONE, which only copies. */
size_t reduction_alignment(reduction_t reduction);

/* What it takes for the result to be that of a left fold in rank order. */
order_t reduction_order(reduction_t reduction);

/* Whether Open MPI's own arithmetic gets this pair wrong. */
bool reduction_is_miscomputed(reduction_t reduction, const ompi_datatype_t *type);

/* Quick, and true of all types that are in such a pair. */
static inline bool type_may_be_miscomputed(const ompi_datatype_t *type)
{
    if (__builtin_expect(type == MPI_DOUBLE || type == MPI_FLOAT || type == MPI_INT, true)) {
        return false;
    }
    return type != MPI_LONG && type != MPI_DOUBLE_PRECISION && type != MPI_INTEGER &&
           type != MPI_REAL && type != MPI_LONG_LONG && type != MPI_INT64_T;
}

#endif
