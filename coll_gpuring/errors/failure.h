/*
 * Keeps a communicator's record of failed calls (failure_t), and tells the other ranks.
 *
 * Scheduled and irregular calls match their messages by order, so the failure of one leaves the
 * ranks out of step: it breaks the communicator for all later ones. Any other failure is lone.
 */
#ifndef GPURING_ERRORS_FAILURE_H
#define GPURING_ERRORS_FAILURE_H

#include "state/module.h"

/* Raises this thread's error, unless it came from another rank. The call's number may be 0. */
void failure_raise(module_t *module, uint64_t number, bool breaks);

/* Records an error of any rank, and passes it on if it is new. With the engine locked. */
void failure_spread(module_t *module, const error_record_t *error);

/* These two set this thread's error, and return false. */
bool fail_as_told(const error_record_t *told);
bool fail_as_broken(const module_t *module);

static inline bool module_is_broken(const module_t *module)
{
    return module->failure.state != COMM_IN_STEP;
}

/* Where a call stands among the scheduled ones. One without a number counts as the next. */
static inline uint64_t sequence_of_call(const module_t *module, uint64_t number)
{
    return number != 0 ? number : module->calls + 1;
}

#endif
