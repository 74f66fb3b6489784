#include "algorithms/plan.h"

#include "support/array.h"

void plan_destroy(plan_t *plan)
{
    if (plan == NULL) {
        return;
    }
    free(plan->ops);
    free(plan->pieces);
    free(plan->edges);
    free(plan->successors);
    free(plan->incoming);
    free(plan->peers);
    free(plan->block_owner);
    free(plan);
}

int plan_find_incoming(const plan_t *plan, int peer, int sequence)
{
    /* A peer's messages are consecutive, and numbered from 0. */
    int first;
    PARTITION_POINT(first, plan->incoming_count, plan->edges[plan->incoming[first]].peer < peer);
    if (sequence < 0 || sequence >= plan->incoming_count - first) {
        return -1;
    }
    const int edge = plan->incoming[first + sequence];
    return plan->edges[edge].peer == peer ? edge : -1;
}

static int compare_positions(const void *a, const void *b)
{
    return COMPARE(*(const position_t *)a, *(const position_t *)b);
}

int sort_positions(position_t *positions, int count)
{
    qsort(positions, (size_t)count, sizeof *positions, compare_positions);
    int distinct = count > 0;
    for (int i = 1; i < count; i++) {
        if (positions[i] != positions[distinct - 1]) {
            positions[distinct++] = positions[i];
        }
    }
    return distinct;
}

int find_position(const position_t *positions, int count, position_t position)
{
    int after;
    PARTITION_POINT(after, count, positions[after] <= position);
    return after - 1;
}
