/*
 * Blocks of memory outside the pools. The driver's free may wait for the whole GPU, and so for a
 * kernel that in turn waits for this rank. So a GPU's blocks are kept for reuse. The caller locks.
 */
#ifndef GPURING_MEMORY_SPARES_H
#define GPURING_MEMORY_SPARES_H

#include <stdatomic.h>
#include <sys/queue.h>

#include "cuda/gpu.h"

typedef struct block {
    char *memory;
    size_t bytes;
    memory_source_t source; /* if it is a GPU's */
    int idle_calls;
    LIST_ENTRY(block) link;
} block_t;

typedef struct {
    gpu_t *gpu; /* NULL for the host */
    memory_kind_t kind;
    bool may_substitute; /* a slower source for one that has run out */
    atomic_bool has_substituted;
    LIST_HEAD(, block) idle;
    size_t idle_bytes;
} spares_t;

/*
 * Gives the block fresh memory, from the driver or the heap. Pinned memory may stand in for device
 * memory, and managed memory for either.
 */
bool block_obtain(spares_t *spares, block_t *block);

/* NULL on failure. */
block_t *spares_take(spares_t *spares, size_t bytes);
void spares_keep(spares_t *spares, block_t *block);

/*
 * Between calls: while more than `kept_bytes` lie idle, frees blocks that the last calls have not
 * used. The copies of a long staged call would otherwise be lost to the application for good.
 */
bool spares_trim(spares_t *spares, size_t kept_bytes);

/* All that are idle, in the GPU's context. */
bool spares_free(spares_t *spares);

/* Makes no CUDA call. */
void spares_forget(spares_t *spares);

#endif
