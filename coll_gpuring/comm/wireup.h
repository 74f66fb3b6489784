/*
 * Connects a communicator without blocking, by out-of-band messages (oob.h). Two ranks meet
 * (meeting.h) when a plan first joins them. For a call whose plan follows from the topology, all
 * ranks first gather a short rank info from each. All functions need the engine locked.
 */
#ifndef GPURING_COMM_WIREUP_H
#define GPURING_COMM_WIREUP_H

#include "algorithms/select/topology.h"
#include "call/signature.h"
#include "comm/connection.h"
#include "comm/gathering.h"
#include "comm/meeting.h"
#include "cuda/gpu.h"

typedef struct {
    ompi_communicator_t *comm, *private_comm;
    int rank, size;
    gathering_t infos;
    topology_t *topology; /* NULL until all rank infos have arrived */
    team_t *team;         /* a communicator of one rank has none */
    meetings_t meetings;
    connections_t connections;
} wireup_t;

/* It sends nothing. Returns NULL on failure. */
wireup_t *wireup_create(ompi_communicator_t *comm, ompi_communicator_t *private_comm);
void wireup_destroy(wireup_t *wireup);

/* After a failure, or as the communicator ends: stops waiting for messages. */
void wireup_abandon(wireup_t *wireup);

/* Begins to connect a peer, unless that has begun. The peer must do the same, at some time. */
bool wireup_meet(wireup_t *wireup, int rank);

/*
 * Until there is a topology. All ranks must do the same. The claim and the GPU, which may be NULL,
 * count only the first time.
 */
bool wireup_gather(wireup_t *wireup, const claim_t *claim, gpu_t *gpu);

void wireup_mark_awaited(const wireup_t *wireup, bool *awaited);

#endif
