#include "algorithms/select/planner.h"

#include "support/error.h"

enum {
    CACHED = 64
};

typedef struct {
    collective_t collective;
    size_t bytes;
    const rule_t *rule;
    order_t order;
    decision_t decision;
} cached_decision_t;

typedef struct {
    plan_request_t request;
    plan_t *plan;
    int borrowers;
} cached_plan_t;

/* Both caches grow on demand, and once full are overwritten in turn. Borrowed plans stay. */
struct planner {
    const topology_t *topology;
    const tuning_t *tuning;
    ARRAY(cached_decision_t) decisions;
    ARRAY(cached_plan_t) plans;
    unsigned decisions_replaced, plans_replaced;
};

planner_t *planner_create(const topology_t *topology, const tuning_t *tuning)
{
    planner_t *planner = allocate(1, sizeof *planner);
    if (planner != NULL) {
        *planner = (planner_t){.topology = topology, .tuning = tuning};
    }
    return planner;
}

void planner_destroy(planner_t *planner)
{
    if (planner == NULL) {
        return;
    }
    for (int i = 0; i < planner->plans.count; i++) {
        plan_destroy(planner->plans.items[i].plan);
    }
    free(planner->plans.items);
    free(planner->decisions.items);
    free(planner);
}

decision_t planner_decide(planner_t *planner, collective_t collective, size_t bytes,
                          const rule_t *rule, order_t order)
{
    bytes = size_class(bytes);
    for (int i = 0; i < planner->decisions.count; i++) {
        const cached_decision_t *cached = &planner->decisions.items[i];
        if (cached->bytes == bytes && cached->collective == collective && cached->rule == rule &&
            cached->order == order) {
            return cached->decision;
        }
    }

    const question_t question = {
        planner->topology, planner->tuning, collective, bytes, rule, order};
    const choice_t choice = select_schedule(&question);
    phrase_t summary = schedule_name(&choice.schedule);
    phrase_add(&summary, " %d %zu %d", choice.schedule.channels, choice.tile_bytes,
               choice.pipelining.pipelines);
    const cached_decision_t fresh = {
        collective, bytes, rule, order, {choice, (uint32_t)text_hash(summary.text)}};
    if (planner->decisions.count == CACHED) {
        planner->decisions.items[planner->decisions_replaced++ % CACHED] = fresh;
    } else {
        (void)ARRAY_PUSH(planner->decisions, fresh); /* without memory, it is just not cached */
    }
    return fresh.decision;
}

/* A place for another plan, or NULL. */
static cached_plan_t *make_room(planner_t *planner)
{
    const unsigned count = (unsigned)planner->plans.count;
    for (unsigned tries = 0; count >= CACHED && tries < count; tries++) {
        cached_plan_t *victim = &planner->plans.items[planner->plans_replaced++ % count];
        if (victim->borrowers == 0) {
            plan_destroy(victim->plan);
            return victim;
        }
    }
    return ARRAY_PUSH(planner->plans, (cached_plan_t){0}) ? ARRAY_LAST(planner->plans) : NULL;
}

const plan_t *planner_borrow(planner_t *planner, const plan_request_t *request)
{
    for (int i = 0; i < planner->plans.count; i++) {
        cached_plan_t *cached = &planner->plans.items[i];
        if (cached->request.collective == request->collective &&
            cached->request.root == request->root && cached->request.buffers == request->buffers &&
            schedule_equal(&cached->request.schedule, &request->schedule)) {
            cached->borrowers++;
            return cached->plan;
        }
    }

    plan_t *plan = schedule_plan(planner->topology, request);
    if (plan == NULL) {
        return NULL;
    }
    cached_plan_t *place = make_room(planner);
    if (place == NULL) {
        plan_destroy(plan);
        error_set("out of host memory for a plan");
        return NULL;
    }
    *place = (cached_plan_t){*request, plan, 1};
    return plan;
}

void planner_give_back(planner_t *planner, const plan_t *plan)
{
    for (int i = 0; i < planner->plans.count; i++) {
        if (planner->plans.items[i].plan == plan) {
            planner->plans.items[i].borrowers--;
            return;
        }
    }
}
