#include "engine/cycle.h"

bool pipeline_repack(const pipeline_t *pipeline, direction_t direction)
{
    const task_t *task = task_of(pipeline);
    const slice_t steps = task->plan->steps;
    const int step = direction == PACK ? steps.first : steps.first + steps.count - 1;
    size_t tile;
    /* In place on a single rank, a plan may have no step, and then touches no tile. */
    if (task->repack_tile == NULL || steps.count == 0 ||
        !tile_at(&task->pipelining, pipeline->index, pipeline->cycle, step, &tile) ||
        tile >= task->tiling.tiles) {
        return true;
    }
    stream_t *stream = pipeline->stream;
    if (stream == NULL) {
        return task->repack_tile(task->context, direction, tile, NULL);
    }
    if (!stream_flush(stream) || !task->repack_tile(task->context, direction, tile, stream)) {
        return false;
    }
    return stream_flush(stream);
}

void pipeline_signal(pipeline_t *pipeline, signal_t signal)
{
    ARRAY_FOR_EACH (peer, pipeline->signals.owed) {
        pipeline->signals.peers[*peer].told = signal.cycles;
        arrivals_signal(pipeline->arrivals, *peer, pipeline->index, signal);
    }
}

void pipeline_read_signals(pipeline_t *pipeline, bool *busy)
{
    signals_t *signals = &pipeline->signals;
    for (int i = 0; i < task_of(pipeline)->plan->peer_count; i++) {
        const signal_t signal = arrivals_read_signal(pipeline->arrivals, i, pipeline->index);
        *busy |= signal.cycles > signals->peers[i].finished;
        signals_accept(signals, i, signal.cycles);
        signals->peer_has_stalled |= signal.has_stalled;
    }
}
