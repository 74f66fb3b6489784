#include "operation/outcome.h"

#include "observe/findings.h"
#include "observe/report.h"
#include "state/context.h"

static unsigned memory_of(const argument_t *argument)
{
    if (argument->bytes == 0) {
        return 0;
    }
    return argument->location.gpu != NULL ? ON_DEVICE : ON_HOST;
}

unsigned paths_of_short_call(const short_call_t *call)
{
    unsigned paths = 0;
    if (call->board->member_count > 1) {
        paths |= PATH_SHARED;
    }
    if (call->role.uses_network) {
        paths |= PATH_RELAYED;
    }
    if (call_gpu(call->call) != NULL) {
        paths |= PATH_STAGED;
    }
    return paths;
}

static void add_schedule(call_record_t *record, const operation_t *operation)
{
    const choice_t *choice = &operation->scheduled.decision.choice;
    const schedule_t *schedule = &choice->schedule;
    const execution_t *execution = &operation->scheduled.execution;
    record->algorithm = schedule->algorithm->name;
    record->channels = schedule->channels;
    record->paths |= execution->paths;
    record->model_seconds = call_gpu(&operation->call) != NULL ? choice->seconds : 0;
    record->overflow_tiles = execution->overflows;
    record->resumed_launches = (size_t)execution->stalls;
    record->slow_path = execution->obstacle;
    record->lacked_progress_thread =
        gpuring.lacks_progress_thread && operation->call.form != FORM_BLOCKING;
    if (choice->refused != NULL) {
        record->refused_algorithm = choice->refused->name;
        record->refusal = choice->obstacle;
    }
    if (execution->why_in_cycles != NULL) {
        /* Cycle by cycle, one_launch has simply run its shape. On the host that is no news. */
        record->algorithm = schedule->levels[0]->name;
        if (call_gpu(&operation->call) != NULL || operation->scheduled.is_forced) {
            record->why_in_cycles = execution->why_in_cycles;
        }
    } else if (schedule_names_levels(schedule)) {
        for (int level = 0; level < schedule->hierarchy.levels; level++) {
            record->levels[level] = schedule->levels[level]->name;
        }
    }
}

static void add_route(call_record_t *record, const operation_t *operation)
{
    const routing_t *routing = &operation->routing;
    if (routing->route == ROUTE_UNDERLYING) {
        record->algorithm = routing->fallback;
        record->is_underlying = true;
        record->paths = call_gpu(&operation->call) != NULL ? PATH_STAGED : PATH_NONE;
        return;
    }
    record->paths = record->ranks == 1 ? PATH_LOCAL : PATH_NONE;
    if (operation->has_schedule) {
        add_schedule(record, operation);
    } else if (routing->route == ROUTE_SHORT) {
        record->algorithm = "short";
        record->paths |= paths_of_short_call(&operation->short_call);
    } else {
        record->algorithm = routing->route == ROUTE_LOCAL ? "kernel" : "point_to_point";
    }
    if (routing->route == ROUTE_BLOCKS) {
        const staged_blocks_t *staged = operation->short_blocks.staged;
        if (routing->rule != NULL) {
            record->algorithm = routing->rule->algorithm->name;
        }
        if (staged != NULL && call_gpu(&staged->blocks->call) != NULL) {
            record->paths |= PATH_STAGED;
        }
    }
}

static call_record_t record_of(const operation_t *operation, double seconds)
{
    const call_t *call = &operation->call;
    call_record_t record = {.function = call_name(call),
                            .communicator = communicator_name(call->comm),
                            .function_id = call->function->id,
                            .is_blocking = call->form == FORM_BLOCKING,
                            .identity = call->module->identity,
                            .number = call->number,
                            .ranks = ompi_comm_size(call->comm),
                            .root = -1,
                            .bytes = call->payload_bytes,
                            .memories = memory_of(&call->send) | memory_of(&call->receive),
                            .start = operation->start_time,
                            .seconds = seconds,
                            .wait_seconds = operation->waits.seconds};
    if (collective_has_root(call->function->collective) && !OMPI_COMM_IS_INTER(call->comm)) {
        record.root = world_rank_of(call->comm, call->root);
    }
    for (int i = 0; i < operation->waits.awaited.count; i++) {
        const int rank = world_rank_of(call->comm, operation->waits.awaited.ranks[i]);
        if (rank >= 0) {
            record.awaited.ranks[record.awaited.count++] = rank;
        }
    }
    if (call_gpu(call) != NULL) {
        const resources_t *resources = resources_of(&gpuring.pools, call_gpu(call));
        record.shortage = resources != NULL ? resources_shortage(resources) : NULL;
    }
    add_route(&record, operation);
    return record;
}

void outcome_publish(const operation_t *operation, double seconds)
{
    engine_lock();
    const call_record_t record = record_of(operation, seconds);
    const bool has_buffers = record.function_id != ID_barrier;
    if (report_is_on() && has_buffers) {
        report_add(&record);
    }
    if (counters_are_read && has_buffers) {
        counters_add(&record);
    }
    if (trace_is_on()) {
        trace_add(&record);
    }
    call_findings_t *findings = operation->call.module->findings;
    if (findings != NULL) {
        write_schedule(findings->schedule.text, &record);
        write_flags(findings->path.text, record.paths, path_names, PATH_BITS);
        findings->was_refused = record.refused_algorithm != NULL;
    }
    engine_unlock();
}
