/* Asks whichever MPI the process runs about a datatype, without its header or its ABI. */
#ifndef GPURING_LIB_DATATYPE_H
#define GPURING_LIB_DATATYPE_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t size, extent, true_lower_bound, true_extent; /* in bytes */
    bool has_wider_floats;                               /* than half precision */
} layout_t;

/*
 * `datatype` points to an MPI_Datatype, and `caller` into the code that passed it. Returns false if
 * MPI cannot be found or does not answer.
 */
bool datatype_layout(const void *datatype, const void *caller, layout_t *layout);

#endif
