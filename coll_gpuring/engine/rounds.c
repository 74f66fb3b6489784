#include "engine/rounds.h"

#include <assert.h>

#include "engine/recorder.h"
#include "support/error.h"

static bool queue_first_contents(const layout_t *layout, stream_t *stream, uint32_t *state)
{
    static const uint64_t first_signal = (uint64_t)FIRST_ROUND << 32;
    const size_t state_bytes = layout_round_state_bytes(layout);
    for (size_t i = 1; i < state_bytes / sizeof *state; i++) {
        state[i] = FIRST_ROUND;
    }
    if (!stream_clear(stream, (void *)layout->window, layout_fixed_bytes(layout)) ||
        !stream_copy(stream, (void *)layout->round_state, state, state_bytes)) {
        return false;
    }
    FOR_EACH_PEER (peer, layout) {
        if (peer_has_data(peer) && !stream_copy(stream, (void *)signal_from(layout, peer),
                                                &first_signal, sizeof first_signal)) {
            return false;
        }
    }
    return true;
}

bool rounds_reset(const layout_t *layout, stream_t *stream)
{
    uint32_t *state = allocate(1, layout_round_state_bytes(layout));
    const bool ok =
        state != NULL && queue_first_contents(layout, stream, state) && stream_finish(stream);
    free(state);
    return ok;
}

bool rounds_record(const layout_t *layout, uint64_t status, stream_t *stream)
{
    assert(layout->task->is_fixed && layout->window != 0);
    recorder_t recorder;
    bool ok = recorder_open(&recorder, layout, status, stream);
    if (ok) {
        ok = layout->task->one_launch ? record_one_launch(&recorder) : record_chain(&recorder);
    }
    recorder_close(&recorder);
    return ok;
}
