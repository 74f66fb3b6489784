#include "transport/buffers.h"

#include "support/array.h"
#include "support/error.h"

char *buffer_take(buffer_cache_t *cache, size_t bytes)
{
    if (bytes <= MESSAGE_BUFFER_BYTES && cache->count > 0) {
        return cache->spares[--cache->count];
    }
    char *buffer = malloc(MAX(bytes, MESSAGE_BUFFER_BYTES));
    if (buffer == NULL) {
        error_set("out of host memory for a message of %zu bytes", bytes);
    }
    return buffer;
}

void buffer_give_back(buffer_cache_t *cache, char *buffer, size_t bytes)
{
    if (bytes <= MESSAGE_BUFFER_BYTES && cache->count < MOST_SPARE_BUFFERS) {
        cache->spares[cache->count++] = buffer;
    } else {
        free(buffer);
    }
}

void buffer_cache_free(buffer_cache_t *cache)
{
    while (cache->count > 0) {
        free(cache->spares[--cache->count]);
    }
}
