#include "errors/strays.h"

#include <inttypes.h>

#include "errors/display.h"
#include "errors/failure.h"
#include "errors/inbox.h"
#include "errors/posted_calls.h"
#include "oob/leftovers.h"
#include "wireup/wireup.h"

void stray_explain(const module_t *module, const envelope_t *stray)
{
    const past_call_t *past = &module->history[stray->sequence % LENGTH(module->history)];
    const int own = ompi_comm_rank(module->comm);
    if (past->number != 0 && past->number == stray->sequence &&
        !signatures_agree(module->comm, stray->rank, &stray->signature, own, &past->signature)) {
        error_set("in call %" PRIu64 ", %s", past->number, error_cause());
    } else {
        error_set("%s sent data that no call of rank %d took: do their calls or counts differ?",
                  describe_rank(module->comm, stray->rank).text, own);
    }
}

/* Ranks that all take themselves for a bcast's root may notice only now. */
static bool check_for_stray_tiles(module_t *module)
{
    const team_t *team = module->team;
    bool busy = false;
    if (team == NULL) {
        return true;
    }
    relay_t *relay = module->wireup->connections.relay;
    if (!transport_progress(team->worker, &busy) ||
        (relay != NULL && !relay_progress(relay, &busy)) || TAILQ_EMPTY(&team->inbox)) {
        return true;
    }
    stray_explain(module, &TAILQ_FIRST(&team->inbox)->envelope);
    return false;
}

static bool check_for_stray_blocks(module_t *module)
{
    /* Open MPI may have kept a neighbourhood call from this rank. */
    const bool may_have_any = module->has_exchanged_blocks || OMPI_COMM_IS_TOPO(module->comm);
    if (!may_have_any || !module_has_private_comm(module)) {
        return true;
    }
    const int sender = discard_unexpected(module->private_comm, MPI_ANY_TAG);
    if (sender < 0) {
        return true;
    }
    module->may_get_strays = true;
    return FAIL("%s sent a block that no call of rank %d took: do their counts differ?",
                describe_rank(module->comm, sender).text, ompi_comm_rank(module->comm));
}

void strays_report(module_t *module)
{
    if (module->failure.state == COMM_BROKEN_HERE) {
        return;
    }
    if (check_for_stray_tiles(module) && check_for_stray_blocks(module) &&
        check_last_roots(module)) {
        return;
    }
    const error_record_t finding = *last_error();
    notices_poll(); /* the strays may be of a call that has failed on another rank */
    if (module_is_broken(module)) {
        return;
    }
    *last_error() = finding;
    show_error(HELP_CALL_WAS_WRONG, module->comm, "freeing the communicator");
    if (module->errors_are_fatal && module->comm->error_handler == MPI_ERRORS_ARE_FATAL) {
        stop_job();
    }
}

void strays_discard(const module_t *module)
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
