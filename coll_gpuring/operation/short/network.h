/*
 * A short call among the leaders of the nodes, through Open MPI's point-to-point layer: recursive
 * doubling, a binomial tree if it has a root, or Bruck's allgather. The messages travel in memory
 * of gpuring's, so a call that fails can return at once.
 */
#ifndef GPURING_OPERATION_SHORT_NETWORK_H
#define GPURING_OPERATION_SHORT_NETWORK_H

#include "call/call.h"
#include "call/signature.h"
#include "wireup/locality.h"

/* What a leader does in one step. A node of -1 is none. */
typedef struct {
    int to, from;
    byte_range_t sent, received; /* of the data */
    enum {
        STEP_TAKES,
        STEP_FOLDS_THEIRS_FIRST,
        STEP_FOLDS_OURS_FIRST
    } combination;
} network_step_t;

/* The caller sets the first seven members. */
typedef struct {
    const call_t *call;
    const signature_t *signature;
    const locality_t *locality;
    reduction_t reduction;
    bool gathers;
    int tag;
    uint64_t turn;

    char *data;        /* the vector, or the inputs, node by node from this one on */
    size_t data_bytes; /* in a bcast, as many as the root has */

    int next_step;
    network_step_t step;
    oob_messages_t messages;
    size_t *input_offsets; /* in the data, by rank, and then of each node */
    char *outgoing, *incoming;
    size_t incoming_bytes;
    void *memory; /* of all those; NULL unless it is open */
    size_t memory_bytes;
} network_t;

/* After this, the caller fills in its node's data. */
bool network_open(network_t *network);

static inline char *network_input_of(const network_t *network, int rank)
{
    return network->data + network->input_offsets[rank];
}

bool network_progress(network_t *network, bool *busy, bool *done);

/* Whether it is done or has failed. */
void network_close(network_t *network);

#endif
