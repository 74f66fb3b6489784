/*
 * Decides where a task's data lies in transit. A span for a mapped peer is written straight into
 * that peer's window. A carrier uses a span where it lies if it can. Otherwise the span's combine
 * also writes a packed copy: in the pool, or on the bounced path in pinned memory, which kernels
 * reach directly. Operands that arrive as messages land in memory of the same kind.
 *
 * Each such place has a few slots, which the tiles use in turn. Nothing here calls CUDA or UCX, so
 * gpuring-plan can lay a call out too.
 */
#ifndef GPURING_ENGINE_LAYOUT_H
#define GPURING_ENGINE_LAYOUT_H

#include "engine/task.h"
#include "support/reusable.h"
#include "transport/message.h"

/* One of the plan's peers. */
typedef struct {
    int rank;
    bool in_node;
    path_t inbound, outbound;
    size_t inbound_bytes, outbound_bytes; /* at most, per tile; 0 if no data goes that way */
    size_t bytes_sent, bytes_received;    /* in all tiles; only of an irregular call */
    size_t window_offset;                 /* of its part of a slot of this rank's window */

    /* This rank's part of its window, if the outbound path is mapped. */
    uintptr_t window;
    size_t window_slot_bytes;
    uint32_t window_epoch; /* 0 unless it takes flagged words */
    const char *obstacle;  /* why data bounces, or NULL */

    /* For data that is not mapped. The peer may choose another for its own. */
    carrier_t carrier;
    size_t message_bytes; /* at most, from this rank */
    unsigned paths_taken;
} task_peer_t;

typedef enum {
    AREA_LOCAL = MEMORY_LOCAL,
    AREA_PINNED = MEMORY_PINNED,
    AREA_WINDOW, /* the reader's */
    AREA_RESULT, /* where the combine leaves its result */
    AREA_SOURCE, /* in the input, of which the result is a mere copy */
} area_t;

typedef struct {
    area_t area;
    size_t offset;        /* in a slot of local or pinned memory */
    size_t window_offset; /* in the writer's part of the reader's window */
} edge_place_t;

enum {
    /* In a fixed window, a peer's part follows a line that has its signal (cuda/round.h). */
    SIGNAL_LINE_BYTES = TILING_GRAIN
};

#define NOT_PACKED SIZE_MAX

typedef struct {
    size_t capacity;
    size_t packed[MEMORY_KINDS]; /* where in a slot a combine's result has a copy in one run */
} op_place_t;

/* It starts zeroed, and can serve one task after another. */
typedef struct {
    const task_t *task;
    reusable_t lists; /* the next four */
    task_peer_t *peers;
    op_place_t *ops;
    edge_place_t *edges;
    size_t *block_offsets; /* in scratch */

    size_t slots;
    size_t message_bytes; /* the longest of its peers' */
    size_t window_slot_bytes, slot_bytes[MEMORY_KINDS];
    size_t scratch_tiles, scratch_bytes; /* the bytes of one tile in one of the two buffers */

    /* The caller provides these. */
    uintptr_t window, memory[MEMORY_KINDS];
    uint32_t epoch; /* 0 unless the window takes flagged words */
    uintptr_t
        round_state; /* of a fixed task: the `has_ended` of its gates, and then their `rounds` */
} layout_t;

#define FOR_EACH_PEER(peer, layout)              \
    for (task_peer_t * (peer) = (layout)->peers; \
         (peer) < (layout)->peers + (layout)->task->plan->peer_count; (peer)++)

/* Measures the spans. The task must stay in place. Release it even if this fails. */
bool layout_create(layout_t *layout, const task_t *task);
void layout_release(layout_t *layout);

/* Gives every peer in the node a part of the window, and returns the window's size. */
size_t layout_divide_window(layout_t *layout);

/* The size of a window that takes flagged words instead. The kernel's bookmarks lie at its end. */
size_t layout_flagged_window_bytes(const layout_t *layout);
uintptr_t layout_bookmarks(const layout_t *layout);
unsigned layout_flagged_threads(const layout_t *layout);

/* A fixed task has all its memory in one piece: the divided window, the scratch and the round
 * state. */
size_t layout_fixed_bytes(const layout_t *layout);
size_t layout_round_state_bytes(const layout_t *layout);
void layout_fix_at(layout_t *layout, uintptr_t memory);

/* Places the edges according to the peers' paths. It can be repeated if those change. */
void layout_place(layout_t *layout);
size_t layout_memory_bytes(const layout_t *layout, memory_kind_t kind);

static inline memory_kind_t layout_scratch_kind(const layout_t *layout)
{
    return layout->task->folds_on_host ? MEMORY_PINNED : MEMORY_LOCAL;
}

static inline task_peer_t *layout_peer(const layout_t *layout, int edge)
{
    return &layout->peers[layout->task->plan->edges[edge].peer_index];
}

static inline bool layout_is_mapped(const layout_t *layout, int edge)
{
    return layout->edges[edge].area == AREA_WINDOW;
}

/* The memory that data takes in a window of this epoch. */
static inline size_t bytes_in_window(size_t bytes, uint32_t epoch)
{
    return epoch != 0 ? FLAGGED_EXPANSION * bytes : bytes;
}

static inline bool peer_has_data(const task_peer_t *peer)
{
    return peer->inbound_bytes + peer->outbound_bytes > 0;
}

/* These two need a mapping. The peers of a fixed task write their signals against the data too. */
static inline bool layout_is_written_by(const layout_t *layout, const task_peer_t *peer)
{
    return layout->task->is_fixed ? peer_has_data(peer) : peer->inbound_bytes > 0;
}

static inline bool layout_writes_to(const layout_t *layout, const task_peer_t *peer)
{
    return layout->task->is_fixed ? peer_has_data(peer) : peer->outbound_bytes > 0;
}

static inline bool peer_is_all_mapped(const task_peer_t *peer)
{
    return ((peer->inbound | peer->outbound) & ~PATH_MAPPED) == 0;
}

/* For its launches, once the paths are known. */
unsigned layout_most_blocks(const layout_t *layout);

/* The length of the messages that a span is cut into for UCX or the relay. */
size_t layout_message_bytes(const layout_t *layout, bool is_socket, int nics);

#endif
