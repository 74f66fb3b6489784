/* One collective call, described in the same way whichever MPI function made it. */
#ifndef GPURING_CALL_H
#define GPURING_CALL_H

#include "module.h"

/* One of the application's buffers. If it is not significant on this rank, its count is 0. */
typedef struct {
    const void *address;
    ompi_datatype_t *type;
    size_t count;
    size_t read_first, read_count; /* the elements that the call reads */
    size_t write_count;            /* and those that it writes, from the first on */
    location_t location;
} argument_t;

typedef struct call {
    const char *name; /* in lower case, without "MPI_" */
    collective_t collective;
    ompi_communicator_t *comm;
    module_t *module;

    /* In place, `receive` is the only buffer, and covers both what is read and what is written. */
    argument_t send, receive;
    bool in_place;
    int root;          /* 0 where there is none */
    ompi_op_t *op;     /* NULL where there is none */
    const int *counts; /* of a reduce_scatter */
    int count;         /* as passed, of `type` */
    ompi_datatype_t *type;

    /* Alike on all ranks of an intracommunicator. */
    size_t vector_bytes;
    size_t payload_bytes; /* what the settings' sizes refer to: for allgather, one block */

    /* Calls the underlying component with these buffers. Returns an Open MPI status. */
    int (*forward)(const struct call *call, const void *send, void *receive);
} call_t;

/* What became of a call, for the report. */
typedef struct {
    const char *fallback; /* why it went to the underlying component, or NULL */
    choice_t choice;      /* otherwise */
    unsigned paths;
} outcome_t;

static inline size_t type_bytes(const ompi_datatype_t *type)
{
    return type->super.size;
}

/* The GPU that the call's arithmetic runs on, or NULL. */
static inline gpu_t *call_gpu(const call_t *call)
{
    return call->receive.location.gpu != NULL ? call->receive.location.gpu
                                              : call->send.location.gpu;
}

#endif
