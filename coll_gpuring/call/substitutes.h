/*
 * gpuring's arithmetic, as operators for the underlying component. They take the place of the
 * predefined ones wherever Open MPI's results could differ from those of docs/types.md.
 */
#ifndef GPURING_CALL_SUBSTITUTES_H
#define GPURING_CALL_SUBSTITUTES_H

#include "ompi/ompi.h"

/* The operator to give the underlying component: a substitute, or the same. */
ompi_op_t *underlying_operator(ompi_op_t *op, const ompi_datatype_t *type);

#endif
