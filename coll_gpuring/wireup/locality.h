/*
 * Which of a communicator's ranks share a node's memory, and this rank's board there. The ranks
 * find that out in their first short call, by two gatherings: the boards' addresses, and then
 * whether each could attach its peers'. So all agree. If any rank could not, each counts as a node
 * of its own.
 *
 * A persistent call has a locality of its own, since it may be started in any order.
 */
#ifndef GPURING_WIREUP_LOCALITY_H
#define GPURING_WIREUP_LOCALITY_H

#include "algorithms/select/topology.h"
#include "node/board.h"
#include "oob/gathering.h"

typedef struct locality {
    const module_t *module;
    int tag;
    board_t *board;
    gathering_t addresses, outcomes;

    atomic_bool is_known; /* and then the rest does not change */
    topology_t *topology; /* whose nodes are in the order of their lowest ranks */
    int nodes, node;      /* how many there are, and this rank's */
    int member;           /* this rank's place among those of its node */
} locality_t;

/* It sends nothing yet. NULL on failure. */
locality_t *locality_create(const module_t *module, int tag, size_t area_bytes);

static inline bool locality_is_known(const locality_t *locality)
{
    return atomic_load_explicit(&locality->is_known, memory_order_acquire);
}

/* The rest need the engine locked. */

/* The communicator's own, which is made at first use. NULL on failure. */
locality_t *locality_of(module_t *module);

/* Until it is known. All ranks must do the same. */
bool locality_progress(locality_t *locality);

void locality_mark_awaited(const locality_t *locality, bool *awaited);

/* Stops waiting for messages. Returns whether some may still come. */
bool locality_abandon(locality_t *locality);

/* It calls nothing in Open MPI, and accepts NULL. */
void locality_destroy(locality_t *locality);

/* The rank of one of a node's members. */
static inline int locality_rank_in(const locality_t *locality, int node, int member)
{
    return locality->topology->rank_at[locality->topology->nodes.start[node] + member];
}

static inline int locality_rank_of(const locality_t *locality, int member)
{
    return locality_rank_in(locality, locality->node, member);
}

/* Whether no two ranks share memory. */
static inline bool locality_is_scattered(const locality_t *locality)
{
    return locality->nodes == ompi_comm_size(locality->module->comm);
}

#endif
