/* The life of one drawn call on this rank. */
#ifndef TEST_PROPERTY_CALL_H
#define TEST_PROPERTY_CALL_H

#include "../mpi/float_mode.h"
#include "operand.h"

typedef struct {
    draw_t draw;
    role_t role;
    unsigned float_mode; /* this rank's, while it is in MPI for the call */
    operand_t input, output;
    const operand_t *typed; /* gives the count and type where a function has only one of each */
    int shares[MAX_RANKS];  /* in items */
    MPI_Comm comm;
    MPI_Op op;
    MPI_Request request;
} call_t;

/* Runs a statement in the call's floating-point mode, which it must leave as it was. */
#define IN_FLOAT_MODE(call, statement) \
    (float_mode_set((call)->float_mode), (statement), float_mode_check_and_reset())

/* Makes all that `call->draw` needs. It is collective, and the call must not move afterwards. */
void call_prepare(call_t *call);

void call_fill(call_t *call, int round);

/* Makes the call, or initialises a persistent one, and frees what the draw frees early. */
void call_issue(call_t *call);

/* Checks every byte of both buffers. */
void call_check(call_t *call, int round);

void call_free(call_t *call);

#endif
