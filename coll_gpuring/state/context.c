#include "state/context.h"

#include <assert.h>

#include "algorithms/one_launch.h"
#include "engine/workspace.h"
#include "ompi/private_comm.h"
#include "settings/current.h"
#include "support/error.h"
#include "support/log.h"
#include "transport/disconnect.h"
#include "transport/lease.h"
#include "transport/mapping.h"
#include "transport/protocol.h"
#include "transport/registration.h"

context_t gpuring;

void context_open(void)
{
    gpuring =
        (context_t){.segment.bytes = settings.shared_bytes,
                    .boards.segment = &gpuring.segment,
                    .pools = {.lock = PTHREAD_MUTEX_INITIALIZER,
                              .pool_bytes = settings.tuning.scratch_bytes,
                              .flagged_bytes = flagged_pool_bytes(settings.tuning.scratch_bytes),
                              .epochs = (uint32_t)settings.epochs,
                              .may_substitute = !settings.strict}};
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
        gpuring.ucx_failure = string_of("%s", error_cause());
        LOG(VERBOSE_START, "%s", error_cause());
    }
    return gpuring.worker.handle != NULL;
}

/*
 * The process may open another session, so the GPUs get their memory back. A pool may be freed only
 * when no peer has it mapped.
 */
static void end_session(void)
{
    const bool are_unmapped = mappings_close_all(&gpuring.worker);
    worker_disconnect(&gpuring.worker, false);
    if (!are_unmapped) {
        LOG(VERBOSE_START, "the pools stay, since a peer has not ended its session");
    } else if (!pools_free_on_gpus(&gpuring.pools) || !gpu_unload_all()) {
        LOG(VERBOSE_START, "some of the GPU's memory stays: %s", error_cause());
    }
}

/* There is no fence here, because some ranks may never have started a worker. */
void context_close(void)
{
    engine_lock();
    workspaces_free(&gpuring.spare_workspaces);
    leases_forget(&gpuring.worker);
    registrations_release(&gpuring.worker, &gpuring.pools);
    if (only_sessions_are_used()) {
        end_session();
    } else {
        worker_disconnect(&gpuring.worker, finalize_has_fence());
    }
    boards_release(&gpuring.boards);
    segment_close(&gpuring.segment);
    engine_unlock();
    memory_hooks_close(&gpuring.memory_hooks);
    ucx_forget();
    pools_release(&gpuring.pools);
    gpu_forget_all();
    generations_release(&gpuring.generations);
    private_comms_close();
}

module_t *module_of(const ompi_communicator_t *comm)
{
    module_t *module = LIST_FIRST(&gpuring.modules);
    while (module != NULL && module->comm != comm) {
        module = LIST_NEXT(module, link);
    }
    return module;
}
