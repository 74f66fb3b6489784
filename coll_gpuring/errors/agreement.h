/*
 * coll_gpuring_check: every rank tells every other what it has called, and all come to the same
 * verdict. It does not block.
 */
#ifndef GPURING_ERRORS_AGREEMENT_H
#define GPURING_ERRORS_AGREEMENT_H

#include "call/call.h"
#include "call/signature.h"
#include "oob/messages.h"

typedef struct pair_signature pair_signature_t;

/* Zeroed, it has been reached. */
typedef struct {
    pair_signature_t *pairs; /* those for each rank, and then those from each */
    oob_messages_t oob;
} agreement_t;

/* In the order of the communicator's calls. */
bool agreement_begin(agreement_t *agreement, const call_t *call, const full_signature_t *signature);

/* False, with the difference as the error, if the ranks disagree. */
bool agreement_progress(agreement_t *agreement, const call_t *call);

static inline bool agreement_is_reached(const agreement_t *agreement)
{
    return agreement->pairs == NULL;
}

void agreement_release(agreement_t *agreement, const call_t *call);

#endif
