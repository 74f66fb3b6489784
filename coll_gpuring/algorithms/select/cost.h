/*
 * The cost model. A message of x bytes holds a link for gap + x / bandwidth and arrives after
 * latency + x / bandwidth. Each rank has one link inside its node, the ranks of a node share its
 * NICs, and links are full duplex. The latency includes the sender's launch and its wait. What one
 * launch writes to the peers in a node counts as one message, and what goes to other nodes follows.
 * On PCIe, all that passes from one branch of a node's tree to another shares one trunk.
 *
 * An algorithm states the cost of one tile as a few rounds. The first tile then takes the critical
 * path, and every further tile as long as it keeps the busiest link, the reducer or the host
 * occupied, or its pipeline.
 */
#ifndef GPURING_ALGORITHMS_SELECT_COST_H
#define GPURING_ALGORITHMS_SELECT_COST_H

#include "algorithms/plan/pipelining.h"
#include "algorithms/select/topology.h"

typedef enum {
    LINK_PEER,   /* inside a node whose GPUs all have peer access */
    LINK_HOST,   /* inside any other node */
    LINK_RDMA,   /* between nodes, per NIC */
    LINK_SOCKET, /* the same over TCP */
    LINK_POD,    /* between pods, per NIC */
    LINK_COUNT,
} link_kind_t;

/* In microseconds and GB/s, as the settings give them. The peer link has 0 for `auto`. */
typedef struct {
    double latency, bandwidth;
} link_t;

typedef struct {
    link_t links[LINK_COUNT];
    double bridge_bandwidth;
    double gap;
    double reduce_bandwidth;
    double launch; /* with its wait */
    bool mapping;  /* kernels write to the peers in a node */
} model_t;

typedef enum {
    SAME_NODE,
    SAME_POD,
    OTHER_POD
} reach_t;

link_t model_link(const model_t *model, const topology_t *topology, reach_t reach);

/* Inside a clique, which on PCIe is not all of the node. */
link_t model_clique_link(const model_t *model, const topology_t *topology);

double model_trunk_bandwidth(const model_t *model, const topology_t *topology);

/* Whether data between two host bridges goes faster through host memory than straight across. */
bool model_avoids_bridges(const model_t *model, const topology_t *topology);

/* In seconds, as are the next. Without MPS, ranks that share a GPU take turns on it. */
double model_launch(const model_t *model, const topology_t *topology);

double model_reduction(const model_t *model, const topology_t *topology, double operand_bytes);
double model_host_reduction(double operand_bytes);

/* For how long a span occupies a NIC. */
double model_network_seconds(const model_t *model, const topology_t *topology, double bytes,
                             double bandwidth);

static inline double seconds_for(double bytes, double bandwidth)
{
    return bytes / bandwidth * 1e-9;
}

/* How a group's members fall into nodes, or into pods. */
typedef struct {
    int count;
    int smallest, largest; /* members */
    int alignment; /* a power of two that every boundary is a multiple of, whichever the root */
} grouping_t;

/* A group of ranks as the model sees it. */
typedef struct {
    const model_t *model;
    const topology_t *topology;
    int size;
    grouping_t nodes, pods;
    int channels;
    double bytes; /* of the tile that the group works on */
    /* In a hierarchy, groups like this one run side by side. */
    double groups_per_rank, groups_per_node;
    bool is_clique;
    int branch; /* the members of a node on one side of the trunk; 0 if it has none */
    int groups_per_trunk;
    bool folds_on_host; /* no launch lies between two rounds */
    bool mirrored;      /* the schedule runs backwards, and reduces nothing */
} fabric_t;

/* Messages that travel at the same time. */
typedef struct {
    double share;    /* of the group's bytes, per message */
    double inside;   /* messages on the busiest rank's link */
    double on_trunk; /* messages that cross it, for each of those */
    double outside;  /* messages on the busiest node's NICs, */
    double ranks;    /* and how many of its ranks they belong to */
    bool crosses_pods;
    double in_pod;  /* if so, the share of the messages on the NICs that do not */
    bool inward;    /* the busiest rank receives them, and sends none */
    double reduced; /* operands that the busiest rank folds in */
} round_t;

enum {
    INBOUND,
    OUTBOUND
};

typedef struct {
    double steps;
    double path;   /* seconds, as are the loads */
    double flight; /* of the last message, after it has left its link */
    double link_load[2], nic_load[2], reduce_load;
    double network_bytes[2];   /* of the busiest node */
    double launch, launch_gap; /* the second is for how long a launch holds the link */
    double edge_bytes;         /* of the pool, for the busiest rank's edges */
    double scratch_bytes;      /* and for its partial results and the blocks that it passes on */
} cost_t;

/* Every member sends to the one `distance` places on. */
round_t shift_round(const fabric_t *fabric, int distance, double share);

/* Members exchange with the one whose number differs in the bit `distance`. */
round_t pair_round(const fabric_t *fabric, int distance, double share);

/* Every member sends to every other. */
round_t mesh_round(const fabric_t *fabric, double share);

/* Every member sends to the root. */
round_t star_round(const fabric_t *fabric, double share);

/* These two with one block in each message, and nothing to reduce. */
round_t exchange_round(const fabric_t *fabric);
round_t gather_round(const fabric_t *fabric);

/* A single message. */
round_t hop_round(const fabric_t *fabric, reach_t reach, double share);

/* The same messages, copied instead of reduced. */
round_t copying(round_t round);

void cost_add_path(cost_t *cost, const fabric_t *fabric, double count, round_t round);
void cost_add_load(cost_t *cost, const fabric_t *fabric, double count, round_t round);

/* Both, for rounds in which the same ranks are busy one round after the other. */
void cost_add_rounds(cost_t *cost, const fabric_t *fabric, double count, round_t round);

fabric_t fabric_mirrored(const fabric_t *fabric);

/* How far apart two members may be whose numbers differ in the bit `distance` and below. */
reach_t fabric_reach(const fabric_t *fabric, int distance);

double cost_seconds(const cost_t *cost, const pipelining_t *pipelining, size_t tiles);

/* How much of a pool the busiest rank takes. */
double cost_pool_bytes(const cost_t *cost, const pipelining_t *pipelining, size_t tiles);

#endif
