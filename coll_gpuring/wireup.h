/*
 * Connects a communicator without blocking, by point-to-point messages on a reserved tag. First all
 * ranks gather one short card from each, which gives the topology. After that, two ranks swap their
 * UCX addresses when a plan first joins them. All functions need the engine locked.
 */
#ifndef GPURING_WIREUP_H
#define GPURING_WIREUP_H

#include "algorithms/topology.h"
#include "engine/offers.h"
#include "engine/site.h"
#include "ompi.h"

typedef struct wireup wireup_t;

/* `gpu` is the one that the first call uses, or NULL. Returns NULL on failure. */
wireup_t *wireup_begin(ompi_communicator_t *comm, int tag, gpu_t *gpu);
void wireup_destroy(wireup_t *wireup);

/* Begins to connect a peer, unless that has begun. The peer must do the same, at some time. */
bool wireup_meet(wireup_t *wireup, int rank);

/* Advances what the two functions above began. A peer is connected once it has an endpoint. */
bool wireup_progress(wireup_t *wireup);

/* NULL until all cards have arrived. */
const topology_t *wireup_topology(const wireup_t *wireup);

/* A communicator of one rank has none. */
channel_t *wireup_channel(const wireup_t *wireup);

#endif
