#include "comm/state.h"

#include <assert.h>
#include <inttypes.h>

#include "comm/context.h"
#include "comm/leftovers.h"
#include "comm/quarantine.h"
#include "node/short_plan.h"
#include "ompi/private_comm.h"
#include "ompi/selection.h"
#include "settings/current.h"

bool module_open(module_t *module, ompi_communicator_t *comm)
{
    assert(engine_is_held() && module->comm == NULL);
    module->private_comm = private_comm_acquire(comm);
    if (module->private_comm == NULL) {
        return false;
    }
    module->comm = comm;
    module->kept.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    module->errors_are_fatal = true;
    module->in_one_node = !OMPI_COMM_IS_INTER(comm) && comm_is_in_one_node(comm);
    module->has_network_collectives =
        !module->in_one_node && (has_component(comm, "hcoll") || has_component(comm, "ucc"));
    /* Without MPI_COMM_WORLD, as in a session, each communicator must carry its own notices. */
    const bool has_world = comm == MPI_COMM_WORLD || gpuring.notices.world != NULL;
    module->identity = has_world ? identity_assign(&gpuring.lineages, comm) : 0;
    TAILQ_INIT(&module->short_lane.waiting);
    TAILQ_INIT(&module->long_lane.waiting);
    TAILQ_INIT(&module->queue);
    TAILQ_INIT(&module->handed_over);
    LIST_INSERT_HEAD(&gpuring.modules, module, link);
    notices_attach(module);
    module_follow_rules(module);
    return true;
}

module_t *module_of(const ompi_communicator_t *comm)
{
    module_t *module = LIST_FIRST(&gpuring.modules);
    while (module != NULL && module->comm != comm) {
        module = LIST_NEXT(module, link);
    }
    return module;
}

/* The longest block below all that a rule forces on a schedule. */
static size_t below_rules(const rules_t *rules, size_t most)
{
    for (const rule_t *rule = rules->rules; rule < rules->rules + rules->count; rule++) {
        if (rule->algorithm != NULL && (rule->collectives & SERVES(ALLTOALLV)) != 0) {
            most = MIN(most, MAX(rule->least, 1) - 1);
        }
    }
    return most;
}

/* coll_gpuring_check compares what only route_irregular finds out. */
void module_follow_rules(module_t *module)
{
    const rules_t *rules = hints_rules(&module->hints);
    module->rules_version++;
    module->host_block_bytes = 0;
    if (rules != NULL && settings.route == ROUTE_AUTO && !settings.check &&
        !OMPI_COMM_IS_INTER(module->comm) && !fault_tolerance_is_on()) {
        module->host_block_bytes = below_rules(rules, settings.small_bytes);
    }
}

locality_t *module_add_locality(module_t *module)
{
    const size_t area_bytes = module->in_one_node ? short_node_area_bytes(settings.small_bytes)
                                                  : short_area_bytes(settings.small_bytes);
    module->locality = locality_create(module->comm, module->private_comm, TAG_LOCALITY,
                                       module->in_one_node, area_bytes);
    return module->locality;
}

bool module_connect(module_t *module)
{
    if (module->wireup == NULL) {
        module->wireup = wireup_create(module->comm, module->private_comm);
    }
    return module->wireup != NULL;
}

bool module_gather_topology(module_t *module, const claim_t *claim, gpu_t *gpu)
{
    return module_connect(module) && wireup_gather(module->wireup, claim, gpu);
}

bool module_fail_as_broken(const module_t *module)
{
    engine_lock();
    if (module->failed) {
        error_set("an earlier call failed on this communicator, which cannot be used any more");
    } else {
        (void)fail_as_told(&module->scheduled_error);
    }
    engine_unlock();
    return false;
}

void module_disconnect(module_t *module)
{
    locality_destroy(module->locality);
    planner_destroy(module->planner);
    if (module->wireup != NULL) {
        wireup_destroy(module->wireup);
    }
    module->locality = NULL;
    module->planner = NULL;
    module->wireup = NULL;
}

/* What has come to a communicator that is gone would go to the next one with its context id. */
static void discard_strays(const module_t *module)
{
    for (int tag = LOWEST_TAG; tag <= MPI_ANY_TAG; tag++) {
        /* A long message holds up its sender, so each rank has sent few. */
        for (int unknown = 0; unknown < ompi_comm_size(module->comm);) {
            const int sender = discard_unexpected(module->private_comm, tag);
            if (sender == NO_SENDER) {
                break;
            }
            unknown += sender == UNKNOWN_SENDER;
        }
    }
}

void module_close(module_t *module)
{
    assert(engine_is_held());
    if (module->locality != NULL) {
        module->may_get_strays |= locality_abandon(module->locality);
    }
    if (module->wireup != NULL) {
        wireup_abandon(module->wireup);
        relay_stop(module->wireup->connections.relay);
    }
    module_disconnect(module);
    if (gpuring.operations_running == 0) {
        worker_drop_strangers(&gpuring.worker);
    }
    notices_detach(module);
    quarantine_forget(module);
    leftovers_cancel(module->private_comm);
    if (module->may_get_strays && module_has_private_comm(module)) {
        discard_strays(module);
    }
    /* Without MPI_COMM_WORLD, this may be the last communicator before the PML closes. */
    if (gpuring.notices.world == NULL) {
        leftovers_flush();
    }
    private_comm_release(module->private_comm);
    LIST_REMOVE(module, link);
    hints_release(&module->hints);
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
