#include "comm/state.h"

#include <assert.h>
#include <inttypes.h>

#include "comm/context.h"

void module_open(module_t *module, ompi_communicator_t *comm)
{
    assert(engine_is_held() && module->comm == NULL);
    module->comm = comm;
    /* Without MPI_COMM_WORLD, as in a session, each communicator must carry its own notices. */
    const bool has_world = comm == MPI_COMM_WORLD || gpuring.notices.world != NULL;
    module->identity = has_world ? identity_assign(&gpuring.lineages, comm) : 0;
    TAILQ_INIT(&module->requests_waiting);
    TAILQ_INIT(&module->queue);
    TAILQ_INIT(&module->persistent);
    TAILQ_INIT(&module->handed_over);
    LIST_INSERT_HEAD(&gpuring.modules, module, link);
    notices_attach(module);
}

void module_disconnect(module_t *module)
{
    if (module->wireup != NULL) {
        planner_destroy(module->planner);
        wireup_destroy(module->wireup);
    }
    module->planner = NULL;
    module->wireup = NULL;
}

void module_close(module_t *module)
{
    assert(engine_is_held());
    if (module->wireup != NULL) {
        relay_stop_listening(module->wireup->meetings.relay);
    }
    module_disconnect(module);
    if (gpuring.operations_running == 0) {
        worker_drop_strangers(&gpuring.worker);
    }
    notices_detach(module);
    LIST_REMOVE(module, link);
    free(module->roll_call.is_silent);
}

void module_explain_stray(const module_t *module, const envelope_t *stray)
{
    const past_call_t *past = &module->history[stray->sequence % LENGTH(module->history)];
    const int own = ompi_comm_rank(module->comm);
    if (past->number != 0 && past->sequence == stray->sequence &&
        !signatures_agree(module->comm, stray->rank, &stray->signature, own, &past->signature)) {
        error_set("in call %" PRIu64 ", %s", past->number, error_cause());
    } else {
        error_set("%s sent data that no call of rank %d took: do their calls or counts differ?",
                  describe_rank(module->comm, stray->rank).text, own);
    }
}
