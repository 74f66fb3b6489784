/*
 * gpuring's arithmetic, as operators for the underlying component. They take the place of the
 * predefined ones wherever Open MPI's results could differ from those of docs/types.md.
 */
#ifndef GPURING_CALL_SUBSTITUTES_H
#define GPURING_CALL_SUBSTITUTES_H

#include "ompi/ompi.h"

/* By the type of the predefined operator. */
extern __attribute__((visibility("hidden"))) ompi_op_t substitutes[OMPI_OP_NUM_OF_TYPES];

/* The operator to give the underlying component: a substitute, or the same. */
ompi_op_t *underlying_operator(ompi_op_t *op, const ompi_datatype_t *type);

/* Likewise for a predefined operator on the commonest types, without a call. Otherwise NULL. */
static inline ompi_op_t *underlying_operator_if_common(ompi_op_t *op, const ompi_datatype_t *type)
{
    if (type == MPI_DOUBLE || type == MPI_FLOAT || type == MPI_DOUBLE_PRECISION ||
        type == MPI_REAL) {
        return &substitutes[op->op_type];
    }
    if (type == MPI_INT || type == MPI_LONG || type == MPI_INTEGER || type == MPI_LONG_LONG ||
        type == MPI_INT64_T || type == MPI_UINT64_T) {
        return op;
    }
    return NULL;
}

#endif
