/*
 * Composes an alltoall. A virtual rank is a number with one digit per level, and level i passes
 * each block to the member that has its destination's digit i. So a rank always holds one block per
 * virtual rank number: the digits of the levels that are done name its source, and the others its
 * destination.
 *
 * The axis has the outgoing blocks, which end with the rank's own; the incoming ones, which begin
 * with that same block; and for each level but the last, the blocks that it leaves in transit.
 */
#include "algorithms/exchange.h"

#include "algorithms/composition.h"

struct exchange_route {
    const topology_t *topology;
    const plan_t *plan;
    int vrank;
    int digit_value[MAX_LEVELS + 1];
};

static int digit(const exchange_route_t *route, int vrank, int level)
{
    return vrank % route->digit_value[level + 1] / route->digit_value[level];
}

static int outgoing_block(const exchange_route_t *route, int destination)
{
    return wrap(destination - route->vrank - 1, route->topology->size);
}

static int incoming_block(const exchange_route_t *route, int source)
{
    return route->topology->size - 1 + wrap(source - route->vrank, route->topology->size);
}

/* Where a block lies after `done` levels. Those that were to pass it to this rank left it alone. */
static int block_after(const exchange_route_t *route, int done, int number)
{
    while (done > 0 && digit(route, number, done - 1) == digit(route, route->vrank, done - 1)) {
        done--;
    }
    if (done == 0) {
        return outgoing_block(route, number);
    }
    const bool arrived =
        number / route->digit_value[done] == route->vrank / route->digit_value[done];
    return arrived ? incoming_block(route, number)
                   : (done + 1) * route->topology->size - 1 + number;
}

static int vrank_of_member(const exchange_route_t *route, int level, int member)
{
    return route->vrank + (member - digit(route, route->vrank, level)) * route->digit_value[level];
}

/* One message: the blocks whose digit is the member's number, as they lie after `done` levels. */
static void add_message(const exchange_group_t *exchange, step_fn *step, int member, int done)
{
    const exchange_route_t *route = exchange->route;
    const int run = route->digit_value[exchange->level];
    member = wrap(member, exchange->size);
    step(exchange->plan, route->topology->rank_at[vrank_of_member(route, exchange->level, member)],
         (range_t){0, 0});
    for (int first = member * run; first < route->topology->size; first += run * exchange->size) {
        for (int number = first; number < first + run; number++) {
            const int block = block_after(route, done, number);
            plan_extend(exchange->plan, plan_block_range(route->plan, block, block + 1));
        }
    }
}

void exchange_send(const exchange_group_t *exchange, int member)
{
    add_message(exchange, plan_offer, member, exchange->level);
}

void exchange_receive(const exchange_group_t *exchange, int member)
{
    add_message(exchange, plan_receive, member, exchange->level + 1);
}

static slice_t members_in_pod(const exchange_route_t *route, int level, int size)
{
    const tier_t *pods = &route->topology->pod_vranks;
    const int *pod = &pods->start[tier_cluster_of(pods, route->vrank)];
    int begin;
    int end;
    PARTITION_POINT(begin, size, vrank_of_member(route, level, begin) < pod[0]);
    PARTITION_POINT(end, size, vrank_of_member(route, level, end) < pod[1]);
    return (slice_t){begin, end - begin};
}

void compose_exchange(plan_builder_t *builder, const topology_t *topology,
                      const plan_request_t *request, plan_t *plan)
{
    const hierarchy_t *hierarchy = &request->schedule.hierarchy;
    if (!plan_cut_axis(plan, (hierarchy->levels + 1) * topology->size - 1)) {
        builder->failed = true;
        return;
    }
    plan->inputs = topology->size;
    plan->outputs = (slice_t){topology->size - 1, topology->size};
    exchange_route_t route = {topology, plan, topology->vrank_of[request->rank], {1}};
    for (int vrank = 0; vrank < topology->size; vrank++) {
        plan->block_owner[outgoing_block(&route, vrank)] = topology->rank_at[vrank];
        plan->block_owner[incoming_block(&route, vrank)] = topology->rank_at[vrank];
    }
    int rounds = 0;
    for (int level = 0; level < hierarchy->levels; level++) {
        const int size = schedule_group_size(topology, hierarchy, level);
        route.digit_value[level + 1] = route.digit_value[level] * size;
        const exchange_group_t exchange = {.plan = builder,
                                           .size = size,
                                           .self = digit(&route, route.vrank, level),
                                           .pod = members_in_pod(&route, level, size),
                                           .route = &route,
                                           .level = level};
        const int begin = plan_mark(builder);
        plan_begin_round(builder, 0);
        request->schedule.levels[level]->exchange.build(&exchange);
        plan_delay(builder, begin, rounds);
        /* Below the top, all groups are alike and in one lane, so all end in the same round. */
        rounds += size > 1 ? builder->round + 1 : 0;
    }
}
