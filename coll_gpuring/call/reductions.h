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
bool operator_is_average(const ompi_op_t *op);

/* Fails for one of libgpuring's half-precision operators on floats or wider numbers. */
bool operator_check_type(const ompi_op_t *op, const ompi_datatype_t *type);

/* What a kernel's operands must be aligned to: 1 for REDUCTION_NONE, which only copies. */
size_t reduction_alignment(reduction_t reduction);

/* What it takes for the result to be that of a left fold in rank order. */
order_t reduction_order(reduction_t reduction);

/* Whether Open MPI's own operator may give other bits than this kernel. */
bool open_mpi_may_differ(reduction_t reduction, const ompi_datatype_t *type);

#endif
