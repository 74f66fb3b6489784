/*
 * One tile of a job in flight: placement.c finds memory for it, tile.c runs its ops in order, and
 * edges.c moves its data.
 */
#ifndef GPURING_ENGINE_TILE_H
#define GPURING_ENGINE_TILE_H

#include "engine/job.h"

/* Bytes of a combine that are consecutive both in its local source and in its destination. */
typedef struct {
    uint8_t from, to;
    size_t from_offset, to_offset, bytes;
} run_t;

typedef struct op_state {
    struct op_state *next;
    size_t bytes;
    int waiting; /* predecessors that have not completed */
    int missing; /* sources that have not been fetched */
    bool on_stream;

    run_t first_run;
    bool in_one_run; /* the result lies in one run of memory, which UCX may use */
    char *original;  /* the run of the input that the result is a mere copy of, or NULL */
    /* Copies of the result in one run, for transfers that cannot use it where it lies. */
    char *packed[MEMORY_KINDS];
} op_state_t;

typedef struct {
    transfer_t transfer; /* first, so that a finished transfer leads here */
    message_t *message;  /* held until the fetch starts, or until its data has been used */
    char *address;       /* what is sent, or where the peer's data is */
    memory_kind_t kind;
    bool in_place; /* `address` is the op's own result */
    bool mapped;   /* the offer names a spot, for the reader to map */
    bool arrived;
    bool under_way; /* its transfer */
    lease_t late;   /* what is sent instead, if the reader has failed to map it */
} edge_state_t;

typedef struct {
    op_state_t *first, *last;
} op_queue_t;

typedef struct {
    const job_t *job;
    size_t index;
    op_state_t *ops;
    edge_state_t *edges;
    size_t *block_offsets; /* in scratch, where the blocks' slices follow one another */
    char *base[BUFFER_COUNT];
    lease_t leases[MEMORY_KINDS];
    unsigned paths;

    stream_t *stream; /* NULL on the host */
    int unfinished;
    int sends, fetches; /* under way */
    transfer_t *finished;
    op_queue_t ready, queued, running; /* to start, in the stream's next batch, and in its last */
    op_queue_t held;                   /* last receives that are ready, */
    int last_receives;                 /* and how many are not */
} tile_t;

static inline const op_t *op_of(const tile_t *tile, const op_state_t *state)
{
    return &tile->job->plan->ops[state - tile->ops];
}

/* Calls back for each run of a combine, until that fails. `done` is the bytes of those before. */
typedef bool run_visitor_fn(tile_t *tile, op_state_t *state, const run_t *run, size_t done);
bool for_each_run(tile_t *tile, op_state_t *state, run_visitor_fn *visit);

/* NULL if data to and from this peer need not go through the host. */
const char *reason_to_bounce(const job_t *job, const peer_t *peer);

/* False, with the reason as the fault, if data to this peer must bounce and the job forbids it. */
bool may_bounce(const job_t *job, const peer_t *peer);

/* Leaves `placed` false if the pools are full and the tile is not urgent. */
bool tile_place(tile_t *tile, bool urgent, bool *placed);

/* A tile can be opened again once it has been closed. NULL on failure. */
tile_t *tile_create(const job_t *job);
void tile_destroy(tile_t *tile);

bool tile_open(tile_t *tile, size_t index, bool urgent, bool *opened);

/* Consumes an offer for this tile. */
bool tile_accept(tile_t *tile, message_t *message);

/* Does all that can be done without waiting. The tile is complete when nothing is unfinished. */
bool tile_progress(tile_t *tile, bool *busy);

bool tile_close(tile_t *tile);

#endif
