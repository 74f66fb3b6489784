/*
 * The hierarchical alltoallv: all short blocks from one node to another cross the network in one
 * message. For each other node, a node has a gateway among its ranks. A block takes three hops:
 *
 *     source -> its node's gateway -> the other node's gateway -> destination
 *
 * At each hop, a rank sends each of its peers one parcel, which may have only its stamp. Only a
 * block's two ends know its size, so in a parcel it has a label, and a parcel's own size is found
 * by probing.
 */
#ifndef GPURING_OPERATION_BLOCKS_PARCELS_H
#define GPURING_OPERATION_BLOCKS_PARCELS_H

#include "algorithms/select/topology.h"
#include "operation/blocks/exchange.h"

typedef struct {
    int32_t source, destination;
    uint64_t bytes;
} label_t;

typedef struct {
    label_t label;
    const char *data;
    int next_rank;
} held_block_t;

/* It starts zeroed. */
typedef struct {
    const block_list_t *blocks;
    const topology_t *topology;
    const postage_t *postage;
    int hop;
    ARRAY(held_block_t) held; /* that have not reached their destinations */
    ARRAY(int) senders;       /* whose parcels of this hop have not been found yet */
    oob_messages_t sends, receives;
    ARRAY(void *) memory; /* of all parcels */
} parcels_t;

/* Each block is one run of host memory. */
bool parcels_start(parcels_t *parcels, const block_list_t *blocks, const topology_t *topology,
                   const postage_t *postage);
bool parcels_progress(parcels_t *parcels, bool *busy, bool *done);

void parcels_mark_awaited(const parcels_t *parcels, bool *awaited);

/* After an error. */
void parcels_abandon(parcels_t *parcels);
void parcels_release(parcels_t *parcels);

#endif
