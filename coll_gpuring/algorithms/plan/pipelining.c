#include "algorithms/plan/pipelining.h"

#include "support/error.h"

cycle_t pipeline_end(const pipelining_t *pipelining, const plan_t *plan, const tiling_t *tiling,
                     int pipeline)
{
    if ((size_t)pipeline >= tiling->tiles) {
        return plan->steps.first;
    }
    const size_t later_tiles = tiling->tiles - 1 - (size_t)pipeline;
    const size_t last_tile = tiling->tiles - 1 - later_tiles % (size_t)pipelining->pipelines;
    return cycle_of(pipelining, last_tile, plan->steps.first + plan->steps.count);
}

static bool list_step(const plan_t *plan, const tiling_t *tiling, size_t tile, int step, int wave,
                      work_list_t *list)
{
    const int *starts = &plan->step_starts[step - plan->steps.first];
    for (int i = starts[0]; i < starts[1]; i++) {
        const op_t *op = &plan->ops[plan->by_step[i]];
        const size_t bytes = op->wave == wave ? tiling_op_bytes(tiling, plan, tile, op) : 0;
        if (bytes > 0 && !ARRAY_PUSH(*list, (work_t){plan->by_step[i], tile, bytes})) {
            return FAIL("out of host memory for the ops of a step");
        }
    }
    return true;
}

bool cycle_list_work(const pipelining_t *pipelining, const plan_t *plan, const tiling_t *tiling,
                     int pipeline, cycle_t cycle, work_list_t *list)
{
    const cycle_t past_last_step = cycle - (plan->steps.first + plan->steps.count - 1);
    const size_t finished = divide_up((size_t)MAX(past_last_step, 0), (size_t)pipelining->stride);
    const size_t oldest = (size_t)pipeline + finished * (size_t)pipelining->pipelines;

    list->count = 0;
    for (int wave = 0; wave < plan->waves; wave++) {
        for (size_t tile = oldest; tile < tiling->tiles; tile += (size_t)pipelining->pipelines) {
            const cycle_t step = cycle - cycle_of(pipelining, tile, 0);
            if (step < plan->steps.first) {
                break;
            }
            if (!list_step(plan, tiling, tile, (int)step, wave, list)) {
                return false;
            }
        }
    }
    return true;
}
