/*
 * All of a short call's cycles in one launch, of the kernel that waits for its peers' flagged words
 * (cuda/flagged.h). A cycle is then merely closed once a launch has got beyond it.
 *
 * If the kernel's budget ends first, the call goes on like any other on a GPU: the rank signals how
 * far it has come, and launches again when it has the signals for its next cycle.
 */
#include <assert.h>

#include "engine/cycle.h"
#include "support/error.h"

struct one_launch {
    flagged_batch_t batch;
    allocation_t stalls;
    cycle_t cycles_done;
    bool must_get_on; /* the launch under way has had the present cycle's signals */
};

const char *one_launch_obstacle(const layout_t *layout)
{
    if (task_obstacle_to_one_launch(layout->task) != NULL) {
        return task_obstacle_to_one_launch(layout->task);
    }
    FOR_EACH_PEER (peer, layout) {
        if (!peer_is_all_mapped(peer)) {
            return "a peer is not mapped";
        }
        if (peer->inbound != PATH_NONE && layout->epoch == 0) {
            return "there was no room for flagged words";
        }
        if (peer->outbound != PATH_NONE && peer->window_epoch == 0) {
            return "a peer takes no flagged words";
        }
    }
    return NULL;
}

static bool add_cycle(pipeline_t *pipeline, cycle_t cycle)
{
    const task_t *task = task_of(pipeline);
    if (!cycle_list_work(&task->pipelining, task->plan, &task->tiling, 0, cycle, &pipeline->work) ||
        !rows_make(&pipeline->rows, pipeline->layout, &pipeline->work)) {
        return false;
    }
    ARRAY_FOR_EACH (row, pipeline->rows.rows) {
        rows_add_to_batch(&pipeline->rows, row, (int)cycle, &pipeline->one_launch->batch);
    }
    return true;
}

bool one_launch_begin(pipeline_t *pipeline)
{
    const layout_t *layout = pipeline->layout;
    const task_t *task = layout->task;
    assert(task->tiling.tiles == 1 && pipeline->state == CYCLE_CLOSED &&
           pipeline->end <= FLAGGED_STEPS);
    one_launch_t *state = pipeline->one_launch =
        reuse(&pipeline->one_launch_memory, 1, sizeof *state);
    if (state == NULL || !allocation_take(&state->stalls, task->resources, MEMORY_PINNED,
                                          FLAGGED_STEPS * sizeof(uint32_t), true)) {
        return false;
    }
    state->batch.bookmarks = layout_bookmarks(layout);
    state->batch.stalls = (uintptr_t)state->stalls.memory;
    state->batch.epoch = layout->epoch;
    state->batch.reduction = task->reduction;
    for (cycle_t cycle = pipeline->cycle; cycle < pipeline->end; cycle++) {
        if (!add_cycle(pipeline, cycle)) {
            return false;
        }
    }
    state->cycles_done = state->batch.row_count > 0 ? pipeline->cycle : pipeline->end;
    return true;
}

void one_launch_end(one_launch_t *state)
{
    if (state != NULL) {
        allocation_return(&state->stalls);
    }
}

static bool open_cycle(pipeline_t *pipeline)
{
    return signals_open_cycle(&pipeline->signals, pipeline->layout, pipeline->cycle,
                              &pipeline->work);
}

/*
 * Without MPS, a peer cannot run meanwhile on this rank's GPU. Nor does one that has stalled, until
 * it has our signal, and we can send that only when the kernel has ended.
 */
static uint32_t budget_of(const pipeline_t *pipeline)
{
    const bool would_wait_in_vain = pipeline->arrivals->takes_turns_on_gpu ||
                                    pipeline->signals.peer_has_stalled || pipeline->stalls > 0;
    return would_wait_in_vain ? 0 : task_of(pipeline)->spin_nanoseconds;
}

static bool launch(pipeline_t *pipeline)
{
    one_launch_t *state = pipeline->one_launch;
    memset(state->stalls.memory, 0, FLAGGED_STEPS * sizeof(uint32_t));
    state->batch.budget_nanoseconds = budget_of(pipeline);
    state->batch.resumes = pipeline->stalls > 0;
    state->must_get_on = pipeline->signals.missing == 0;
    pipeline->state = CYCLE_LAUNCHED;
    if (!stream_launch_flagged(pipeline->stream, &state->batch,
                               layout_flagged_threads(pipeline->layout))) {
        return false;
    }
    return stream_submit(pipeline->stream);
}

static bool see_how_far_it_came(pipeline_t *pipeline)
{
    one_launch_t *state = pipeline->one_launch;
    const uint32_t *stalls = (const uint32_t *)state->stalls.memory;
    while (state->cycles_done < pipeline->end && stalls[state->cycles_done] == 0) {
        state->cycles_done++;
    }
    pipeline->state = CYCLE_OPEN;
    pipeline->stalls += state->cycles_done < pipeline->end;
    if (state->cycles_done <= pipeline->cycle && state->must_get_on) {
        return FAIL("a peer has signalled stores that this rank's kernel cannot see");
    }
    return true;
}

/* A rank that has finished cannot know whether its peers have stalled, and so signals too. */
static void pass_on(pipeline_t *pipeline)
{
    const cycle_t done = pipeline->one_launch->cycles_done;
    pipeline_signal(pipeline, (signal_t){.cycles = done, .has_stalled = done < pipeline->end});
}

static bool advance(pipeline_t *pipeline, bool *busy, bool *finished)
{
    if (pipeline->state == CYCLE_LAUNCHED) {
        bool has_ended;
        if (!stream_poll(pipeline->stream, &has_ended)) {
            return false;
        }
        if (!has_ended) {
            return true;
        }
        *busy = true;
        if (!see_how_far_it_came(pipeline)) {
            return false;
        }
    }
    *finished = pipeline->cycle < pipeline->one_launch->cycles_done;
    if (*finished) {
        pass_on(pipeline);
        return true;
    }
    pipeline_read_signals(pipeline, busy);
    if (pipeline->signals.missing > 0 && budget_of(pipeline) == 0) {
        return true;
    }
    *busy = true;
    return launch(pipeline);
}

/* All edges are mapped, so nothing lands. */
const cycle_runner_t cycle_in_one_launch = {open_cycle, NULL, advance, NULL};
