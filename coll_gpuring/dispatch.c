#include "coll_gpuring.h"

#include "call/blocks.h"
#include "call/reductions.h"
#include "cuda/batch.h"
#include "diagnosis/errors.h"
#include "numbering.h"
#include "routes/decisions.h"
#include "routes/outcome.h"
#include "routes/short/role.h"
#include "settings/current.h"
#include "support/error.h"
#include "support/log.h"

/*
 * Open MPI creates communicators with such calls. It makes them from a progress callback, in an
 * order that differs between ranks, so they must not take a call number.
 */
static bool may_be_open_mpis_own(const call_t *call)
{
    const collective_t collective = call->function->collective;
    const bool reduces_an_int = (collective == ALLREDUCE || collective == REDUCE) &&
                                call->receive.type == MPI_INT && call->receive.count == 1;
    return call->form == FORM_NONBLOCKING &&
           (reduces_an_int || (collective == BCAST && call->payload_bytes == sizeof(int)) ||
            (call->op != NULL && call->payload_bytes == 0));
}

/* In one node the ranks tell one another where their buffers lie, and need no promise. */
static bool routes_by_memory(const call_t *call)
{
    return settings.route == ROUTE_DEVICE && !call->module->in_one_node;
}

/* Whether the call would be short, were it of a kind that the short route serves. */
static bool is_small(const call_t *call, const routing_t *routing)
{
    if (call->function->collective == NO_SCHEDULE) {
        return true;
    }
    return call->payload_bytes <= settings.small_bytes && settings.route != ROUTE_ALL &&
           routing->rule == NULL && routing->order == ORDER_ANY && !routes_by_memory(call);
}

static bool short_route_serves(const call_t *call, const routing_t *routing, size_t area_bytes)
{
    const module_t *module = call->module;
    const int size = ompi_comm_size(call->comm);
    const bool in_one_node = module->in_one_node && size <= SHORT_MOST_MEMBERS;
    if (module->has_network_collectives) {
        return false;
    }
    if (reduction_is_average(routing->reduction) && !(in_one_node && size <= BATCH_ROW_SOURCES)) {
        return false;
    }
    const locality_t *locality = module->locality;
    if (locality != NULL && locality_is_known(locality) &&
        short_is_declined(locality, call, routing->reduction)) {
        return false;
    }
    const short_shape_t shape = short_shape_of(call);
    return short_serves(&shape, size, in_one_node, area_bytes);
}

/*
 * Above small_bytes, the ranks may find on the board that the call is short after all. Open MPI
 * lets a Bcast's receiver pass its capacity, which may be long where the root's count is short.
 */
static bool may_be_short(const call_t *call, const routing_t *routing)
{
    const collective_t collective = call->function->collective;
    if (call->form != FORM_BLOCKING || !call->module->in_one_node ||
        ompi_comm_size(call->comm) == 1) {
        return false;
    }
    if (settings.route == ROUTE_ALL || routing->rule != NULL || routing->order != ORDER_ANY) {
        return false;
    }
    if (collective == BCAST) {
        return true;
    }
    return collective_is_of_the_five(collective) &&
           call->payload_bytes <= short_host_bytes(settings.small_bytes) &&
           short_route_serves(call, routing, short_node_area_bytes(settings.small_bytes));
}

/* Why only the underlying component can serve the call, or NULL. */
static const char *obstacle_to_all_routes(const call_t *call, const routing_t *routing)
{
    const bool is_local = call->function == &function_reduce_local;
    if (OMPI_COMM_IS_INTER(call->comm)) {
        return "intercommunicator";
    }
    /* Only Open MPI's own algorithms end when a process fails or a communicator is revoked. */
    if (fault_tolerance_is_on() && !is_local) {
        return "fault_tolerance";
    }
    if (call->op != NULL && routing->reduction == REDUCTION_NONE) {
        return ompi_op_is_intrinsic(call->op) ? "no_kernel" : "user_operator";
    }
    return may_be_open_mpis_own(call) ? "small" : NULL;
}

static const route_t *fall_back(routing_t *routing, const char *reason)
{
    routing->fallback = reason;
    return &route_underlying;
}

/* All ranks must answer alike, so only the user's promise, route=device, lets the memory count. */
static const route_t *choose_route(const call_t *call, routing_t *routing)
{
    const char *obstacle = obstacle_to_all_routes(call, routing);
    if (obstacle != NULL) {
        return fall_back(routing, obstacle);
    }
    if (call->function == &function_reduce_local) {
        return call_gpu(call) != NULL ? &route_local : fall_back(routing, "host");
    }
    if (call_is_irregular(call)) {
        return &route_irregular;
    }
    const bool is_average = reduction_is_average(routing->reduction);
    if (is_small(call, routing)) {
        if (short_route_serves(call, routing, short_area_bytes(settings.small_bytes))) {
            return &route_short;
        }
        /* Open MPI cannot compute an average. */
        return is_average ? &route_scheduled : fall_back(routing, reason_for_short(call));
    }
    if (routes_by_memory(call) && call_gpu(call) == NULL && !is_average &&
        routing->order == ORDER_ANY) {
        return fall_back(routing, "host");
    }
    return may_be_short(call, routing) ? &route_short : &route_scheduled;
}

/* A rank that exchanges nothing has no kind of memory, so route=device cannot go by that. */
static size_t short_block_bytes(const rule_t *rule)
{
    const bool wants_tiles =
        rule != NULL ? rule->algorithm != &algorithm_hierarchical : settings.route != ROUTE_AUTO;
    return wants_tiles ? 0 : settings.small_bytes;
}

/* The other irregular calls have one schedule only. */
static bool follows_rules(const call_t *call)
{
    return call->function->collective != NO_SCHEDULE &&
           (!call_is_irregular(call) || function_is_all_to_all(call->function->id));
}

/* The rules are NULL if they are malformed. */
static routing_t routing_of(const call_t *call, const rules_t *rules)
{
    routing_t routing = {.reduction = REDUCTION_NONE};
    if (call->op != NULL) {
        routing.reduction = reduction_for(call->op, call->receive.type);
        routing.order = settings.reproducible ? reduction_order(routing.reduction) : ORDER_ANY;
    }
    if (rules != NULL && follows_rules(call)) {
        routing.rule = rules_match(rules, call->function->collective, call->payload_bytes);
    }
    routing.route = choose_route(call, &routing);
    if (routing.route == &route_irregular) {
        routing.short_block_bytes = short_block_bytes(routing.rule);
    }
    return routing;
}

/* Open MPI has already returned on those ranks that gave an empty payload a count of zero. */
static bool is_empty_everywhere(const call_t *call)
{
    const collective_t collective = call->function->collective;
    return call->vector_bytes == 0 && collective != NO_SCHEDULE && !call_is_irregular(call) &&
           !OMPI_COMM_IS_INTER(call->comm) && !may_be_open_mpis_own(call);
}

/* Open MPI does not bring every rank here if it has no part on an intercommunicator. */
static bool is_numbered(const call_t *call)
{
    return call->function != &function_reduce_local && !OMPI_COMM_IS_INTER(call->comm) &&
           !may_be_open_mpis_own(call);
}

/* Open MPI 5's Fortran bindings take every persistent request for a collective's, and write to it.
 */
static int do_nothing(const call_t *call, ompi_request_t **request)
{
    if (call->form == FORM_PERSISTENT) {
        return request_create_empty(call, request);
    }
    if (call->form == FORM_NONBLOCKING) {
        *request = &ompi_request_empty;
    }
    return MPI_SUCCESS;
}

static int run_blocking(prepared_t *prepared)
{
    operation_t *operation = &prepared->operation;
    if (operation->status == MPI_SUCCESS) {
        operation_run(operation);
    }
    const int status = operation->status;
    const int released = prepared_finish(prepared);
    prepared_give_back(prepared);
    return status != MPI_SUCCESS ? status : released;
}

static int run(const call_t *call, const parameters_t *parameters, const routing_t *routing,
               ompi_request_t **request)
{
    if (log_is_on(VERBOSE_CALLS)) {
        log_route(call, routing);
    }
    prepared_t *prepared = prepared_create(call, parameters, routing);
    if (prepared == NULL) {
        return fail_call(call, routing);
    }
    if (call->form != FORM_BLOCKING) {
        return request_create(prepared, routing, request);
    }
    operation_prepare(&prepared->operation, &prepared->call, routing);
    return run_blocking(prepared);
}

int dispatch_again(prepared_t *prepared, ompi_request_t **request)
{
    call_t *call = &prepared->call;
    call->number = module_count_call(call->module);
    call->ordinal = prepared->operation.signature.ordinal = module_ordinal(call->module);
    if (log_is_on(VERBOSE_CALLS)) {
        log_route(call, &prepared->operation.routing);
    }
    return call->form == FORM_BLOCKING ? run_blocking(prepared)
                                       : request_create_again(prepared, request);
}

static bool check_average(const call_t *call, const routing_t *routing)
{
    if (call->function == &function_reduce_local ||
        collective_is_scan(call->function->collective)) {
        return FAIL("an average serves only Allreduce, Reduce and Reduce_scatter");
    }
    if (routing->reduction == REDUCTION_NONE) {
        return FAIL("an average needs a commutative operator, and a floating-point type of at most "
                    "64 bits a number, without gaps");
    }
    return routing->fallback == NULL ||
           FAIL("an average needs gpuring's schedules, and this call is for underlying:%s",
                routing->fallback);
}

static bool check_operator(const call_t *call, const routing_t *routing)
{
    if (call->op == NULL || call->payload_bytes == 0) {
        return true;
    }
    if (!operator_check_type(call->op, call->receive.type)) {
        return false;
    }
    return !operator_is_average(call->op) || check_average(call, routing);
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

static int route(call_t *call, ompi_request_t **request)
{
    const parameters_t parameters = parameters_of(call);
    call->function->describe(call);
    if (is_empty_everywhere(call)) {
        return do_nothing(call, request);
    }
    if (is_numbered(call)) {
        number_call(call, call->function->id);
    }
    const bool located =
        argument_locate(&call->send) && argument_locate(&call->receive) && locate_stream(call);
    const rules_t *rules = located ? hints_rules(&call->module->hints) : &settings.rules;
    const routing_t routing = routing_of(call, rules);
    if (!located) {
        return fail_call(call, &routing);
    }
    /* All ranks find these, so the communicator stays in step. */
    if ((rules == NULL && follows_rules(call) && !may_be_open_mpis_own(call)) ||
        !check_operator(call, &routing)) {
        return report_error(call->comm, call_name(call), call->number);
    }
    if (call->number != 0 || call_is_irregular(call)) {
        call->module->last_call_was_on_gpu = call_gpu(call) != NULL;
    }
    return run(call, &parameters, &routing, request);
}

/* The route reads the blocks from the arguments as passed. Only those who watch need their sizes.
 */
static int run_host_blocks(call_t *call, host_blocks_t *blocks, ompi_request_t **request)
{
    number_call(call, call->function->id);
    if (is_observed(call) || log_is_on(VERBOSE_CALLS)) {
        call->function->describe(call);
    }
    return run(call, &(parameters_t){0},
               &(routing_t){&route_host_blocks, .reduction = REDUCTION_NONE, .blocks = blocks},
               request);
}

int dispatch(call_t *call, ompi_request_t **request)
{
    if (is_inside_underlying(own_underlying_call())) {
        return call->function->call_underlying(call, request);
    }
    if (call_is_irregular(call)) {
        host_blocks_t blocks;
        if (host_blocks_list(&blocks, call)) {
            const int status = run_host_blocks(call, &blocks, request);
            host_blocks_release(&blocks);
            return status;
        }
        host_blocks_release(&blocks);
    }
    if (call->form != FORM_BLOCKING) {
        return route(call, request);
    }
    gpu_visit_begin();
    const int status = route(call, request);
    return gpu_visit_end() || status != MPI_SUCCESS
               ? status
               : report_error(call->comm, call_name(call), call->number);
}
