#include "comm/context.h"

#include <assert.h>

#include "algorithms/one_launch.h"
#include "comm/state.h"
#include "engine/workspace.h"
#include "ompi/private_comm.h"
#include "settings/current.h"
#include "support/error.h"
#include "support/log.h"
#include "transport/departure.h"
#include "transport/lease.h"
#include "transport/mapping.h"
#include "transport/protocol.h"
#include "transport/registration.h"

context_t gpuring;
atomic_bool counters_are_read;
static _Thread_local int lock_depth;

void context_open(void)
{
    gpuring = (context_t){
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .segment.bytes = settings.shared_bytes,
        .pools = {.lock = PTHREAD_MUTEX_INITIALIZER,
                  .pool_bytes = settings.tuning.scratch_bytes,
                  .flagged_bytes = flagged_pool_bytes(settings.tuning.scratch_bytes),
                  .epochs = (uint32_t)settings.epochs,
                  .may_substitute = !settings.strict},
        .thread = {.lock = PTHREAD_MUTEX_INITIALIZER, .has_calls = PTHREAD_COND_INITIALIZER},
        .requests.lock = PTHREAD_MUTEX_INITIALIZER};
    TAILQ_INIT(&gpuring.requests.started);
    TAILQ_INIT(&gpuring.requests.active);
    TAILQ_INIT(&gpuring.quarantine.modules);
    private_comms_open();
    worker_init(&gpuring.worker, own_process_name());
    memory_hooks_open(&gpuring.memory_hooks);
}

static bool start_ucx(void)
{
    if (!ucx_load()) {
        return false;
    }
    memory_hooks_feed_ucx(&gpuring.memory_hooks);
    const job_t job = {ompi_proc_world_size(), ranks_on_own_node()};
    if (!transport_start(&gpuring.worker, &job)) {
        return false;
    }
    gpuring.worker.sockets &= !settings.tcp_as_rdma;
    return true;
}

bool context_start_transport(void)
{
    assert(engine_is_held());
    const bool was_tried = gpuring.worker.handle != NULL || gpuring.ucx_failure.text[0] != '\0';
    if (!was_tried && !start_ucx()) {
        gpuring.ucx_failure = phrase_of("%s", error_cause());
        LOG(VERBOSE_START, "%s", error_cause());
    }
    return gpuring.worker.handle != NULL || FAIL("%s", gpuring.ucx_failure.text);
}

/*
 * The process may open another session, so the GPUs get their memory back. A pool may be freed only
 * when no peer has it mapped.
 */
static void end_session(void)
{
    const bool are_unmapped = mappings_close_all(&gpuring.worker);
    worker_depart(&gpuring.worker, false);
    if (!are_unmapped) {
        LOG(VERBOSE_START, "the pools stay, since a peer has not ended its session");
    } else if (!pools_free_on_gpus(&gpuring.pools) || !gpu_unload_all()) {
        LOG(VERBOSE_START, "some of the GPU's memory stays: %s", error_cause());
    }
}

/* There is no fence here, because some ranks may never have started a worker. */
void context_close(void)
{
    progress_stop();
    engine_lock();
    module_t *unfreed;
    LIST_FOREACH (unfreed, &gpuring.modules, link) {
        module_disconnect(unfreed);
        hints_release(&unfreed->hints);
    }
    workspaces_free(&gpuring.spare_workspaces);
    leases_forget(&gpuring.worker);
    registrations_release(&gpuring.worker, &gpuring.pools);
    if (only_sessions_are_used()) {
        end_session();
    } else {
        worker_depart(&gpuring.worker, finalize_has_fence());
    }
    boards_release(&gpuring.boards);
    segment_close(&gpuring.segment);
    engine_unlock();
    memory_hooks_close(&gpuring.memory_hooks);
    ucx_forget();
    pools_release(&gpuring.pools);
    gpu_forget_all();
    lineages_release(&gpuring.lineages);
    private_comms_close();
    ARRAY_CLEAR(gpuring.report_rows);
}

void engine_lock(void)
{
    if (lock_depth++ == 0) {
        atomic_store_explicit(&gpuring.lock_was_wanted, true, memory_order_relaxed);
        pthread_mutex_lock(&gpuring.lock);
        float_mode_enter_default(&gpuring.float_mode);
    }
}

bool engine_try_lock(void)
{
    const bool locked = pthread_mutex_trylock(&gpuring.lock) == 0;
    if (locked) {
        lock_depth++;
        float_mode_enter_default(&gpuring.float_mode);
    }
    return locked;
}

void engine_unlock(void)
{
    assert(lock_depth > 0);
    if (--lock_depth == 0) {
        float_mode_restore(&gpuring.float_mode);
        pthread_mutex_unlock(&gpuring.lock);
    }
}

bool engine_is_held(void)
{
    return lock_depth > 0;
}
