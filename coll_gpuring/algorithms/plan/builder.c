#include "algorithms/plan/builder.h"

static void add_step(plan_builder_t *plan, step_kind_t kind, const party_t *peers, int count,
                     range_t range)
{
    const step_t step = {
        kind, plan->round, {plan->ranges.count, 0}, .peers = {plan->peers.count, count}};
    plan->failed |= !ARRAY_PUSH(plan->steps, step);
    for (int i = 0; i < count; i++) {
        party_t peer = peers[i];
        if (peer.rank == plan->rank) {
            peer.rank = PEER_SELF;
        }
        plan->failed |= !ARRAY_PUSH(plan->peers, peer);
    }
    plan_extend(plan, range);
}

void plan_begin_round(plan_builder_t *plan, int round)
{
    plan->round = round;
}

void plan_offer(plan_builder_t *plan, int peer, range_t range)
{
    add_step(plan, STEP_OFFER, &(party_t){.rank = peer}, 1, range);
}

void plan_receive(plan_builder_t *plan, int peer, range_t range)
{
    add_step(plan, STEP_RECEIVE, &(party_t){.rank = peer}, 1, range);
}

void plan_reduce_from(plan_builder_t *plan, int own_weight, party_t peer, range_t range)
{
    const party_t operands[] = {{plan->rank, own_weight}, peer};
    add_step(plan, STEP_REDUCE, operands, LENGTH(operands), range);
}

void plan_reduce_all(plan_builder_t *plan, const party_t *operands, int count, range_t range)
{
    if (count > 1) {
        add_step(plan, STEP_REDUCE, operands, count, range);
    }
}

void plan_reweigh(plan_builder_t *plan, range_t range, int weight)
{
    if (!plan->failed) {
        plan->steps.items[plan->steps.count - 1].remainder = (remainder_t){range, weight};
    }
}

void plan_extend(plan_builder_t *plan, range_t range)
{
    if (plan->failed || range.begin == range.end) {
        return;
    }
    slice_t *ranges = &plan->steps.items[plan->steps.count - 1].ranges;
    range_t *last = ARRAY_LAST(plan->ranges);
    if (ranges->count > 0 && last != NULL && last->end == range.begin) {
        last->end = range.end;
    } else if (ARRAY_PUSH(plan->ranges, range)) {
        ranges->count++;
    } else {
        plan->failed = true;
    }
}

int plan_mark(const plan_builder_t *plan)
{
    return plan->steps.count;
}

void plan_mark_results(plan_builder_t *plan, int begin)
{
    for (int i = begin; i < plan->steps.count; i++) {
        plan->steps.items[i].is_result = !plan->is_partial;
    }
}

void plan_delay(plan_builder_t *plan, int begin, int rounds)
{
    for (int i = begin; i < plan->steps.count; i++) {
        plan->steps.items[i].round += rounds;
    }
}

static void mirror_step(plan_builder_t *plan, step_t step, int rounds)
{
    /* Each rank starts with the operand after its own, so that they do not all serve one reader. */
    int start = 0;
    for (int i = 0; i < step.peers.count; i++) {
        if (plan->peers.items[step.peers.first + i].rank == PEER_SELF) {
            start = i + 1;
        }
    }
    for (int i = 0; i < step.peers.count; i++) {
        const int peer = step.peers.first + (start + i) % step.peers.count;
        if (plan->peers.items[peer].rank != PEER_SELF) {
            const step_kind_t kind = step.kind == STEP_OFFER ? STEP_RECEIVE : STEP_OFFER;
            const step_t mirrored = {kind, rounds - 1 - step.round, step.ranges,
                                     .peers = {peer, 1}};
            plan->failed |= !ARRAY_PUSH(plan->steps, mirrored);
        }
    }
}

void plan_mirror(plan_builder_t *plan, int begin, int end, int rounds)
{
    for (int i = end - 1; i >= begin && !plan->failed; i--) {
        mirror_step(plan, plan->steps.items[i], rounds);
    }
}

void plan_reverse(plan_builder_t *plan, int begin, int rounds)
{
    const int end = plan_mark(plan);
    plan_mirror(plan, begin, end, rounds);
    if (begin < end && !plan->failed) {
        step_t *steps = plan->steps.items;
        memmove(&steps[begin], &steps[end], (size_t)(plan->steps.count - end) * sizeof *steps);
        plan->steps.count -= end - begin;
    }
}

void *plan_temporary(plan_builder_t *plan, int count, size_t item_bytes)
{
    void *memory = calloc((size_t)MAX(count, 1), item_bytes);
    if (memory == NULL || !ARRAY_PUSH(plan->temporaries, memory)) {
        free(memory);
        plan->failed = true;
        return NULL;
    }
    return memory;
}

void plan_builder_release(plan_builder_t *plan)
{
    for (int i = 0; i < plan->temporaries.count; i++) {
        free(plan->temporaries.items[i]);
    }
    free(plan->temporaries.items);
    free(plan->steps.items);
    free(plan->ranges.items);
    free(plan->peers.items);
}
