/* A communicator's info keys. */
#ifndef GPURING_COMM_HINTS_H
#define GPURING_COMM_HINTS_H

#include "cuda/stream.h"
#include "ompi/ompi.h"

typedef struct {
    program_stream_t stream; /* gpuring_stream */
    char bad_stream[48];     /* the start of its text, if that names no stream */
} hints_t;

/* Reads the keys that the communicator has, and those that it gets later. Its module is open. */
bool hints_subscribe(ompi_communicator_t *comm);

/* The stream whose earlier work a call follows. MPI_Comm_set_info cannot fail, so this does. */
bool hints_stream(const hints_t *hints, program_stream_t *stream);

#endif
