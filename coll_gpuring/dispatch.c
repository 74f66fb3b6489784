#include "dispatch.h"

#include "component.h"
#include "help.h"
#include "reductions.h"
#include "report.h"
#include "scheduled.h"
#include "staging.h"
#include "support/clock.h"
#include "support/fault.h"

/* Underlying algorithms call back into the communicator's functions, with host temporaries. */
static _Thread_local bool in_underlying_call;

/*
 * Why the call goes to the underlying component, or NULL if it takes a schedule. All ranks must
 * answer alike, so only the user's promise, route=device, lets the kind of memory count.
 */
static const char *fallback_reason(const call_t *call, reduction_t reduction, const rule_t *rule)
{
    if (OMPI_COMM_IS_INTER(call->comm)) {
        return "intercommunicator";
    }
    if (call->op != NULL && reduction == REDUCTION_NONE) {
        return ompi_op_is_intrinsic(call->op) ? "no_kernel" : "user_operator";
    }
    if (settings.route == ROUTE_DEVICE) {
        return call_gpu(call) != NULL ? NULL : "host";
    }
    const bool scheduled = settings.route == ROUTE_ALL || rule != NULL ||
                           call->payload_bytes > settings.small_bytes ||
                           reduction_is_miscomputed(reduction, call->type);
    return scheduled ? NULL : "small";
}

static int forward(const call_t *call, const void *send, void *receive)
{
    const bool outer = in_underlying_call;
    in_underlying_call = true;
    const int status = call->forward(call, send, receive);
    in_underlying_call = outer;
    return status;
}

static bool await(staging_t *staging)
{
    bool finished = false;
    while (staging_poll(staging, &finished) && !finished) {
        opal_progress();
    }
    return finished;
}

/* Leaves the underlying component's own status in `status`. */
static bool forward_staged(const call_t *call, int *status)
{
    staging_t staging;
    bool ok = staging_load(&staging, call, STAGE_FOR_UNDERLYING) && await(&staging);
    if (ok) {
        *status = forward(call, staging.send.address, staging.receive.address);
        ok = *status != OMPI_SUCCESS || (staging_store(&staging, 0) && await(&staging));
    }
    return staging_release(&staging) && ok;
}

static bool run_schedule(const call_t *call, reduction_t reduction, const rule_t *rule,
                         outcome_t *outcome)
{
    scheduled_t scheduled;
    bool ok = scheduled_start(&scheduled, call, reduction, rule);
    while (ok && !scheduled_is_complete(&scheduled)) {
        bool busy = false;
        ok = scheduled_progress(&scheduled, &busy);
        /* The application's own messages must move too, and this is where Open MPI yields. */
        if (!busy) {
            opal_progress();
        }
    }
    return scheduled_end(&scheduled, outcome) && ok;
}

static bool locate(argument_t *argument)
{
    return argument->count == 0 || type_bytes(argument->type) == 0 ||
           gpu_locate((const char *)argument->address + argument->type->super.true_lb,
                      &argument->location);
}

/* Prints the fault, and makes an error code of it for MPI_Error_string. */
static int error_from_fault(const call_t *call)
{
    char text[MPI_MAX_ERROR_STRING];
    snprintf(text, sizeof text, "gpuring %s: %s", call->name, fault_cause());
    help_show("call-failed", call->name, call->comm->c_name, ompi_comm_rank(call->comm),
              own_node_name(), fault_cause());
    int code;
    return PMPI_Add_error_code(MPI_ERR_OTHER, &code) == MPI_SUCCESS &&
                   PMPI_Add_error_string(code, text) == MPI_SUCCESS
               ? code
               : MPI_ERR_OTHER;
}

/* MPI forbids it, and Open MPI does not check. The schedule would read past the buffer. */
static bool check_block_size(const call_t *call)
{
    if (call->collective != ALLGATHER || call->in_place || OMPI_COMM_IS_INTER(call->comm)) {
        return true;
    }
    const size_t sent = call->send.count * type_bytes(call->send.type);
    return sent == call->payload_bytes ||
           FAIL("it sends %zu bytes, but receives %zu from each rank", sent, call->payload_bytes);
}

int dispatch(call_t *call)
{
    if (in_underlying_call) {
        return forward(call, call->send.address, (void *)call->receive.address);
    }
    /* Open MPI has already returned on those ranks that gave the empty payload a count of zero. */
    if (call->vector_bytes == 0 && !OMPI_COMM_IS_INTER(call->comm)) {
        return MPI_SUCCESS;
    }
    const double start = settings.report != REPORT_NONE ? clock_seconds() : 0;
    if (!check_block_size(call) || !locate(&call->send) || !locate(&call->receive)) {
        return error_from_fault(call);
    }

    const reduction_t reduction =
        call->op != NULL ? reduction_for(call->op, call->type) : REDUCTION_NONE;
    const rule_t *rule = rules_match(&settings.rules, call->collective, call->payload_bytes);
    outcome_t outcome;
    outcome.fallback = fallback_reason(call, reduction, rule);
    int status = MPI_SUCCESS;
    bool ok = true;
    if (outcome.fallback == NULL) {
        ok = run_schedule(call, reduction, rule, &outcome);
    } else if (call_gpu(call) != NULL) {
        ok = forward_staged(call, &status);
    } else {
        status = forward(call, call->send.address, (void *)call->receive.address);
    }
    if (ok && settings.report != REPORT_NONE) {
        report_add(call, &outcome, clock_seconds() - start);
    }
    return ok ? status : error_from_fault(call);
}
