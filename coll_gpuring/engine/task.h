#ifndef GPURING_ENGINE_TASK_H
#define GPURING_ENGINE_TASK_H

#include "algorithms/plan/pipelining.h"
#include "cuda/stream.h"
#include "transport/envelope.h"

typedef struct {
    char *address;
    bool own_block_only; /* otherwise it has the whole vector */
    bool exportable;     /* UCX may be given it */
    bool inaccessible;   /* the task's kernels cannot reach it */
    /* Per rank, in bytes from `address`; NULL if the blocks follow one another. */
    const ptrdiff_t *displacements;
    /* If it is packed by tile, tile t lies in slot t modulo their number. Otherwise that is 0. */
    size_t slots, slot_bytes;
} user_buffer_t;

typedef enum {
    PACK,
    UNPACK
} direction_t;

/* A plan bound to one call's buffers. */
typedef struct {
    struct team *team; /* NULL if the plan has no peers */
    uint64_t id;       /* among all that this process has run, from 1 */
    uint64_t sequence;
    /*
     * Among the communicator's regular calls that were queued in order, from 1; otherwise 0. If two
     * ranks send a call different ways, their next tasks have one place in line, and so compare
     * signatures.
     */
    uint64_t place_in_line;
    const uint64_t
        *pair_sequences; /* of an irregular call instead, one for each of the plan's peers */
    uint32_t iteration;  /* of a persistent call, from 1; otherwise 0 */
    signature_t signature;
    /* Judges a message whose signature is not the same, or an offer whose call is over. */
    bool (*validate)(void *context, const envelope_t *envelope);
    /* Optional. Before a tile's first step, and after its last. The stream is NULL on the host. */
    bool (*repack_tile)(void *context, direction_t direction, size_t tile, stream_t *stream);
    void *context;
    /* Optional. Streams whose submitted work comes before any use of the buffers. */
    stream_t *loads[2];

    const plan_t *plan;
    tiling_t tiling;
    pipelining_t pipelining;
    reduction_t reduction;
    user_buffer_t buffers[2];    /* BUFFER_INPUT and BUFFER_OUTPUT */
    bool in_place;               /* they overlap */
    struct resources *resources; /* of the following */
    gpu_t *gpu;                  /* where the arithmetic runs; NULL for the host */
    bool mapping;                /* the GPUs of a node write into one another's pools */
    bool one_launch;             /* the schedule is, so its window may take flagged words */
    bool is_fixed; /* it only sets up a window that lasts, for rounds on a stream: see rounds.h */
    uint32_t spin_nanoseconds; /* that launch's budget */
    bool folds_on_host;        /* as in schedule_t, so its scratch is pinned memory */
    uint32_t host_bridge;  /* from 1, if data for GPUs under other ones is to go through the host */
    unsigned few_blocks;   /* which are enough for a launch that PCIe holds back */
    bool takes_few_blocks; /* in every launch, and not only if its data bounces */
    bool never_bounces;    /* but fails instead */
} task_t;

/* What the task's messages to and from a rank carry. 0 if an irregular call has none. */
static inline uint64_t task_sequence_with(const task_t *task, int rank)
{
    if (task->pair_sequences == NULL) {
        return task->sequence;
    }
    const int peer = plan_find_peer(task->plan, rank);
    return peer >= 0 ? task->pair_sequences[peer] : 0;
}

static inline bool task_is_named_by(const task_t *task, const envelope_t *envelope)
{
    if (task->place_in_line != 0 && envelope->place_in_line != 0) {
        return envelope->place_in_line == task->place_in_line;
    }
    return envelope->sequence == task_sequence_with(task, envelope->rank);
}

/* What keeps one kernel from doing all of this rank's work, whatever its peers have; or NULL. */
static inline const char *task_obstacle_to_one_launch(const task_t *task)
{
    if (task->gpu == NULL) {
        return "the buffers are on the host";
    }
    if (task->buffers[BUFFER_INPUT].inaccessible || task->buffers[BUFFER_OUTPUT].inaccessible) {
        return "the two buffers are not on one GPU";
    }
    return task->repack_tile != NULL ? "a buffer is packed by tile" : NULL;
}

static inline unsigned task_most_blocks(const task_t *task)
{
    return task->takes_few_blocks ? task->few_blocks : KERNEL_ANY_BLOCKS;
}

/* For a combine's fold_t. */
static inline unsigned task_divisor(const task_t *task, int op)
{
    const bool divides = reduction_is_average(task->reduction) && task->plan->ops[op].is_last_fold;
    return divides ? (unsigned)task->plan->ranks : 0;
}

/* How data moves between two ranks. */
typedef enum {
    PATH_NONE = 0,
    PATH_MAPPED = 1,
    PATH_DIRECT = 2,
    PATH_BOUNCED = 4,
    /* Only reports name these. A layout has direct on the host instead, and bounced on a GPU. */
    PATH_RELAYED = 8,
    PATH_STAGED = 16,
    PATH_LOCAL = 32,
    PATH_SHARED = 64,
} path_t;

#endif
