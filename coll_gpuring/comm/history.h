/* A communicator's last few scheduled calls, to explain a message that none of them took. */
#ifndef GPURING_COMM_HISTORY_H
#define GPURING_COMM_HISTORY_H

#include "call/signature.h"

enum {
    HISTORY_LENGTH = 8
};

typedef struct {
    uint64_t sequence; /* its number among the scheduled calls */
    uint64_t number;   /* among all */
    signature_t signature;
} past_call_t;

typedef struct {
    past_call_t calls[HISTORY_LENGTH];
} history_t;

static inline void history_add(history_t *history, past_call_t call)
{
    history->calls[call.sequence % HISTORY_LENGTH] = call;
}

/* Leaves the explanation as the error. */
void history_explain_stray(const history_t *history, ompi_communicator_t *comm,
                           const envelope_t *stray);

#endif
