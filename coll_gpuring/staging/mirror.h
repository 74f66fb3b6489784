/* Host memory in which an argument's bytes lie as in the original, all shifted alike. */
#ifndef GPURING_STAGING_MIRROR_H
#define GPURING_STAGING_MIRROR_H

#include "call/argument.h"
#include "cuda/ordinary.h"
#include "support/array.h"

/* Zeroed, it holds nothing. */
typedef struct {
    ARRAY(addresses_t) pieces; /* of the original, in whole pages */
    int mapped;
    ptrdiff_t shift;
} mirror_t;

/* Gaps take no memory. Release it even if this fails. */
bool mirror_reserve(mirror_t *mirror, const argument_t *argument);
bool mirror_release(mirror_t *mirror);

static inline bool mirror_exists(const mirror_t *mirror)
{
    return mirror->mapped > 0;
}

#endif
