/*
 * Cells carry host data inside a node. A process has a few in its segment. It copies a fragment of
 * a span into one and lends that to each of the span's readers, which fold or copy from there.
 *
 * Two tasks lend each other cells through counters in their records (link.h): a short ring of the
 * cells that were lent, their number, and the number that were given back. A cell is also free once
 * its reader's task has ended, so the lender's task need not wait for it. The callers hold one
 * lock.
 */
#ifndef GPURING_NODE_CELLS_H
#define GPURING_NODE_CELLS_H

#include "algorithms/plan/pipelining.h"
#include "node/link.h"

enum {
    MOST_CELLS = 32,
    CELLS_PER_READER = 16, /* that one task may have on loan from another */
    FIRST_CELL_COUNTER = RECORD_COUNTERS - CELLS_PER_READER - 2,
    NO_CELL = -1
};

/* Where a cell's data belongs. It is the same for all readers. */
typedef struct {
    uint64_t tile, span_bytes, offset, bytes;
} cell_label_t;

typedef struct {
    cell_label_t label;
    _Alignas(SEGMENT_ALIGNMENT) char data[FRAGMENT_BYTES];
} cell_t;

/* Equal keys mean equal data. */
typedef struct {
    uint64_t task, op, tile, offset;
} cell_key_t;

typedef struct {
    const node_link_t *link;
    sighting_t reader;
    uint64_t number; /* among the cells that were lent to that task, from 0 */
    int cell;
} loan_t;

/* A process's. Zeroed, it has none. */
typedef struct {
    segment_t *segment;
    cell_t *cells;
    int count;
    cell_key_t keys[MOST_CELLS];
    int readers[MOST_CELLS];
    ARRAY(loan_t) loans;
} cells_t;

/* What a task has lent one peer, and borrowed from it. It starts zeroed. */
typedef struct {
    uint64_t lent, borrowed;
    uint64_t returned;       /* all borrowed cells before this one */
    unsigned returned_early; /* a bit for each of those from there on */
} cell_queue_t;

/* Takes them from the segment, once. False if that has no room. */
bool cells_open(cells_t *cells, segment_t *segment);

/* The segment keeps their memory, which peers may still be reading. */
void cells_close(cells_t *cells);

/* Takes back those that their readers are done with. */
void cells_reclaim(cells_t *cells);

/*
 * A cell that holds this data, which it copies unless another reader has had it. Or NO_CELL. The
 * last few are for peers that have none, so that one which is outside MPI does not hold up the
 * others.
 */
int cells_fill(cells_t *cells, const node_link_t *link, const cell_key_t *key,
               const cell_label_t *label, const void *data);

/* These four need both records of the posting. */

bool cell_queue_has_room(const cell_queue_t *queue, const posting_t *posting);

/* The queue must have room. The edge's number is for the reader. */
bool cells_lend(cells_t *cells, int cell, cell_queue_t *queue, const posting_t *posting,
                const node_link_t *link, int edge);

/* The next that the peer has lent, or NULL. It is the one numbered `borrowed` - 1. */
const cell_t *cell_queue_borrow(cell_queue_t *queue, const posting_t *posting,
                                const node_link_t *link, int *edge);

/* In any order. */
void cell_queue_return(cell_queue_t *queue, const posting_t *posting, uint64_t number);

#endif
