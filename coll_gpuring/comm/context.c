#include "comm/context.h"

#include <assert.h>

#include "comm/state.h"
#include "settings/current.h"
#include "transport/registration.h"

context_t gpuring;
static _Thread_local int lock_depth;

void context_open(void)
{
    gpuring = (context_t){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .pools = {PTHREAD_MUTEX_INITIALIZER, settings.tuning.scratch_bytes, !settings.strict},
        .requests.lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&gpuring.requests.started);
    TAILQ_INIT(&gpuring.requests.active);
}

/* There is no fence here, because some ranks may never have started a worker. */
void context_close(void)
{
    progress_stop();
    module_t *unfreed;
    LIST_FOREACH (unfreed, &gpuring.modules, link) {
        module_disconnect(unfreed);
    }
    registrations_release(&gpuring.worker, &gpuring.pools);
    worker_stop(&gpuring.worker);
    pools_release(&gpuring.pools);
    gpu_forget_all();
    lineages_release(&gpuring.lineages);
    ARRAY_CLEAR(gpuring.notices.outgoing);
    ARRAY_CLEAR(gpuring.report_rows);
}

void engine_lock(void)
{
    if (lock_depth++ == 0) {
        pthread_mutex_lock(&gpuring.lock);
    }
}

bool engine_try_lock(void)
{
    const bool locked = pthread_mutex_trylock(&gpuring.lock) == 0;
    lock_depth += locked;
    return locked;
}

void engine_unlock(void)
{
    assert(lock_depth > 0);
    if (--lock_depth == 0) {
        pthread_mutex_unlock(&gpuring.lock);
    }
}

bool engine_is_held(void)
{
    return lock_depth > 0;
}
