/* Takes a call from its entry point to its operation. */
#include "coll_gpuring.h"

#include "errors/display.h"
#include "operation/capture_check.h"
#include "operation/kept.h"
#include "operation/log.h"
#include "operation/routing.h"
#include "operation/underlying.h"
#include "progress/drive.h"
#include "progress/enqueue.h"
#include "progress/request.h"

/* Open MPI has already returned on those ranks that gave an empty payload a count of zero. */
static bool is_empty_everywhere(const call_t *call)
{
    const collective_t collective = call->function->collective;
    return call->vector_bytes == 0 && collective != NO_SCHEDULE && !call_is_irregular(call) &&
           !OMPI_COMM_IS_INTER(call->comm) && !may_be_open_mpis_own(call);
}

static int do_nothing(const call_t *call, ompi_request_t **request)
{
    if (call->form == FORM_NONBLOCKING) {
        *request = &ompi_request_empty;
    }
    /* Open MPI 5's Fortran bindings take every persistent request for a collective's, and write to
     * it. */
    if (call->form == FORM_PERSISTENT && !request_create(call, NULL, request)) {
        return report_error(call);
    }
    return MPI_SUCCESS;
}

/* Open MPI does not bring every rank here if it has no part on an intercommunicator. */
static bool is_numbered(const call_t *call)
{
    return !call_is_local(call) && !OMPI_COMM_IS_INTER(call->comm) && !may_be_open_mpis_own(call);
}

/*
 * Gives the call its number, for the user, and its ordinal, for its messages. Only the ordinal
 * counts the neighbourhood calls. Open MPI returns from two of those at once on a rank whose count
 * is 0 or that has no neighbours, so they count for nothing, and take the odd value in between.
 */
static inline void number_call(call_t *call)
{
    module_t *module = call->module;
    const function_id_t id = call->function->id;
    const bool some_ranks_may_miss =
        call->form == FORM_BLOCKING && (id == ID_neighbor_allgather || id == ID_neighbor_alltoall);
    if (!function_is_neighbourly(id)) {
        call->number = module->calls + 1;
        /* Another thread may read it, to answer a roll call. */
        __atomic_store_n(&module->calls, call->number, __ATOMIC_RELAXED);
    } else if (!some_ranks_may_miss) {
        module->neighbourhood_calls++;
    }
    call->ordinal = 2 * (module->calls + module->neighbourhood_calls + 1) + some_ranks_may_miss;
}

/* The named stream may be that of a receive buffer on another GPU, which is empty on this rank. */
static bool locate_stream(call_t *call)
{
    gpu_t *sender = call->send.location.gpu;
    const program_stream_t stream = call->module->hints.stream;
    if (stream == PROGRAM_DEFAULT_STREAM || sender == NULL || call->receive.parts == 0 ||
        call->receive.bytes > 0) {
        return true;
    }
    bool is_senders = true;
    location_t receiver;
    if (!IN_CONTEXT(sender, program_stream_is_on(stream, sender, &is_senders)) ||
        !gpu_locate(call->receive.address, &receiver)) {
        return false;
    }
    call->stream_gpu = is_senders ? sender : receiver.gpu;
    return true;
}

/* Runs a blocking call to its end, and gives any other to its request. */
static int run(operation_t *operation, ompi_request_t **request)
{
    if (operation->status == MPI_SUCCESS) {
        if (operation->call.form == FORM_BLOCKING) {
            drive_to_end(operation);
        } else if (request_create(&operation->call, operation, request)) {
            return MPI_SUCCESS;
        } else {
            operation_fail(operation);
        }
    }
    const int status = operation->status;
    const int released = operation_release(operation);
    kept_give_back(operation);
    return status != MPI_SUCCESS ? status : released;
}

int dispatch_kept(operation_t *operation, ompi_request_t **request)
{
    number_call(&operation->call);
    operation->signature.ordinal = operation->call.ordinal;
    if (log_is_on(VERBOSE_CALLS)) {
        log_route(&operation->call, &operation->routing);
    }
    return run(operation, request);
}

static int prepare_and_run(call_t *call, ompi_request_t **request)
{
    module_t *module = call->module;
    const parameters_t parameters = parameters_of(call);
    call->function->describe(call);
    if (is_empty_everywhere(call)) {
        return do_nothing(call, request);
    }
    const bool is_located =
        argument_locate(&call->send) && argument_locate(&call->receive) && locate_stream(call);
    if (is_located && call->form != FORM_PERSISTENT && !call_check_capture(call)) {
        return report_error(call);
    }
    if (is_numbered(call)) {
        number_call(call);
        module->errors_are_fatal = call->comm->error_handler == MPI_ERRORS_ARE_FATAL;
    }
    if (!is_located) {
        const routing_t routing = routing_of(call, &settings.rules);
        return fail_call(call, &routing);
    }
    if (call_gpu(call) != NULL && call->number != 0 && module->first_gpu == NULL) {
        module->first_gpu = call_gpu(call);
        module->first_gpu_call = call->number;
    }
    const rules_t *rules = hints_rules(&module->hints);
    const routing_t routing = routing_of(call, rules);
    if (!routing_check(call, &routing, rules)) {
        return report_error(call);
    }
    log_route(call, &routing);
    operation_t *operation = operation_create(call, &routing, call_is_keepable(call, &routing));
    if (operation == NULL) {
        return fail_call(call, &routing);
    }
    operation->parameters = parameters;
    operation->rules_version = module->rules_version;
    return run(operation, request);
}

static int prepare_persistent(call_t *call, ompi_request_t **request)
{
    bool is_for_streams;
    if (!enqueue_is_asked_for(call->info, &is_for_streams)) {
        return report_error(call);
    }
    const int status = prepare_and_run(call, request);
    if (status != MPI_SUCCESS || !is_for_streams) {
        return status;
    }
    return enqueue_prepare(call, request);
}

int dispatch(call_t *call, ompi_request_t **request)
{
    if (is_inside_underlying()) {
        return call->function->call_underlying(call, request);
    }
    if (call->form == FORM_PERSISTENT) {
        return prepare_persistent(call, request);
    }
    if (call->form == FORM_NONBLOCKING) {
        return prepare_and_run(call, request);
    }
    gpu_visit_begin();
    const int status = prepare_and_run(call, request);
    if (!gpu_visit_end() && status == MPI_SUCCESS) {
        return report_error(call);
    }
    return status;
}
