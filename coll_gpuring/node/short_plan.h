/*
 * Which calls the short route serves, and how much they post. It follows from facts that all ranks
 * share, so they agree, and gpuring-plan can tell too.
 */
#ifndef GPURING_NODE_SHORT_PLAN_H
#define GPURING_NODE_SHORT_PLAN_H

#include "algorithms/plan/collective.h"
#include "support/array.h"

enum {
    USUAL_SMALL_BYTES = 16 << 10,
    SHORT_MOST_MEMBERS = 1024, /* ranks of a communicator in one node */
    SHORT_MOST_DIRECT_MEMBERS = 4,
    /* This much shares a cache line with a slot's mark. Every element's size divides it. */
    SHORT_GRAIN = 32
};

typedef struct {
    collective_t collective; /* COLLECTIVE_COUNT for a barrier */
    size_t vector_bytes;     /* in an alltoall, what one rank sends */
    size_t block_bytes;      /* the longest; the whole vector where there are no blocks */
} short_shape_t;

/* Of the area in which a rank posts a communicator's payloads. */
static inline size_t short_area_bytes(size_t small_bytes)
{
    return round_up(4 * MIN(MAX(small_bytes, USUAL_SMALL_BYTES), 256 << 10), 4096);
}

/*
 * The longest payload of a blocking call of the five in one node, unless its ranks are all on GPUs.
 * Up to there a schedule's set-up takes as long as its copies. Whoever lowers small_bytes wants
 * schedules, though.
 */
static inline size_t short_host_bytes(size_t small_bytes)
{
    return small_bytes >= USUAL_SMALL_BYTES ? MAX(small_bytes, 128 << 10) : small_bytes;
}

/* Of the area of a communicator in one node, where a rank may post such a payload and a share. */
static inline size_t short_node_area_bytes(size_t small_bytes)
{
    const size_t payload = MIN(short_host_bytes(small_bytes), 256 << 10);
    return MAX(short_area_bytes(small_bytes), payload + payload / SHORT_MOST_DIRECT_MEMBERS);
}

/* Whether a rank may fold the whole vectors of that many. Otherwise it would read too much. */
static inline bool short_folds_directly(size_t vector_bytes, int members)
{
    return members <= SHORT_MOST_DIRECT_MEMBERS || vector_bytes <= SHORT_GRAIN;
}

/* Of the share that each member folds otherwise. The last ones may get less, or none. */
static inline size_t short_share_bytes(size_t vector_bytes, int members)
{
    return round_up(divide_up(vector_bytes, (size_t)members), SHORT_GRAIN);
}

/* The most that any rank posts. */
size_t short_posted_bytes(const short_shape_t *shape, int ranks, bool in_one_node);

/* Whether the call is of a kind that it serves, and fits that area. */
bool short_serves(const short_shape_t *shape, int ranks, bool in_one_node, size_t area_bytes);

#endif
