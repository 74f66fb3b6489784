#include "memory/spares.h"

#include "support/array.h"
#include "support/error.h"
#include "support/log.h"
#include "support/text.h"

enum {
    HOST_ALIGNMENT = 256,
    MOST_IDLE_CALLS = 16,
    LEAST_TRIMMED_BYTES = 4096 /* a smaller block is not worth the wait for a free */
};

static void remove_idle(spares_t *spares, block_t *block)
{
    LIST_REMOVE(block, link);
    spares->idle_bytes -= block->bytes;
}

static bool free_idle(spares_t *spares, size_t kept_bytes, int least_idle_calls)
{
    bool ok = true;
    for (block_t *block = LIST_FIRST(&spares->idle), *next; block != NULL; block = next) {
        next = LIST_NEXT(block, link);
        if (spares->idle_bytes > kept_bytes && block->idle_calls >= least_idle_calls) {
            remove_idle(spares, block);
            ok &= gpu_free(block->source, block->memory);
            free(block);
        }
    }
    return ok;
}

/* The smallest that is large enough, unless a small request would tie up a large block. */
static block_t *find_idle(const spares_t *spares, size_t bytes)
{
    block_t *best = NULL;
    block_t *block;
    LIST_FOREACH (block, &spares->idle, link) {
        const bool suits = bytes <= block->bytes && block->bytes / 4 <= bytes;
        if (suits && (best == NULL || block->bytes < best->bytes)) {
            best = block;
        }
    }
    return best;
}

/* If memory has run out, free the idle blocks, although that may wait for the GPU. */
static bool obtain_or_make_room(spares_t *spares, block_t *block)
{
    if (gpu_allocate(block->source, block->bytes, (void **)&block->memory)) {
        return true;
    }
    if (spares->idle_bytes == 0 || !free_idle(spares, 0, 0)) {
        return false;
    }
    return gpu_allocate(block->source, block->bytes, (void **)&block->memory);
}

bool block_obtain(spares_t *spares, block_t *block)
{
    if (spares->gpu == NULL) {
        block->memory = aligned_alloc(HOST_ALIGNMENT, round_up(block->bytes, HOST_ALIGNMENT));
        if (block->memory == NULL) {
            return FAIL("out of host memory for %s of scratch",
                        format_bytes((double)block->bytes).text);
        }
        return true;
    }
    block->source = (memory_source_t)spares->kind;
    if (obtain_or_make_room(spares, block)) {
        return true;
    }
    const error_record_t shortage = *last_error();
    while (spares->may_substitute && ++block->source < SOURCE_COUNT) {
        if (gpu_allocate(block->source, block->bytes, (void **)&block->memory)) {
            LOG(VERBOSE_START, "%s; slower memory stands in", shortage.cause);
            spares->has_substituted = true;
            return true;
        }
    }
    *last_error() = shortage;
    return false;
}

block_t *spares_take(spares_t *spares, size_t bytes)
{
    block_t *block = find_idle(spares, bytes);
    if (block != NULL) {
        remove_idle(spares, block);
        return block;
    }
    block = allocate(1, sizeof *block);
    if (block == NULL) {
        return NULL;
    }
    block->bytes = size_class(bytes); /* so that a slowly growing payload needs few blocks */
    if (!block_obtain(spares, block)) {
        free(block);
        return NULL;
    }
    return block;
}

void spares_keep(spares_t *spares, block_t *block)
{
    if (spares->gpu == NULL) {
        free(block->memory);
        free(block);
        return;
    }
    block->idle_calls = 0;
    LIST_INSERT_HEAD(&spares->idle, block, link);
    spares->idle_bytes += block->bytes;
}

bool spares_trim(spares_t *spares, size_t kept_bytes)
{
    if (spares->idle_bytes <= kept_bytes) {
        return true;
    }
    block_t *block;
    LIST_FOREACH (block, &spares->idle, link) {
        block->idle_calls += block->bytes >= LEAST_TRIMMED_BYTES;
    }
    return IN_CONTEXT(spares->gpu, free_idle(spares, kept_bytes, MOST_IDLE_CALLS));
}

bool spares_free(spares_t *spares)
{
    return free_idle(spares, 0, 0);
}

void spares_forget(spares_t *spares)
{
    for (block_t *block = LIST_FIRST(&spares->idle), *next; block != NULL; block = next) {
        next = LIST_NEXT(block, link);
        free(block);
    }
}
