/*
 * A plan is what one rank does in one collective: offers and combines, and their order.
 *
 * It holds neither pointers nor sizes. Its spans lie on an axis of positions that stands for one
 * tile of the vector, and every buffer is addressed by the same positions. So one plan serves all
 * counts, and can be cached, printed and verified. tiling.h turns positions into bytes.
 *
 * The ops fall into steps, which all ranks number alike: what is offered in step s is read in step
 * s + 1, and may be overwritten from step s + 2 on. So a step waits only for earlier steps, on any
 * rank, and all its ops can share a launch.
 */
#ifndef GPURING_ALGORITHMS_PLAN_PLAN_H
#define GPURING_ALGORITHMS_PLAN_PLAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef uint32_t position_t;

#define AXIS_LENGTH ((position_t)1 << 31)

enum {
    PEER_SELF = -1,
    NO_OP = -1,
    PLAN_MAX_SOURCES = 128, /* of one combine */
};

typedef enum {
    BUFFER_INPUT,
    BUFFER_OUTPUT,
    BUFFER_SCRATCH,
    BUFFER_SPARE, /* a second scratch, for results whose operands a peer is still reading */
    BUFFER_COUNT,
} buffer_t;

typedef struct {
    position_t begin, end;
} range_t;

/* One range of a span. A combine reads its local source in `from`, and writes to `to`. */
typedef struct {
    range_t range;
    uint8_t from, to;
} piece_t;

/* A source of a combine, or the reader of an offer. */
typedef struct {
    int peer;   /* a rank, or PEER_SELF */
    int serial; /* counts the messages from one rank to another; both ends know it */
    int op;
    int peer_index; /* the peer's index in the plan's peers */
    int weight;     /* of a reduction's source: the number of ranks whose operands it holds */
} edge_t;

/* A part of a reduction's span in which its last source has another weight. It may be empty. */
typedef struct {
    range_t range;
    int weight;
} remainder_t;

/* Consecutive items of one of the plan's arrays. */
typedef struct {
    int first, count;
} slice_t;

typedef enum {
    /* Folds its sources in order. With one source it is a copy or a receive. */
    OP_COMBINE,
    /* Gives a span to a peer. */
    OP_OFFER,
} op_kind_t;

typedef struct {
    op_kind_t kind;
    slice_t pieces; /* an offer shares its carrier's, and exposes their `to` */
    slice_t edges;
    int step;
    int wave; /* within the step. Above 0, the op depends on one of the wave before. */
    /*
     * For an offer, the combine of the same step and wave whose result is exactly the offered span.
     * If the span is needed in a peer's window, or in one run of other memory, that combine writes
     * it there too. Where no combine produces the span, its carrier is a forward: it copies the
     * span onto itself, which is otherwise free.
     */
    int carrier;
    bool is_last_fold; /* its result has the operands of all ranks, and an average divides it */
    remainder_t remainder;
    int next_offer; /* lists a carrier's offers, from the carrier on, until NO_OP */
} op_t;

typedef struct {
    op_t *ops;
    piece_t *pieces;
    edge_t *edges;
    int op_count, edge_count;

    slice_t steps; /* from the first to the last in which this rank has an op */
    int waves;
    int *by_step;     /* the combines, sorted by step */
    int *step_starts; /* where each of the steps begins in that list, and where the last ends */

    int *incoming; /* the edges that read a peer, sorted by peer and sequence */
    int incoming_count;
    int *peers;
    int peer_count;
    bool uses[BUFFER_COUNT];
    range_t scratch;   /* covers all that the two scratch buffers hold */
    int scratch_steps; /* for how many steps a tile needs them */

    /* The axis has one block, or one per rank in the order that makes spans contiguous. */
    int ranks, blocks;
    position_t block_length;
    int *block_owner;

    /*
     * The axis of an exchange differs between ranks. It begins with the input's blocks, each owned
     * by its destination. They end with the rank's own, which also begin the output's, whose
     * sources own them. Any further blocks are in transit.
     */
    int inputs;
    slice_t outputs;
} plan_t;

/* Cuts the axis into blocks, whose owners are still to be named. */
bool plan_cut_axis(plan_t *plan, int blocks);

/* The blocks [begin, end). */
static inline range_t plan_block_range(const plan_t *plan, int begin, int end)
{
    return (range_t){(position_t)begin * plan->block_length, (position_t)end * plan->block_length};
}

static inline bool plan_is_outbound(const plan_t *plan, const edge_t *edge)
{
    return plan->ops[edge->op].kind == OP_OFFER;
}

static inline int plan_block_at(const plan_t *plan, position_t position)
{
    return (int)(position / plan->block_length);
}

static inline bool plan_in_one_block(const plan_t *plan, range_t range)
{
    return plan_block_at(plan, range.begin) == plan_block_at(plan, range.end - 1);
}

static inline size_t plan_scratch_buffers(const plan_t *plan)
{
    return plan->uses[BUFFER_SPARE] ? 2 : 1;
}

static inline bool plan_is_local_copy(const plan_t *plan, const op_t *op)
{
    return op->edges.count == 1 && plan->edges[op->edges.first].peer == PEER_SELF;
}

static inline bool plan_is_forward(const plan_t *plan, const op_t *op)
{
    const piece_t *piece = &plan->pieces[op->pieces.first];
    return plan_is_local_copy(plan, op) && piece->from == piece->to;
}

static inline const edge_t *plan_offer_edge(const plan_t *plan, int offer)
{
    return &plan->edges[plan->ops[offer].edges.first];
}

#define FOR_EACH_OFFER(offer, plan, carrier)                             \
    for (int(offer) = (plan)->ops[carrier].next_offer; (offer) != NO_OP; \
         (offer) = (plan)->ops[offer].next_offer)

/* Numbers the messages, and makes the lists of steps, incoming edges and peers. */
bool plan_index(plan_t *plan);

void plan_destroy(plan_t *plan);

/* The rank's index in the plan's peers, or -1. */
int plan_find_peer(const plan_t *plan, int rank);

/* The index of the edge that reads this message of the peer, or -1. */
int plan_find_incoming(const plan_t *plan, int peer, int serial);

/* Sorts positions and drops the repeated ones. Returns how many are left. */
int sort_positions(position_t *positions, int count);

/* The index of the last of the sorted positions that is at most `position`, as the first is. */
int find_position(const position_t *positions, int count, position_t position);

#endif
