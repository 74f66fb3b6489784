#include "support/recycling.h"

#include <pthread.h>

#include "support/array.h"
#include "support/error.h"

enum {
    LEAST_ORDER = 6,
    ORDERS = 23, /* of the sizes that are kept, which are powers of two */
    MOST_IDLE_BYTES = 8 << 20
};

typedef struct idle_block {
    struct idle_block *next;
} idle_block_t;

static struct {
    pthread_mutex_t lock;
    idle_block_t *blocks[ORDERS];
    size_t bytes;
} idle = {.lock = PTHREAD_MUTEX_INITIALIZER};

bool several_threads_run;

static void lock(void)
{
    if (several_threads_run) {
        pthread_mutex_lock(&idle.lock);
    }
}

static void unlock(void)
{
    if (several_threads_run) {
        pthread_mutex_unlock(&idle.lock);
    }
}

static int order_of(size_t bytes)
{
    return bytes <= 1 << LEAST_ORDER ? LEAST_ORDER : 64 - __builtin_clzll(bytes - 1);
}

void *recycling_take(size_t bytes)
{
    const int order = order_of(bytes);
    idle_block_t *block = NULL;
    if (order < ORDERS) {
        bytes = (size_t)1 << order;
        lock();
        block = idle.blocks[order];
        if (block != NULL) {
            idle.blocks[order] = block->next;
            idle.bytes -= bytes;
        }
        unlock();
    }
    if (block == NULL) {
        block = malloc(bytes);
    }
    if (block == NULL) {
        error_set("out of host memory for %zu bytes", bytes);
    }
    return block;
}

void recycling_give_back(void *memory, size_t bytes)
{
    if (memory == NULL) {
        return;
    }
    const int order = order_of(bytes);
    lock();
    const bool is_kept = order < ORDERS && idle.bytes + ((size_t)1 << order) <= MOST_IDLE_BYTES;
    if (is_kept) {
        idle_block_t *block = memory;
        block->next = idle.blocks[order];
        idle.blocks[order] = block;
        idle.bytes += (size_t)1 << order;
    }
    unlock();
    if (!is_kept) {
        free(memory);
    }
}

void recycling_release(void)
{
    for (int order = 0; order < ORDERS; order++) {
        while (idle.blocks[order] != NULL) {
            idle_block_t *block = idle.blocks[order];
            idle.blocks[order] = block->next;
            free(block);
        }
    }
    idle.bytes = 0;
}
