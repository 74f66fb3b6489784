#include "operation/log.h"

#include <assert.h>
#include <inttypes.h>

#include "engine/paths.h"
#include "errors/display.h"
#include "operation/outcome.h"
#include "operation/short/steps.h"

static string_t call_on_communicator(const call_t *call)
{
    return string_of("%s on %s", describe_call(call).text, communicator_name(call->comm));
}

static string_t describe_route(const call_t *call, const routing_t *routing)
{
    switch (routing->route) {
    case ROUTE_SHORT:
        return string_of("the short route%s", short_is_tentative(call)
                                                  ? ", or a schedule if the other ranks take one"
                                                  : "");
    case ROUTE_SCHEDULED:
        return string_of("a schedule");
    case ROUTE_BLOCKS:
        return string_of("tiles for blocks above %s, and otherwise Open MPI's point-to-point layer",
                         format_bytes((double)routing->short_block_bytes).text);
    case ROUTE_UNDERLYING:
        return string_of("underlying:%s", routing->fallback);
    default:
        return string_of("a kernel");
    }
}

void log_route(const call_t *call, const routing_t *routing)
{
    LOG(VERBOSE_CALLS, "%s: %s %s, through %s", call_on_communicator(call).text,
        format_bytes((double)call->payload_bytes).text,
        call_gpu(call) != NULL ? "on a GPU" : "on the host", describe_route(call, routing).text);
}

void log_short_call(const operation_t *operation)
{
    const short_call_t *self = &operation->short_call;
    const role_t *role = &self->role;
    const int members = self->board->member_count;
    int slots = role->fetches ? 1 : 0;
    if (role->collects || role->by_shares) {
        slots = members - 1;
    }
    string_t paths;
    write_flags(paths.text, paths_of_short_call(self), path_names, PATH_BITS);
    log_line("%s: short%s; path: %s; nodes: %d; ranks in this one: %d; read %zu bytes of shared "
             "memory",
             call_on_communicator(&operation->call).text, role->by_shares ? ", by shares" : "",
             paths.text, self->locality->nodes, members,
             self->bytes_read + (size_t)slots * BOARD_LINE_BYTES);
}

static string_t reason_for_schedule(const operation_t *operation, const choice_t *choice)
{
    string_t reason = string_of("the cost model's choice");
    if (choice->refused != NULL) {
        string_add(&reason, " (not %s: %s)", choice->refused->name, choice->obstacle);
    } else if (operation->scheduled.is_forced) {
        reason = string_of("as coll_gpuring_algorithm asks");
    }
    if (operation->routing.order != ORDER_ANY) {
        string_add(&reason, ", in the order of coll_gpuring_reproducible");
    }
    return reason;
}

void log_schedule(const operation_t *operation)
{
    const choice_t *choice = &operation->scheduled.decision.choice;
    const task_t *task = &operation->scheduled.execution.task;
    LOG(VERBOSE_CALLS, "%s: %s, %s; tiles: %zu of up to %s; sequence number %" PRIu64,
        call_on_communicator(&operation->call).text, schedule_name(&choice->schedule).text,
        reason_for_schedule(operation, choice).text, task->tiling.tiles,
        format_bytes((double)choice->tile_bytes).text, task->sequence);
}

static string_t describe_path(const execution_t *execution, int peer_index)
{
    const peer_t *member =
        team_member(&execution->task, &execution->workspace->layout.peers[peer_index]);
    if (member->last_path == PATH_MAPPED) {
        return string_of("mapped");
    }
    if (member->last_path == PATH_SHARED) {
        return string_of("shared");
    }
    if (member->last_path == PATH_RELAYED && member->why_relayed == NULL) {
        return string_of("relayed through Open MPI, as host data is");
    }
    if (member->last_path == PATH_RELAYED) {
        return string_of("relayed through Open MPI, since %s", member->why_relayed);
    }
    const char *why_unmapped = paths_why_unmapped(&execution->workspace->arrivals, peer_index);
    if (member->last_path == PATH_DIRECT) {
        return string_of("direct; not mapped, since %s", why_unmapped);
    }
    assert(member->last_path == PATH_BOUNCED && member->last_obstacle != NULL);
    return string_of("bounced; not mapped, since %s; not direct, since %s", why_unmapped,
                     member->last_obstacle);
}

void log_paths(const operation_t *operation)
{
    const execution_t *execution = &operation->scheduled.execution;
    assert(execution->state == EXECUTION_COMPLETE);
    if (!log_is_on(VERBOSE_CALLS)) {
        return;
    }
    if (execution->why_in_cycles != NULL && execution->task.gpu != NULL) {
        log_line("%s: ran cycle by cycle, since %s", call_on_communicator(&operation->call).text,
                 execution->why_in_cycles);
    }
    for (int i = 0; i < execution->task.plan->peer_count; i++) {
        const task_peer_t *peer = &execution->workspace->layout.peers[i];
        if (peer_has_data(peer)) {
            log_line("%s: path to rank %d: %s", call_on_communicator(&operation->call).text,
                     peer->rank, describe_path(execution, i).text);
        }
    }
}
