/* Finds out which ranks have arrived at a call that waits. All functions need the engine locked. */
#ifndef GPURING_COMM_ROLL_CALL_H
#define GPURING_COMM_ROLL_CALL_H

#include "comm/notices.h"

/* A communicator's. */
typedef struct {
    claim_t waiting;      /* this rank's latest call that has had to wait */
    uint64_t asked_about; /* the call for which another rank is calling the roll */

    /* While this rank is calling it. */
    bool *is_silent, *is_absent; /* per rank; NULL at other times */
    int unanswered;
    claim_t claim;
    phrase_t mismatch; /* that an answer has shown */
} roll_call_t;

/* Asks all ranks whether they have arrived. False if that is not possible now. */
bool roll_call_begin(module_t *module, const claim_t *claim);

void roll_call_answer(module_t *module, const notice_t *question);
void roll_call_take_answer(module_t *module, const notice_t *answer);

/* Says what the answers so far show. */
phrase_t roll_call_end(module_t *module);

#endif
