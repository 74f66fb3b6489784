#include "route.h"

#include "algorithms/one_launch.h"
#include "node/short_plan.h"
#include "output.h"

static bool is_in_one_node(const topology_t *topology)
{
    return topology->nodes.clusters == 1 && topology->size <= SHORT_MOST_MEMBERS;
}

/* A rule for one layout or kind of memory only chooses among the schedules. */
static bool is_routed_by_rule(const question_t *question, const settings_t *settings,
                              size_t payload)
{
    return rules_match(&settings->rules, question->collective, payload, NULL) != NULL;
}

static bool is_small(const question_t *question, const settings_t *settings, size_t payload)
{
    if (payload > settings->small_bytes || is_routed_by_rule(question, settings, payload) ||
        question->order != ORDER_ANY) {
        return false;
    }
    if (settings->route == ROUTE_DEVICE) {
        return question->topology->nodes.clusters == 1 && question->collective != ALLTOALLV;
    }
    return settings->route == ROUTE_AUTO;
}

static bool may_launch(const question_t *question, const settings_t *settings)
{
    const topology_t *topology = question->topology;
    if (!is_in_one_node(topology) || topology->size > ONE_LAUNCH_MOST_RANKS) {
        return false;
    }
    return collective_is_of_the_five(question->collective) && settings->tuning.model.mapping &&
           settings->shared_bytes > 0;
}

static bool is_short_on_the_host(const question_t *question, const settings_t *settings,
                                 size_t payload)
{
    if (is_routed_by_rule(question, settings, payload) || question->order != ORDER_ANY ||
        settings->route == ROUTE_ALL) {
        return false;
    }
    const topology_t *topology = question->topology;
    return is_in_one_node(topology) && topology->size > 1 && settings->shared_bytes > 0 &&
           collective_is_of_the_five(question->collective) &&
           payload <= short_host_bytes(settings->small_bytes);
}

planned_route_t planned_route(const question_t *question, const settings_t *settings,
                              size_t payload)
{
    if (settings->route == ROUTE_NONE) {
        return BY_OPEN_MPI;
    }
    if (!is_small(question, settings, payload)) {
        return is_short_on_the_host(question, settings, payload) ? BY_SCHEDULE_ON_GPUS
                                                                 : BY_SCHEDULE;
    }
    const topology_t *topology = question->topology;
    const short_shape_t shape = {question->collective, question->bytes, payload};
    if (!short_serves(&shape, topology->size, is_in_one_node(topology),
                      short_area_bytes(settings->small_bytes))) {
        return BY_OPEN_MPI;
    }
    return may_launch(question, settings) ? BY_SHORT_LAUNCH : BY_SHORT_ROUTE;
}

void print_short_call(const question_t *question, const settings_t *settings)
{
    const tier_t *nodes = &question->topology->nodes;
    printf("%s\n\n", describe_question(question).text);
    if (nodes->largest == 1 || settings->shared_bytes == 0) {
        puts("choice: short (but a blocking call goes to the stock components, since no ranks "
             "share memory)");
        puts("path: relayed");
    } else if (nodes->clusters > 1) {
        puts("choice: short");
        puts("path: shared, and relayed on one rank of each node");
    } else {
        puts("choice: short");
        puts("path: shared");
    }
    puts("GPU data is staged through the host. The cost model does not cover short calls; "
         "--set route=all\nshows the schedules.");
}

void print_route_remark(planned_route_t route)
{
    if (route == BY_SHORT_LAUNCH) {
        puts("short: unless all ranks are on mapped GPUs, this call goes through the node's "
             "shared memory");
    } else if (route == BY_SCHEDULE_ON_GPUS) {
        puts("short: on host buffers, a blocking call this small takes the short route instead");
    } else if (route == BY_SHORT_ROUTE) {
        puts("short: a call this small takes the short route instead of this schedule");
    }
}
