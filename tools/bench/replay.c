#include "replay.h"

#include "nccl.h"
#include "support/error.h"
#include "support/exports.h"

/* MPI's errors end the job by themselves, and that of a refused capture has the reason. */
static bool capture_through_gpuring(replay_t *replay, const subject_t *subject, call_t call)
{
    const exports_t *gpuring = find_exports();
    if (gpuring == NULL || !gpuring->is_active(call.comm)) {
        return FAIL("--graph needs --mca coll gpuring, or --method nccl");
    }
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "gpuring_enqueue", "true");
    call.request = &replay->request;
    call.info = &info;
    bool ok = subject->run(&call) == MPI_SUCCESS && graph_begin_capture(&replay->graph);
    MPI_Info_free(&info);
    for (int round = 0; ok && round < REPLAY_ROUNDS; round++) {
        ok = gpuring->enqueue(&replay->request, replay->graph.stream) == MPI_SUCCESS;
    }
    return ok;
}

/* NCCL connects in its first call, which is better not captured. */
static bool capture_through_nccl(replay_t *replay, const subject_t *subject, const call_t *call)
{
    bool ok = nccl_run(subject, call) && graph_begin_capture(&replay->graph);
    for (int round = 0; ok && round < REPLAY_ROUNDS; round++) {
        ok = nccl_queue(subject, call, replay->graph.stream);
    }
    return ok;
}

bool replay_create(replay_t *replay, const subject_t *subject, const call_t *call, bool by_nccl)
{
    *replay = (replay_t){.request = MPI_REQUEST_NULL};
    const bool is_captured = by_nccl ? capture_through_nccl(replay, subject, call)
                                     : capture_through_gpuring(replay, subject, *call);
    return is_captured && graph_end_capture(&replay->graph);
}

bool replay_destroy(replay_t *replay)
{
    if (!graph_destroy(&replay->graph)) {
        return false;
    }
    return replay->request == MPI_REQUEST_NULL || MPI_Request_free(&replay->request) == MPI_SUCCESS;
}
