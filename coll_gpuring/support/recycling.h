/*
 * A cache of host memory for requests and messages, so that a warm call allocates nothing. The
 * memory comes from malloc, and may also be given to free.
 */
#ifndef GPURING_SUPPORT_RECYCLING_H
#define GPURING_SUPPORT_RECYCLING_H

#include <stdbool.h>
#include <stddef.h>

/*
 * Set before a second thread can enter gpuring. Until then the cache and the queue of calls go
 * without their locks, which would show in a short call.
 */
extern bool several_threads_run;

/* The memory is not zeroed. NULL on failure. */
void *recycling_take(size_t bytes);

/* Takes the size that the memory was taken with. Accepts NULL. */
void recycling_give_back(void *memory, size_t bytes);

void recycling_release(void);

#endif
