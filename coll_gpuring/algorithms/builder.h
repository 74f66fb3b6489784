/*
 * The language that schedules are written in. A schedule lists this rank's steps as if it ran them
 * in order on one vector; lowering.h then chooses the buffers and infers what may overlap.
 *
 * Errors are sticky, so no call needs checking. Steps on an empty range are dropped. Two ranks
 * must list the messages that go from one to the other in the same order.
 */
#ifndef GPURING_ALGORITHMS_BUILDER_H
#define GPURING_ALGORITHMS_BUILDER_H

#include "algorithms/plan.h"
#include "support/array.h"

typedef enum {
    STEP_OFFER,
    STEP_RECEIVE,
    STEP_REDUCE,
    STEP_BEGIN_BATCH,
    STEP_BEGIN_LANE,
} step_kind_t;

typedef struct {
    step_kind_t kind;
    slice_t ranges;
    slice_t peers; /* for a reduction, its operands in order, with PEER_SELF among them */
} step_t;

typedef struct {
    int rank;
    bool failed;
    ARRAY(step_t) steps;
    ARRAY(range_t) ranges;
    ARRAY(int) peers;
    ARRAY(void *) temporaries;
} plan_builder_t;

typedef void step_fn(plan_builder_t *plan, int peer, range_t range);

void plan_offer(plan_builder_t *plan, int peer, range_t range);

/* Replaces the range with what the peer offers. */
void plan_receive(plan_builder_t *plan, int peer, range_t range);

/* Reduces what the peer offers into the range, as the right operand. */
void plan_reduce_from(plan_builder_t *plan, int peer, range_t range);

/* Folds the range of these ranks, this one among them, from left to right. */
void plan_reduce_all(plan_builder_t *plan, const int *ranks, int count, range_t range);

/* Adds a range to the last step, whose ranges travel as one message. */
void plan_extend(plan_builder_t *plan, range_t range);

/* The messages from here on wait until the lane's earlier ones have finished. Not reversible. */
void plan_begin_batch(plan_builder_t *plan);

/* The batches from here on do not wait for those before. */
void plan_begin_lane(plan_builder_t *plan);

/* Names the point before the next step. */
int plan_mark(const plan_builder_t *plan);

/*
 * Appends the reversal of the steps between two marks: they run backwards, offers become receives,
 * and receives and reductions become offers. That turns reduce_scatter into allgather, reduce into
 * bcast, and gather into scatter.
 */
void plan_mirror(plan_builder_t *plan, int begin, int end);

/* Replaces the steps since a mark with their reversal. */
void plan_reverse(plan_builder_t *plan, int begin);

/* Zeroed memory that lasts as long as the builder, or NULL. */
void *plan_temporary(plan_builder_t *plan, int count, size_t item_bytes);

void plan_builder_release(plan_builder_t *plan);

#endif
