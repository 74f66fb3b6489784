#include "cuda/fixed_streams.h"

#include "cuda/driver.h"
#include "support/array.h"

static bool create(fixed_stream_t *stream, int priority)
{
    return CUDA(cuStreamCreateWithPriority, &stream->handle, CU_STREAM_NON_BLOCKING, priority);
}

/* Errors are ignored: what cannot be destroyed goes with its context. */
static void destroy(fixed_stream_t *stream)
{
    if (stream->handle != NULL) {
        (void)driver.cuStreamDestroy(stream->handle);
    }
    stream->handle = NULL;
}

bool fixed_streams_create(fixed_streams_t *streams)
{
    /* Peers wait for each step, so it should not queue behind the application's pending blocks. */
    int highest;
    if (!CUDA(cuCtxGetStreamPriorityRange, NULL, &highest)) {
        return false;
    }
    bool ok = create(&streams->follower, highest);
    for (int i = 0; ok && i < LENGTH(streams->shared); i++) {
        ok = create(&streams->shared[i], highest);
    }
    if (!ok) {
        fixed_streams_destroy(streams);
    }
    return ok;
}

void fixed_streams_destroy(fixed_streams_t *streams)
{
    destroy(&streams->follower);
    for (int i = 0; i < LENGTH(streams->shared); i++) {
        destroy(&streams->shared[i]);
    }
}

fixed_stream_t *fixed_streams_take(fixed_streams_t *streams)
{
    fixed_stream_t *best = &streams->shared[0];
    for (int i = 1; i < LENGTH(streams->shared); i++) {
        if (streams->shared[i].users < best->users) {
            best = &streams->shared[i];
        }
    }
    return fixed_stream_join(best);
}

fixed_stream_t *fixed_streams_take_follower(fixed_streams_t *streams)
{
    int none = 0;
    if (!atomic_compare_exchange_strong(&streams->follower.users, &none, 1)) {
        return NULL;
    }
    return &streams->follower;
}
