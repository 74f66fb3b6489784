/*
 * Connects a communicator without blocking, by out-of-band messages (oob.h). First all
 * ranks gather a short rank info from each, which gives the topology. After that, two ranks meet
 * (meeting.h) when a plan first joins them. All functions need the engine locked.
 */
#ifndef GPURING_COMM_WIREUP_H
#define GPURING_COMM_WIREUP_H

#include "algorithms/select/topology.h"
#include "call/signature.h"
#include "comm/meeting.h"
#include "cuda/gpu.h"

typedef struct rank_info rank_info_t;

typedef struct {
    ompi_communicator_t *comm;
    int rank, size;
    rank_info_t *infos; /* this rank's, then those of the following ranks; NULL once read */
    int infos_known;
    oob_messages_t oob;
    bool lent_infos;      /* to Open MPI, for ever */
    topology_t *topology; /* NULL until all rank infos have arrived */
    team_t *team;         /* a communicator of one rank has none */
    meetings_t meetings;
    ARRAY(int) on_own_gpu; /* the other ranks that share it */
} wireup_t;

/* The claim and the GPU, which may be NULL, are the first call's. Returns NULL on failure. */
wireup_t *wireup_begin(ompi_communicator_t *comm, const claim_t *claim, gpu_t *gpu);
void wireup_destroy(wireup_t *wireup);

/* After a failure: stops waiting for messages. */
void wireup_abandon(wireup_t *wireup);

/* Begins to connect a peer, unless that has begun. The peer must do the same, at some time. */
bool wireup_meet(wireup_t *wireup, int rank);

/* Advances what the two functions above began. A peer is connected once it has an endpoint. */
bool wireup_progress(wireup_t *wireup);

void wireup_mark_awaited(const wireup_t *wireup, bool *awaited);

/* As of the first call. */
bool wireup_shares_gpu(const wireup_t *wireup, int rank);

#endif
