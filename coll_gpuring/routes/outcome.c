#include "routes/outcome.h"

#include "comm/context.h"
#include "routes/counters.h"
#include "routes/findings.h"
#include "routes/irregular.h"
#include "routes/report.h"
#include "routes/trace.h"

const char *const memory_names[MEMORY_BITS] = {"host", "device"};
const char *const path_names[PATH_BITS] = {"mapped", "direct", "bounced", "relayed",
                                           "staged", "local",  "shared"};

char *write_flags(char *to, unsigned flags, const char *const *names, int count)
{
    const char *first = to;
    *to = '\0';
    for (int bit = 0; bit < count; bit++) {
        if ((flags >> bit & 1) != 0) {
            to = stpcpy(to > first ? stpcpy(to, "+") : to, names[bit]);
        }
    }
    return to;
}

/* As schedule_name has it, which takes too long for a trace. */
char *write_schedule(char *to, const outcome_t *outcome)
{
    to = stpcpy(outcome->is_underlying ? stpcpy(to, "underlying:") : to, outcome->algorithm);
    for (int level = 0; level < MAX_LEVELS && outcome->levels[level] != NULL; level++) {
        to = stpcpy(stpcpy(to, "/"), outcome->levels[level]);
    }
    return to;
}

static unsigned memory_of(const argument_t *argument)
{
    if (argument->bytes == 0) {
        return 0;
    }
    return argument->location.gpu != NULL ? ON_DEVICE : ON_HOST;
}

static void add_scheduled(outcome_t *outcome, const scheduled_t *scheduled)
{
    const schedule_t *schedule = &scheduled->decision.choice.schedule;
    outcome->scheduled = scheduled;
    outcome->paths = scheduled->execution.paths;
    outcome->model_seconds = scheduled->decision.choice.seconds;
    /* A call of one_launch that went cycle by cycle has simply run its shape. */
    if (scheduled->execution.why_in_cycles != NULL) {
        outcome->algorithm = schedule->levels[0]->name;
        return;
    }
    outcome->algorithm = schedule->algorithm->name;
    const int levels = schedule_names_levels(schedule) ? schedule->hierarchy.levels : 0;
    for (int level = 0; level < levels; level++) {
        outcome->levels[level] = schedule->levels[level]->name;
    }
}

static void add_irregular(outcome_t *outcome, const operation_t *operation)
{
    const routing_t *routing = &operation->routing;
    if (routing->rule != NULL) {
        outcome->algorithm = routing->rule->algorithm->name;
    } else if (outcome->scheduled == NULL) {
        outcome->algorithm = "point_to_point";
    }
    if (operation->irregular != NULL &&
        call_gpu(&operation->irregular->short_blocks.blocks.call) != NULL) {
        outcome->paths |= PATH_STAGED;
    }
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

static outcome_t outcome_of(const operation_t *operation, double seconds)
{
    const call_t *call = operation->call;
    const routing_t *routing = &operation->routing;
    outcome_t outcome = {"kernel", .memories = memory_of(&call->send) | memory_of(&call->receive),
                         .bytes = call->payload_bytes, .seconds = seconds};
    if (routing->fallback != NULL) {
        outcome.algorithm = routing->fallback;
        outcome.is_underlying = true;
        outcome.paths = call_gpu(call) != NULL ? PATH_STAGED : 0;
        return outcome;
    }
    if (routing->route == &route_short) {
        outcome.algorithm = "short";
        outcome.paths = paths_of_short_call(&operation->short_call);
    }
    if (routing_has_plan(routing) && operation->scheduled.plan != NULL) {
        add_scheduled(&outcome, &operation->scheduled);
    }
    if (call_is_irregular(call)) {
        add_irregular(&outcome, operation);
    }
    outcome.paths |= ompi_comm_size(call->comm) == 1 ? PATH_LOCAL : 0;
    return outcome;
}

static void tell_tool(call_findings_t *findings, const outcome_t *outcome)
{
    write_schedule(findings->schedule.text, outcome);
    write_flags(findings->path.text, outcome->paths, path_names, PATH_BITS);
    findings->was_refused =
        outcome->scheduled != NULL && outcome->scheduled->decision.choice.refused != NULL;
}

void outcome_publish(const operation_t *operation, double seconds)
{
    const outcome_t outcome = outcome_of(operation, seconds);
    const bool has_buffers = operation->call->function->id != ID_barrier;
    engine_lock();
    if (report_is_on() && has_buffers) {
        report_add(operation, &outcome);
    }
    if (counters_are_read && has_buffers) {
        counters_add(operation, &outcome);
    }
    if (operation->call->module->findings != NULL) {
        tell_tool(operation->call->module->findings, &outcome);
    }
    if (trace_is_on()) {
        trace_add(operation, &outcome);
    }
    engine_unlock();
}
