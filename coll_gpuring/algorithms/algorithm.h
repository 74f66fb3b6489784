/* What an algorithm provides, and the registry of them all. */
#ifndef GPURING_ALGORITHMS_ALGORITHM_H
#define GPURING_ALGORITHMS_ALGORITHM_H

#include "algorithms/exchange.h"
#include "algorithms/group.h"
#include "algorithms/plan/builder.h"
#include "algorithms/plan/collective.h"
#include "algorithms/select/cost.h"
#include "support/text.h"

enum {
    MAX_LEVELS = 3
};

#define SERVES(collective) (1U << (collective))
#define SERVES_UNROOTED (SERVES(ALLREDUCE) | SERVES(ALLGATHER) | SERVES(REDUCE_SCATTER))
#define SERVES_REDUCTIONS (SERVES_UNROOTED | SERVES(REDUCE) | SERVES(BCAST)) /* and reversals */
#define SERVES_ROOTED (SERVES(BCAST) | SERVES(GATHER) | SERVES(REDUCE) | SERVES(SCATTER))
#define SERVES_EXCHANGES (SERVES(ALLTOALL) | SERVES(ALLTOALLV))
#define SERVES_SCANS (SERVES(SCAN) | SERVES(EXSCAN))
#define SERVES_ALL (SERVES_UNROOTED | SERVES_ROOTED | SERVES_EXCHANGES | SERVES_SCANS)

/* A schedule for a group of two or more, its length, and the cost of one tile of it. */
typedef struct {
    void (*build)(plan_builder_t *plan, group_t group, blocks_t blocks);
    int (*rounds)(group_t group); /* given only the group's size and nodes */
    void (*cost)(cost_t *cost, const fabric_t *fabric);
} stage_t;

typedef struct {
    void (*build)(const exchange_group_t *exchange);
    void (*cost)(cost_t *cost, const fabric_t *fabric);
    int batch; /* the distances that share a round of an irregular call; 0 for all */
} exchange_stage_t;

/* Level i works inside the clusters of tier i, and the last level joins the outermost clusters. */
typedef struct {
    int levels;
    const tier_t *tiers[MAX_LEVELS - 1];
} hierarchy_t;

/* How operands are folded. Each is a special case of the one before. */
typedef enum {
    ORDER_ANY,
    ORDER_BY_RANK,              /* from left to right */
    ORDER_BY_RANK_ROUNDING_EACH /* two at a time, since half precision is wider within a combine */
} order_t;

typedef struct algorithm {
    const char *name;
    unsigned collectives;

    /* Why it cannot run on this topology, or NULL. Optional. */
    const char *(*obstacle)(const topology_t *topology);

    /*
     * A flat algorithm has stages; stage.h derives the missing ones. reduce_scatter leaves block b
     * on member b, and gather collects it from there on member 0. The others get equal blocks that
     * they may ignore; reduce ends on member 0. A scan is inclusive, and needs no rounds.
     */
    stage_t reduce_scatter, allreduce, reduce, gather, scan;
    exchange_stage_t exchange;
    int most_members;     /* of a reduction, and of an exchange unless it is forced; 0 for any */
    bool needs_nodes;     /* it cannot be a level of a hierarchy */
    bool has_channels;    /* it obeys group_t.channels */
    bool folds_one_block; /* a member holds no partial result but that of its own block */
    order_t order;

    /* A composite one has a hierarchy instead, of `levels` levels if it has the choice. */
    hierarchy_t (*hierarchy)(const topology_t *topology, int levels);
    const struct algorithm *fixed_levels[MAX_LEVELS]; /* NULL where any will do */
} algorithm_t;

/* Ends with NULL. Where costs tie, the earlier one is chosen. */
extern const algorithm_t *const algorithms[];

extern const algorithm_t algorithm_ring, algorithm_double_ring, algorithm_tree, algorithm_binomial,
    algorithm_rhd, algorithm_recursive_doubling, algorithm_mesh, algorithm_mesh_oneshot,
    algorithm_star, algorithm_nhr, algorithm_nb, algorithm_pipeline, algorithm_grouped_mesh,
    algorithm_pairwise, algorithm_hierarchical, algorithm_ahc, algorithm_nhr_hcf, algorithm_paired,
    algorithm_chain, algorithm_one_launch;

const algorithm_t *algorithm_named(const char *name);

/* The names of those that serve any of these collectives. */
string_t algorithm_names(unsigned collectives);

static inline bool algorithm_is_flat(const algorithm_t *algorithm)
{
    return algorithm->hierarchy == NULL;
}

#endif
