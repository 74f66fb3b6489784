/* Finds out which ranks have arrived at a call that waits. All functions need the engine locked. */
#ifndef GPURING_COMM_ROLL_CALL_H
#define GPURING_COMM_ROLL_CALL_H

#include "comm/notices.h"

typedef struct {
    phrase_t trouble;     /* the ranks that are missing or disagree; empty if there are none */
    double quiet_seconds; /* since any of those that answered made progress on the communicator */
    bool is_second;       /* a lower rank has asked meanwhile */
} roll_call_result_t;

/* A communicator's. */
typedef struct {
    claim_t waiting;   /* this rank's latest call that has had to wait */
    double last_asked; /* by another rank, by the coarse clock */

    /* While this rank is calling it. */
    bool *is_silent, *is_absent; /* per rank; NULL at other times */
    int unanswered;
    claim_t claim;
    roll_call_result_t result;
} roll_call_t;

static inline bool roll_call_is_running(const roll_call_t *roll_call)
{
    return roll_call->is_silent != NULL;
}

/* Asks all ranks whether they have arrived. False if that is not possible for this call. */
bool roll_call_begin(module_t *module, const claim_t *claim);

void roll_call_answer(module_t *module, const notice_t *question);
void roll_call_take_answer(module_t *module, const notice_t *answer);

/* Says what the answers so far show. */
roll_call_result_t roll_call_end(module_t *module);

#endif
