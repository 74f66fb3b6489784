#include "engine/recorder.h"

#include "support/error.h"

bool recorder_list_work(recorder_t *recorder, int pipeline, cycle_t cycle)
{
    const task_t *task = recorder->layout->task;
    return cycle_list_work(&task->pipelining, task->plan, &task->tiling, pipeline, cycle,
                           &recorder->work);
}

/* By the work and not by the edges, of which a short vector leaves some empty. */
static void note_traffic(recorder_t *recorder)
{
    const plan_t *plan = recorder->layout->task->plan;
    ARRAY_FOR_EACH (work, recorder->work) {
        FOR_EACH_OFFER (offer, plan, work->op) {
            recorder->contacts[plan_offer_edge(plan, offer)->peer_index].is_written = true;
        }
        const slice_t sources = plan->ops[work->op].edges;
        for (int edge = sources.first; edge < sources.first + sources.count; edge++) {
            if (plan->edges[edge].peer != PEER_SELF) {
                recorder->contacts[plan->edges[edge].peer_index].is_read = true;
            }
        }
    }
}

bool recorder_open(recorder_t *recorder, const layout_t *layout, uint64_t status, stream_t *stream)
{
    const task_t *task = layout->task;
    const plan_t *plan = task->plan;
    *recorder =
        (recorder_t){layout,
                     stream,
                     {.has_ended = layout->round_state,
                      .rounds = layout->round_state + sizeof(uint32_t),
                      .status = status},
                     allocate((size_t)plan->peer_count, sizeof(contact_t)),
                     .pipelines = (int)MIN((size_t)task->pipelining.pipelines, task->tiling.tiles),
                     .first_cycle = plan->steps.first};
    if (recorder->contacts == NULL) {
        return false;
    }
    for (int pipeline = 0; pipeline < recorder->pipelines; pipeline++) {
        const cycle_t end = pipeline_end(&task->pipelining, plan, &task->tiling, pipeline);
        recorder->end = MAX(recorder->end, end);
        for (cycle_t cycle = recorder->first_cycle; cycle < end; cycle++) {
            if (!recorder_list_work(recorder, pipeline, cycle)) {
                return false;
            }
            note_traffic(recorder);
        }
    }
    return true;
}

void recorder_close(recorder_t *recorder)
{
    rows_release(&recorder->rows);
    free(recorder->work.items);
    free(recorder->contacts);
}

bool recorder_fill_gate(recorder_t *recorder, gate_t *gate)
{
    const layout_t *layout = recorder->layout;
    const int peers = layout->task->plan->peer_count;
    gate->posts = gate->waits = 0;
    for (int i = 0; i < peers; i++) {
        contact_t *contact = &recorder->contacts[i];
        if (!contact->is_owed) {
            continue;
        }
        if (gate->posts == GATE_SIGNALS) {
            return true;
        }
        gate->signals[gate->posts++] =
            (round_signal_t){signal_to(&layout->peers[i]), contact->owed};
        contact->is_owed = false;
    }
    for (int i = 0; i < peers; i++) {
        contact_t *contact = &recorder->contacts[i];
        if (!contact->is_awaited) {
            continue;
        }
        if (gate->posts + gate->waits == GATE_SIGNALS) {
            return true;
        }
        gate->signals[gate->posts + gate->waits++] =
            (round_signal_t){signal_from(layout, &layout->peers[i]), contact->awaited};
        contact->is_awaited = false;
    }
    return false;
}
