/* Host memory for the data of messages. A few buffers of the usual size are kept for reuse. */
#ifndef GPURING_TRANSPORT_BUFFERS_H
#define GPURING_TRANSPORT_BUFFERS_H

#include <stddef.h>

enum {
    MESSAGE_BUFFER_BYTES = 60 << 10, /* a portion and its header */
    MOST_SPARE_BUFFERS = 16
};

/* Zeroed, it has none. The callers hold one lock. */
typedef struct {
    char *spares[MOST_SPARE_BUFFERS];
    int count;
} buffer_cache_t;

/* It has at least MESSAGE_BUFFER_BYTES, and may also be given to free. NULL on failure. */
char *buffer_take(buffer_cache_t *cache, size_t bytes);
void buffer_give_back(buffer_cache_t *cache, char *buffer, size_t bytes);

void buffer_cache_free(buffer_cache_t *cache);

#endif
