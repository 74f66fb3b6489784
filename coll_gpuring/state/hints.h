/* A communicator's info keys. */
#ifndef GPURING_STATE_HINTS_H
#define GPURING_STATE_HINTS_H

#include "algorithms/select/rules.h"
#include "cuda/stream.h"
#include "ompi/ompi.h"

typedef struct {
    program_stream_t stream; /* gpuring_stream */
    char bad_stream[48];     /* the start of its text, if that names no stream */

    /* The values of gpuring_algorithm so far, which calls and cached choices point into. */
    struct hinted_rules *all_rules, *rules;
    bool has_lost_rules; /* for want of memory */
} hints_t;

/* Reads the keys that the communicator has, and those that it gets later. Its module is open. */
bool hints_subscribe(ompi_communicator_t *comm);

/* The stream whose earlier work a call follows. MPI_Comm_set_info cannot fail, so this does. */
bool hints_stream(const hints_t *hints, program_stream_t *stream);

/* The communicator's own, or else coll_gpuring_algorithm's. NULL, with an error, if malformed. */
const rules_t *hints_rules(const hints_t *hints);

void hints_release(hints_t *hints);

#endif
