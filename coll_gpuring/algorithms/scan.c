/*
 * Composes a scan, whose members are the ranks in order. An exclusive scan first moves every vector
 * one rank up, and is then an inclusive scan of all ranks but the first.
 */
#include "algorithms/composition.h"

void compose_scan(plan_builder_t *builder, const topology_t *topology,
                  const plan_request_t *request, plan_t *plan)
{
    int *ranks = plan_temporary(builder, topology->size, sizeof *ranks);
    if (ranks == NULL || !plan_cut_axis(plan, 1)) {
        builder->failed = true;
        return;
    }
    for (int rank = 0; rank < topology->size; rank++) {
        ranks[rank] = rank;
    }
    const range_t whole = plan_block_range(plan, 0, 1);
    const int shift = request->collective == EXSCAN;
    if (shift > 0 && request->rank + 1 < topology->size) {
        plan_offer(builder, request->rank + 1, whole);
    }
    if (request->rank < shift) {
        return;
    }
    if (shift > 0) {
        plan_receive(builder, request->rank - 1, whole);
    }
    const group_t group = {
        .size = topology->size - shift, .self = request->rank - shift, .ranks = &ranks[shift]};
    const int begin = plan_mark(builder);
    request->schedule.algorithm->scan.build(builder, group, equal_blocks(whole, 1));
    plan_delay(builder, begin, shift);
}
