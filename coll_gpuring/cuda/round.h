/*
 * The arguments of the kernels that order a round of a collective on the program's stream. A graph
 * replays a launch with the same argument, so the round's number lies in device memory. Each thread
 * has a copy of its own, and so none has to wait for another to advance it.
 */
#ifndef GPURING_CUDA_ROUND_H
#define GPURING_CUDA_ROUND_H

#include "flagged.h"

/* Shortly before the number wraps, so that every program tests that. */
#define FIRST_ROUND (UINT32_MAX - 15)

enum {
    GATE_SIGNALS = WARP_THREADS,
    GATE_OUTPUTS = 32,
    /* A thread that has waited this long tells the host, and asks whether to go on. */
    ROUND_PATIENCE_NANOSECONDS = 20000,
};

/* In host memory that the kernels reach. */
typedef struct {
    uint64_t wait;       /* from ROUND_WAIT, whenever a thread's patience ends */
    uint32_t next_round; /* the first that has not begun */
    uint32_t must_end;   /* the host sets it */
} round_status_t;

/*
 * A rank keeps a word in each peer's window: its round in the upper half, and the cycles that it
 * has finished of that in the lower. The word only grows, until it wraps.
 */
typedef struct {
    uint64_t address;
    int64_t position; /* from the beginning of the present round */
} round_signal_t;

#define ROUND_LENGTH ((int64_t)1 << 32)

/* What a launch does first: it posts signals to the peers, and waits for theirs. */
typedef struct {
    uint64_t rounds; /* a uint32_t for each thread: its present round */
    /* A uint32_t. Once a wait has been ended, no round sends or waits, and all spoil their output.
     */
    uint64_t has_ended;
    uint64_t status;
    uint32_t index; /* among the round's gates */
    uint32_t posts, waits;
    round_signal_t signals[GATE_SIGNALS]; /* the posts, then the waits */
} gate_t;

/* A gate as a launch of its own, of one warp, between the folds of a long round. */
typedef struct {
    gate_t gate;
    uint32_t is_last;
    uint32_t output_count; /* to spoil. Such a gate has no waits, and follows the last fold. */
    struct {
        uint64_t address, bytes;
    } outputs[GATE_OUTPUTS];
} lone_gate_t;

/*
 * A whole short round. Its flagged operands have two places, which the rounds use in turn, and the
 * round's number gives their epoch.
 */
typedef struct {
    gate_t gate;
    flagged_batch_t batch;
    uint32_t odd_shifts[FLAGGED_OPERANDS]; /* from an operand's address to that in an odd round */
} flagged_round_t;

static_assert(sizeof(flagged_round_t) < 4096, "CUDA limits a kernel's parameters to 4 KiB");

/* A wait's round is its upper half. The bit below that makes it differ from 0. */
#define ROUND_WAIT(round, gate_index) ((uint64_t)(round) << 32 | 1U << 31 | (gate_index))

#endif
