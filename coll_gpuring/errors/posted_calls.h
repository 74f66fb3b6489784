/*
 * Finds those mistakes on a communicator's board that no short call meets as it reads its slots. So
 * it is off the path of a call that is right.
 */
#ifndef GPURING_ERRORS_POSTED_CALLS_H
#define GPURING_ERRORS_POSTED_CALLS_H

#include "state/module.h"

/*
 * Two ranks that each take themselves for the root read nothing. So a slot also has the root of the
 * call before, and these are two of them that differ.
 */
bool check_earlier_roots(module_t *module, uint64_t number, int rank, unsigned theirs,
                         unsigned own);

/* The other two need the engine locked. */

/* For the last call, which has none after it. */
bool check_last_roots(module_t *module);

/* For a call that waits on another route: whether a peer has posted it as a short one. */
bool check_for_short_twin(const module_t *module, const full_signature_t *signature);

#endif
