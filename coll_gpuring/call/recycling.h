/*
 * Host memory that short calls and requests use again, so that a warm one allocates nothing. It
 * comes from malloc, and may also be given to free.
 */
#ifndef GPURING_CALL_RECYCLING_H
#define GPURING_CALL_RECYCLING_H

#include <stddef.h>

/* It is not zeroed. NULL on failure. */
void *recycling_take(size_t bytes);

/* With the size that it was taken with. Accepts NULL. */
void recycling_give_back(void *memory, size_t bytes);

void recycling_release(void);

#endif
