/* Finds out which ranks have arrived at a call that waits. All functions need the engine locked. */
#ifndef GPURING_ERRORS_ROLL_CALL_H
#define GPURING_ERRORS_ROLL_CALL_H

#include "errors/notices.h"

typedef struct {
    string_t trouble;     /* the ranks that are missing or disagree; empty if there are none */
    double quiet_seconds; /* since any of those that answered made progress on the communicator */
    bool is_second;       /* a lower rank has asked meanwhile */
} roll_call_result_t;

typedef struct roll_call {
    full_signature_t signature; /* of the call that it is about */
    int unanswered;
    roll_call_result_t result;
    bool *is_absent; /* per rank; it lies behind the next */
    bool is_silent[];
} roll_call_t;

/* Asks all ranks whether they have arrived. False if that is not possible for this call. */
bool roll_call_begin(module_t *module, const full_signature_t *signature);

void roll_call_answer(module_t *module, const notice_t *question);
void roll_call_take_answer(module_t *module, const notice_t *answer);

/* Says what the answers so far show. */
roll_call_result_t roll_call_end(module_t *module);

#endif
