/* Takes a short call through its steps (short_step_t). None of them blocks. */
#ifndef GPURING_OPERATION_SHORT_STEPS_H
#define GPURING_OPERATION_SHORT_STEPS_H

#include "operation/short/state.h"

typedef enum {
    SHORT_WAITS,
    SHORT_IS_DONE,
    SHORT_HAS_FAILED,
    /* All ranks find the same one of these. */
    SHORT_IS_FOR_ONE_LAUNCH,
    SHORT_IS_FOR_OPEN_MPI, /* it is blocking, and no two ranks share memory */
    SHORT_IS_LONG          /* it is blocking, and above small_bytes */
} short_result_t;

/*
 * Whether a call above small_bytes depends on the other ranks to stay on this route: on the length
 * of a Bcast at its root, or on whether they are all on GPUs.
 */
bool short_is_tentative(const call_t *call);

/* As far as it can go. Sets `busy` if that is anywhere. */
short_result_t short_advance(short_call_t *self, bool *busy);

/* Lets go of its slot, its messages and its operands. */
void short_end_iteration(short_call_t *self);

#endif
