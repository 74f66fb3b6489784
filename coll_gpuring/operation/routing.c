#include "operation/routing.h"

#include "call/blocks.h"
#include "call/reductions.h"
#include "cuda/batch.h"
#include "operation/short/role.h"
#include "settings/current.h"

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
    if (OMPI_COMM_IS_INTER(call->comm)) {
        return "intercommunicator";
    }
    if (settings.route == ROUTE_NONE) {
        return "route_none";
    }
    /* Only Open MPI's own algorithms end when a process fails or a communicator is revoked. */
    if (fault_tolerance_is_on() && !call_is_local(call)) {
        return "fault_tolerance";
    }
    if (call->op != NULL && routing->reduction == REDUCTION_NONE) {
        return ompi_op_is_intrinsic(call->op) ? "no_kernel" : "user_operator";
    }
    return may_be_open_mpis_own(call) ? "small" : NULL;
}

static route_t fall_back(routing_t *routing, const char *reason)
{
    routing->fallback = reason;
    return ROUTE_UNDERLYING;
}

/* All ranks must answer alike, so only the user's promise, route=device, lets the memory count. */
static route_t choose_route(const call_t *call, routing_t *routing)
{
    const char *obstacle = obstacle_to_all_routes(call, routing);
    if (obstacle != NULL) {
        return fall_back(routing, obstacle);
    }
    if (call_is_local(call)) {
        return call_gpu(call) != NULL ? ROUTE_LOCAL : fall_back(routing, "host");
    }
    if (call_is_irregular(call)) {
        return ROUTE_BLOCKS;
    }
    const bool is_average = reduction_is_average(routing->reduction);
    if (is_small(call, routing)) {
        if (short_route_serves(call, routing, short_area_bytes(settings.small_bytes))) {
            return ROUTE_SHORT;
        }
        /* Open MPI cannot compute an average. */
        return is_average ? ROUTE_SCHEDULED : fall_back(routing, reason_for_short(call));
    }
    if (routes_by_memory(call) && call_gpu(call) == NULL && !is_average &&
        routing->order == ORDER_ANY) {
        return fall_back(routing, "host");
    }
    return may_be_short(call, routing) ? ROUTE_SHORT : ROUTE_SCHEDULED;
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

routing_t routing_of(const call_t *call, const rules_t *rules)
{
    routing_t routing = {.reduction = REDUCTION_NONE};
    if (call->op != NULL) {
        routing.reduction = reduction_for(call->op, call->receive.type);
        routing.order = settings.reproducible ? reduction_order(routing.reduction) : ORDER_ANY;
    }
    if (rules != NULL && follows_rules(call)) {
        routing.rules = rules;
        routing.rule = rules_match(rules, call->function->collective, call->payload_bytes, NULL);
    }
    routing.route = choose_route(call, &routing);
    if (routing.route == ROUTE_BLOCKS) {
        routing.short_block_bytes = short_block_bytes(routing.rule);
    }
    return routing;
}

static bool check_average(const call_t *call, const routing_t *routing)
{
    if (call_is_local(call) || collective_is_scan(call->function->collective)) {
        return FAIL("an average serves only Allreduce, Reduce and Reduce_scatter");
    }
    if (routing->reduction == REDUCTION_NONE) {
        return FAIL("an average needs a commutative operator, and a floating-point type of at most "
                    "64 bits a number, without gaps");
    }
    if (routing->fallback != NULL) {
        return FAIL("an average needs gpuring's schedules, and this call is for underlying:%s",
                    routing->fallback);
    }
    return true;
}

bool routing_check(const call_t *call, const routing_t *routing, const rules_t *rules)
{
    if (rules == NULL && follows_rules(call) && !may_be_open_mpis_own(call)) {
        return false; /* with the error that hints_rules has left */
    }
    if (call->op == NULL || call->payload_bytes == 0) {
        return true;
    }
    if (!operator_check_type(call->op, call->receive.type)) {
        return false;
    }
    if (!operator_is_average(call->op)) {
        return true;
    }
    return check_average(call, routing);
}
