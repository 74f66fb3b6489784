#include "algorithms/plan.h"

#include "support/array.h"
#include "support/fault.h"

bool plan_cut_axis(plan_t *plan, int blocks)
{
    plan->blocks = blocks;
    plan->block_length = AXIS_LENGTH / (position_t)blocks;
    plan->block_owner = allocate((size_t)blocks, sizeof *plan->block_owner);
    return plan->block_owner != NULL;
}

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

/* Several times faster than qsort on the tens of thousands of positions of a large plan. */
static void radix_sort(position_t *positions, position_t *spare, int count)
{
    for (int shift = 0; shift < 32; shift += 8) {
        const position_t *from = shift % 16 == 0 ? positions : spare;
        position_t *to = shift % 16 == 0 ? spare : positions;
        int next[257] = {0};
        for (int i = 0; i < count; i++) {
            next[(from[i] >> shift & 255) + 1]++;
        }
        for (int digit = 1; digit < 256; digit++) {
            next[digit] += next[digit - 1];
        }
        for (int i = 0; i < count; i++) {
            to[next[from[i] >> shift & 255]++] = from[i];
        }
    }
}

int sort_positions(position_t *positions, int count)
{
    position_t *spare = count > 64 ? calloc((size_t)count, sizeof *spare) : NULL;
    if (spare != NULL) {
        radix_sort(positions, spare, count);
    } else {
        qsort(positions, (size_t)count, sizeof *positions, compare_positions);
    }
    free(spare);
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
    /* Without a branch on the data, which would be mispredicted half of the time. */
    int found = 0;
    for (; count > 1; count -= count / 2) {
        found += positions[found + count / 2] <= position ? count / 2 : 0;
    }
    return found;
}
