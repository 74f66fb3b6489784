/* Where a communicator's ranks are: ranks form nodes, and nodes form pods. */
#ifndef GPURING_ALGORITHMS_SELECT_TOPOLOGY_H
#define GPURING_ALGORITHMS_SELECT_TOPOLOGY_H

#include <stdbool.h>
#include <stdint.h>

/* The most that ob1 and UCX send over TCP in one piece. */
enum {
    SOCKET_SEGMENT_BYTES = 64 << 10
};

/* Equal labels mean the same place. Only the order of the last two means anything. */
typedef struct {
    uint64_t pod;
    uint64_t node;
    uint64_t island; /* GPUs of a node that have peer access to one another */
    uint64_t gpu;    /* 0 if the rank has none yet */
    /* In the order of the PCI tree. A clique is the GPUs that NVLink joins, or one that has none.
     */
    uint64_t host_bridge, clique;
} place_t;

/* Consecutive units, gathered into clusters. */
typedef struct {
    int clusters;
    int *start; /* cluster c has the units [start[c], start[c + 1]) */
    int smallest, largest;
} tier_t;

typedef struct {
    int size;
    /* Virtual ranks number the ranks so that each clique, island, node and pod is consecutive. */
    int *rank_at;
    int *vrank_of;

    tier_t nodes;        /* of virtual ranks */
    tier_t pods;         /* of nodes */
    tier_t pod_vranks;   /* the pods again, of virtual ranks */
    tier_t equal_pods;   /* of nodes: the pods, cut into the largest equal parts */
    tier_t cliques;      /* of virtual ranks */
    tier_t node_cliques; /* the nodes again, of cliques */
    /* Of virtual ranks: a node's host bridges, or else the two halves of its PCI tree. */
    tier_t branches;

    bool split_nodes;  /* some node has several islands */
    bool pcie;         /* some node has several cliques */
    bool has_bridges;  /* and some has them under several host bridges */
    bool has_gpus;     /* every rank has named one */
    bool has_mps;      /* all GPUs do */
    int ranks_per_gpu; /* of the GPU that has the most */
    int nics;          /* of the node that has the fewest */
    bool sockets;      /* some rank has no RDMA network */
} topology_t;

/* Without MPS, and with one NIC per node and an RDMA network, until the caller says otherwise. NULL
 * on failure. */
topology_t *topology_create(const place_t *places, int size);
void topology_destroy(topology_t *topology);

static inline int tier_size(const tier_t *tier, int cluster)
{
    return tier->start[cluster + 1] - tier->start[cluster];
}

int tier_cluster_of(const tier_t *tier, int unit);

static inline int topology_node_of(const topology_t *topology, int rank)
{
    return tier_cluster_of(&topology->nodes, topology->vrank_of[rank]);
}

static inline bool topology_joins(const topology_t *topology, const tier_t *of_vranks, int a, int b)
{
    return tier_cluster_of(of_vranks, topology->vrank_of[a]) ==
           tier_cluster_of(of_vranks, topology->vrank_of[b]);
}

/* Whether the kernels of ranks that share a GPU run one after the other. */
static inline bool topology_takes_turns(const topology_t *topology)
{
    return topology->ranks_per_gpu > 1 && !topology->has_mps;
}

#endif
