/* For --graph: a CUDA graph of several rounds of a collective, through gpuring_enqueue or NCCL. */
#ifndef GPURING_BENCH_REPLAY_H
#define GPURING_BENCH_REPLAY_H

#include "common/device.h"
#include "subjects.h"

enum {
    /* So that the graph's own launch, and the wait for it, count for little. */
    REPLAY_ROUNDS = 20
};

typedef struct {
    graph_t graph;
    MPI_Request request; /* MPI_REQUEST_NULL for NCCL */
} replay_t;

bool replay_create(replay_t *replay, const subject_t *subject, const call_t *call, bool by_nccl);
bool replay_destroy(replay_t *replay);

#endif
