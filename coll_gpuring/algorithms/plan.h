/*
 * A plan is what one rank does in one collective: offers and combines, and their order.
 *
 * It holds neither pointers nor sizes. Its spans lie on an axis of positions that stands for one
 * tile of the vector, and every buffer is addressed by the same positions. So one plan serves all
 * counts, and can be cached, printed and verified. tiling.h turns positions into bytes.
 */
#ifndef GPURING_ALGORITHMS_PLAN_H
#define GPURING_ALGORITHMS_PLAN_H

#include <stdbool.h>
#include <stdint.h>

typedef uint32_t position_t;

#define AXIS_LENGTH ((position_t)1 << 31)

enum {
    PEER_SELF = -1,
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
    int peer;     /* a rank, or PEER_SELF */
    int sequence; /* counts the messages from one rank to another; both ends know it */
    int op;
} edge_t;

/* Consecutive items of one of the plan's arrays. */
typedef struct {
    int first, count;
} slice_t;

typedef enum {
    /*
     * Folds its sources in order. With one source it is a copy or a receive, and with no pieces it
     * only stands between its predecessors and its successors.
     */
    OP_COMBINE,
    /* Lets a peer read a span. It completes when the span may be reused. */
    OP_OFFER,
} op_kind_t;

typedef struct {
    op_kind_t kind;
    slice_t pieces; /* an offer shares its carrier's, and exposes their `to` */
    slice_t edges;
    slice_t successors;
    int predecessors;
    /*
     * For an offer, the combine whose result is exactly the offered span. If the transport needs
     * the span in one run of other memory, that combine writes it as a further destination. Where
     * no combine produces the span, its carrier copies it onto itself, which is otherwise free.
     */
    int carrier;
} op_t;

typedef struct {
    op_t *ops; /* every op comes after its predecessors */
    piece_t *pieces;
    edge_t *edges;
    int *successors;
    int op_count, edge_count;

    int *incoming; /* the edges that read a peer, sorted by peer and sequence */
    int incoming_count;
    int *peers;
    int peer_count;
    bool uses[BUFFER_COUNT];
    range_t scratch; /* covers all that the two scratch buffers hold */

    /*
     * The axis has one block, or one per rank in the order that makes spans contiguous. That of an
     * exchange differs between ranks. Its first `ranks` blocks are the input, each owned by its
     * destination. The last of them is the rank's own, and also the first of the output's, which
     * their sources own. Any further blocks are in transit.
     */
    int ranks, blocks;
    position_t block_length;
    int *block_owner;
} plan_t;

/* Cuts the axis into blocks, whose owners are still to be named. */
bool plan_cut_axis(plan_t *plan, int blocks);

/* The blocks [begin, end). */
static inline range_t plan_block_range(const plan_t *plan, int begin, int end)
{
    return (range_t){(position_t)begin * plan->block_length, (position_t)end * plan->block_length};
}

void plan_destroy(plan_t *plan);

/* The index of the edge that reads this message of the peer, or -1. */
int plan_find_incoming(const plan_t *plan, int peer, int sequence);

/* Sorts positions and drops the repeated ones. Returns how many are left. */
int sort_positions(position_t *positions, int count);

/* The index of the last of the sorted positions that is at most `position`, as the first is. */
int find_position(const position_t *positions, int count, position_t position);

#endif
