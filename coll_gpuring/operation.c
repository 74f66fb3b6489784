#include "operation.h"

#include "component.h"
#include "help.h"
#include "report.h"
#include "support/clock.h"
#include "support/fault.h"

int error_from_fault(const call_t *call)
{
    char text[MPI_MAX_ERROR_STRING];
    snprintf(text, sizeof text, "gpuring %s: %s", call_name(call), fault_cause());
    help_show("call-failed", call_name(call), call->comm->c_name, ompi_comm_rank(call->comm),
              own_node_name(), fault_cause());
    int code;
    return PMPI_Add_error_code(MPI_ERR_OTHER, &code) == MPI_SUCCESS &&
                   PMPI_Add_error_string(code, text) == MPI_SUCCESS
               ? code
               : MPI_ERR_OTHER;
}

static void enter(operation_t *operation, phase_t phase)
{
    const char *const names[] = {[PHASE_LOAD] = "load",
                                 [PHASE_RUN] = operation->routing.route->name,
                                 [PHASE_STORE] = "store",
                                 [PHASE_OVER] = NULL};
    operation->phase = phase;
    range_switch(&operation->phase_range, names[phase]);
    if (phase == PHASE_OVER) {
        range_switch(&operation->call_range, NULL);
    }
}

static void fail(operation_t *operation)
{
    if (operation->routing.route->abandon != NULL) {
        operation->routing.route->abandon(operation);
    }
    operation->status = error_from_fault(operation->call);
    staging_drain(&operation->staging);
    enter(operation, PHASE_OVER);
}

int operation_prepare(operation_t *operation, const call_t *call, const routing_t *routing)
{
    *operation = (operation_t){.call = call, .routing = *routing, .phase = PHASE_OVER};
    if (!routing->route->prepare(operation)) {
        fail(operation);
    }
    return operation->status;
}

int operation_release(operation_t *operation)
{
    const bool released = operation->routing.route->release(operation);
    const bool ok = staging_release(&operation->staging) && released;
    return ok || operation->status != MPI_SUCCESS ? MPI_SUCCESS : error_from_fault(operation->call);
}

void operation_start(operation_t *operation)
{
    operation->start_time = settings.report != REPORT_NONE ? clock_seconds() : 0;
    operation->status = MPI_SUCCESS;
    range_switch(&operation->call_range, call_name(operation->call));
    enter(operation, PHASE_LOAD);
    if (!staging_load(&operation->staging)) {
        fail(operation);
    }
}

/* Sets `done` at the end of the present phase. */
static bool step(operation_t *operation, bool *busy, bool *done)
{
    if (operation->phase != PHASE_RUN) {
        return staging_poll(&operation->staging, done);
    }
    return operation->routing.route->progress(operation, busy, done) &&
           (!*done || operation->status != MPI_SUCCESS ||
            staging_store(&operation->staging, operation->result_offset));
}

bool operation_progress(operation_t *operation)
{
    bool busy = false;
    while (!operation_is_over(operation)) {
        bool done = false;
        if (!step(operation, &busy, &done)) {
            fail(operation);
            return true;
        }
        if (!done) {
            return busy;
        }
        busy = true;
        enter(operation, operation->phase + 1);
        if (operation_is_over(operation) && settings.report != REPORT_NONE) {
            report_add(operation, clock_seconds() - operation->start_time);
        }
    }
    return busy;
}
