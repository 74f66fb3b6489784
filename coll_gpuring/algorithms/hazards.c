#include "algorithms/hazards.h"

#include "support/fault.h"

static int current_op(const hazards_t *hazards)
{
    return hazards->last_successor.count - 1;
}

/* NULL for the input, which nothing writes, and after a failure. */
static history_t *history_of(hazards_t *hazards, buffer_t buffer, int cell)
{
    if (buffer == BUFFER_INPUT || hazards->failed) {
        return NULL;
    }
    if (hazards->history[buffer] == NULL) {
        history_t *history = allocate((size_t)hazards->cells, sizeof *history);
        if (history == NULL) {
            hazards->failed = true;
            return NULL;
        }
        for (int i = 0; i < hazards->cells; i++) {
            history[i] = (history_t){NONE, NONE};
        }
        hazards->history[buffer] = history;
    }
    return &hazards->history[buffer][cell];
}

void hazards_begin_op(hazards_t *hazards)
{
    hazards->failed |= !ARRAY_PUSH(hazards->last_successor, NONE);
}

void hazards_follow(hazards_t *hazards, int op)
{
    const int current = current_op(hazards);
    if (hazards->failed || op == NONE || op == current ||
        hazards->last_successor.items[op] == current) {
        return;
    }
    hazards->last_successor.items[op] = current;
    hazards->failed |= !ARRAY_PUSH(hazards->order, (precedence_t){op, current});
}

void hazards_follow_all(hazards_t *hazards, int first)
{
    for (int op = first; op < current_op(hazards); op++) {
        if (hazards->last_successor.items[op] == NONE) { /* otherwise its successor is followed */
            hazards_follow(hazards, op);
        }
    }
}

void hazards_read(hazards_t *hazards, buffer_t buffer, int cell)
{
    history_t *history = history_of(hazards, buffer, cell);
    if (history == NULL) {
        return;
    }
    hazards_follow(hazards, history->writer);

    /* Cells with the same past share a link, which keeps a wide span's cost in memory constant. */
    const read_t read = {current_op(hazards), history->readers};
    const int last = hazards->reads.count - 1;
    if (last < 0 || memcmp(&hazards->reads.items[last], &read, sizeof read) != 0) {
        hazards->failed |= !ARRAY_PUSH(hazards->reads, read);
    }
    history->readers = hazards->reads.count - 1;
}

void hazards_write(hazards_t *hazards, buffer_t buffer, int cell)
{
    history_t *history = history_of(hazards, buffer, cell);
    if (history == NULL) {
        return;
    }
    if (history->readers == NONE) {
        hazards_follow(hazards, history->writer); /* otherwise the readers already follow it */
    }
    for (int i = history->readers; i != NONE; i = hazards->reads.items[i].next) {
        hazards_follow(hazards, hazards->reads.items[i].op);
    }
    *history = (history_t){current_op(hazards), NONE};
}

bool hazards_apply(const hazards_t *hazards, plan_t *plan)
{
    const precedence_t *order = hazards->order.items;
    plan->successors = allocate((size_t)hazards->order.count, sizeof *plan->successors);
    if (plan->successors == NULL || hazards->failed) {
        return false;
    }
    for (int i = 0; i < hazards->order.count; i++) {
        plan->ops[order[i].before].successors.count++;
        plan->ops[order[i].after].predecessors++;
    }
    for (int op = 0, used = 0; op < plan->op_count; op++) {
        const int count = plan->ops[op].successors.count;
        plan->ops[op].successors = (slice_t){used, 0};
        used += count;
    }
    for (int i = 0; i < hazards->order.count; i++) {
        slice_t *successors = &plan->ops[order[i].before].successors;
        plan->successors[successors->first + successors->count++] = order[i].after;
    }
    return true;
}

void hazards_release(hazards_t *hazards)
{
    for (int buffer = 0; buffer < BUFFER_COUNT; buffer++) {
        free(hazards->history[buffer]);
    }
    free(hazards->reads.items);
    free(hazards->order.items);
    free(hazards->last_successor.items);
}
