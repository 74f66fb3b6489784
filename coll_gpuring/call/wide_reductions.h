/*
 * The reductions of numbers that are wider than a double, for which GPUs have no type: C's long
 * double, and Fortran's REAL*16. They follow the same rules as those of cuda/operators.h.
 */
#ifndef GPURING_CALL_WIDE_REDUCTIONS_H
#define GPURING_CALL_WIDE_REDUCTIONS_H

#include "ompi/ompi.h"

/* For a predefined operator: whether it is defined on the type, and that has such numbers. */
bool wide_reduction_exists(const ompi_op_t *op, const ompi_datatype_t *type);

/* As MPI_Reduce_local, whatever the thread's floating-point mode is. */
void wide_reduce(const ompi_op_t *op, const void *in, void *inout, size_t count,
                 const ompi_datatype_t *type);

#endif
