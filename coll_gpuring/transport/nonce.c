#include "transport/nonce.h"

#include <unistd.h>

#include "algorithms/plan/tiling.h"
#include "cuda/stream.h"
#include "support/clock.h"
#include "support/text.h"

enum {
    NONCE_WORDS = TILING_GRAIN / sizeof(uint64_t)
};

uint64_t nonce_create(void)
{
    const double now = clock_seconds();
    return hash_bytes((uint64_t)getpid(), &now, sizeof now);
}

/* The upper half of a flagged word is its epoch, which is never 0. */
static void spell_out(uint64_t nonce, uint64_t words[NONCE_WORDS])
{
    for (int i = 0; i < NONCE_WORDS; i++) {
        words[i] = (uint32_t)hash_bytes(nonce, &i, sizeof i) | 1;
    }
}

bool nonce_store(resources_t *resources, char *place, uint64_t nonce)
{
    allocation_t source;
    if (!allocation_take(&source, resources, MEMORY_PINNED, TILING_GRAIN, true)) {
        return false;
    }
    spell_out(nonce, (uint64_t *)source.memory);
    stream_t *stream = stream_acquire(resources->gpu);
    bool ok = stream != NULL;
    if (ok) {
        /* With one source, the stream would leave the copy to an engine. */
        const void *twice[] = {source.memory, source.memory};
        const fold_t fold = {TILING_GRAIN, (void *[]){place}, 1, twice, .sources = 2};
        ok = stream_fold(stream, REDUCTION_bor_u64, &fold) && stream_finish(stream);
        stream_release(stream);
    }
    allocation_return(&source);
    return ok;
}

bool nonce_find(gpu_t *gpu, const char *place, uint64_t nonce, bool *is_there)
{
    uint64_t expected[NONCE_WORDS];
    uint64_t found[NONCE_WORDS] = {0};
    stream_t *stream = stream_acquire(gpu);
    if (stream == NULL) {
        return false;
    }
    const bool ok = stream_copy(stream, found, place, sizeof found) && stream_finish(stream);
    stream_release(stream);
    spell_out(nonce, expected);
    *is_there = memcmp(found, expected, sizeof found) == 0;
    return ok;
}
