/* Host memory that one user after another takes, so that only the first has to allocate it. */
#ifndef GPURING_SUPPORT_REUSABLE_H
#define GPURING_SUPPORT_REUSABLE_H

#include <stdlib.h>
#include <string.h>

#include "support/error.h"

/* Zeroed, it is empty. Its owner frees `memory`. */
typedef struct {
    void *memory;
    size_t bytes;
} reusable_t;

/* Like allocate. What the previous user had is gone. */
static inline void *reuse(reusable_t *reusable, size_t count, size_t item_bytes)
{
    const size_t bytes = count * item_bytes;
    if (reusable->memory != NULL && bytes <= reusable->bytes) {
        return memset(reusable->memory, 0, bytes);
    }
    free(reusable->memory);
    *reusable = (reusable_t){allocate(count, item_bytes), bytes};
    return reusable->memory;
}

#endif
