#include "algorithms/select/planner.h"

#include "algorithms/irregular.h"
#include "support/error.h"

enum {
    CACHED = 64
};

typedef struct {
    question_t question;
    decision_t decision;
} cached_decision_t;

typedef struct {
    const topology_t *topology;
    plan_request_t request; /* with a copy of the pattern */
    plan_t *plan;
    int borrowers;
} cached_plan_t;

/* Both caches grow on demand, and once full are overwritten in turn. Borrowed plans stay. */
struct planner {
    ARRAY(cached_decision_t) decisions;
    ARRAY(cached_plan_t) plans;
    unsigned decisions_replaced, plans_replaced;
};

planner_t *planner_create(void)
{
    return allocate(1, sizeof(planner_t));
}

static void forget(const cached_plan_t *cached)
{
    plan_destroy(cached->plan);
    free((void *)cached->request.pattern);
}

void planner_destroy(planner_t *planner)
{
    if (planner == NULL) {
        return;
    }
    ARRAY_FOR_EACH (cached, planner->plans) {
        forget(cached);
    }
    free(planner->plans.items);
    free(planner->decisions.items);
    free(planner);
}

decision_t decision_for(const choice_t *choice)
{
    const schedule_t *schedule = &choice->schedule;
    const size_t numbers[] = {(size_t)schedule->channels, choice->tile_bytes,
                              (size_t)choice->pipelining.pipelines};
    uint64_t hash = hash_bytes(text_hash(schedule->algorithm->name), numbers, sizeof numbers);
    for (int level = 0; level < schedule->hierarchy.levels; level++) {
        const char *name = schedule->levels[level]->name;
        hash = hash_bytes(hash, name, strlen(name));
    }
    return (decision_t){*choice, (uint32_t)hash};
}

decision_t planner_decide(planner_t *planner, question_t question)
{
    question.bytes = size_class(question.bytes);
    ARRAY_FOR_EACH (cached, planner->decisions) {
        const question_t *asked = &cached->question;
        if (asked->bytes == question.bytes && asked->collective == question.collective &&
            asked->topology == question.topology && asked->rule == question.rule &&
            asked->order == question.order) {
            return cached->decision;
        }
    }

    const choice_t choice = select_schedule(&question);
    const cached_decision_t fresh = {question, decision_for(&choice)};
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
            forget(victim);
            return victim;
        }
    }
    return ARRAY_PUSH(planner->plans, (cached_plan_t){0}) ? ARRAY_LAST(planner->plans) : NULL;
}

const plan_t *planner_borrow(planner_t *planner, const topology_t *topology,
                             const plan_request_t *request)
{
    for (int i = 0; i < planner->plans.count; i++) {
        cached_plan_t *cached = &planner->plans.items[i];
        if (cached->topology == topology && cached->request.collective == request->collective &&
            cached->request.root == request->root && cached->request.buffers == request->buffers &&
            schedule_equal(&cached->request.schedule, &request->schedule) &&
            pattern_equal(cached->request.pattern, request->pattern)) {
            cached->borrowers++;
            return cached->plan;
        }
    }

    cached_plan_t fresh = {topology, *request, schedule_plan(topology, request), .borrowers = 1};
    fresh.request.pattern = request->pattern != NULL ? pattern_copy(request->pattern) : NULL;
    const bool is_whole =
        fresh.plan != NULL && pattern_equal(fresh.request.pattern, request->pattern);
    cached_plan_t *place = is_whole ? make_room(planner) : NULL;
    if (place == NULL) {
        forget(&fresh);
        error_set("out of host memory for a plan");
        return NULL;
    }
    *place = fresh;
    return fresh.plan;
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
