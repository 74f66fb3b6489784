/*
 * The language that schedules are written in. A schedule lists this rank's steps as if it ran them
 * in order on one vector; lowering.h then chooses the buffers and infers what may overlap.
 *
 * Errors are sticky, so no call needs checking. Steps on an empty range are dropped. Two ranks
 * must list the messages that go from one to the other in the same order, and in the same round.
 * What a rank receives in one round, it can offer from the next round on.
 */
#ifndef GPURING_ALGORITHMS_PLAN_BUILDER_H
#define GPURING_ALGORITHMS_PLAN_BUILDER_H

#include "algorithms/plan/plan.h"
#include "support/array.h"

typedef enum {
    STEP_OFFER,
    STEP_RECEIVE,
    STEP_REDUCE,
} step_kind_t;

/*
 * The other end of a message, or an operand of a reduction. An operand's weight is the number of
 * ranks whose contributions it holds: half-precision averages travel as means, and need it.
 */
typedef struct {
    int rank;
    int weight;
} party_t;

typedef struct {
    step_kind_t kind;
    int round;
    slice_t ranges;
    slice_t peers;  /* for a reduction, its operands in order, with PEER_SELF among them */
    bool is_result; /* see plan_mark_results */
    remainder_t remainder;
} step_t;

typedef struct {
    int rank;
    int round;       /* of the messages that are listed next */
    bool is_partial; /* a higher level will fold this stage's results further */
    bool failed;
    ARRAY(step_t) steps;
    ARRAY(range_t) ranges;
    ARRAY(party_t) peers;
    ARRAY(void *) temporaries;
} plan_builder_t;

typedef void step_fn(plan_builder_t *plan, int peer, range_t range);

/* The messages from here on travel in this round. Every stage counts its own rounds, from 0. */
void plan_begin_round(plan_builder_t *plan, int round);

void plan_offer(plan_builder_t *plan, int peer, range_t range);

/* Replaces the range with what the peer offers. */
void plan_receive(plan_builder_t *plan, int peer, range_t range);

/* Reduces what the peer offers into the range, as the right operand. */
void plan_reduce_from(plan_builder_t *plan, int own_weight, party_t peer, range_t range);

/* Folds the range of these ranks, this one among them, from left to right. */
void plan_reduce_all(plan_builder_t *plan, const party_t *operands, int count, range_t range);

/* Gives the last operand of the last step another weight, in one of the step's ranges. */
void plan_reweigh(plan_builder_t *plan, range_t range, int weight);

/* Adds a range to the last step, whose ranges travel as one message. */
void plan_extend(plan_builder_t *plan, range_t range);

/* Names the point before the next step. */
int plan_mark(const plan_builder_t *plan);

/*
 * Says that the offers since a mark carry finished results. That tells a rank which gives its
 * result away, as in a reduce, that its fold was the last.
 */
void plan_mark_results(plan_builder_t *plan, int begin);

/* Moves the steps since a mark behind an earlier stage that has this many rounds. */
void plan_delay(plan_builder_t *plan, int begin, int rounds);

/*
 * Appends the reversal of the steps between two marks: they run backwards, offers become receives,
 * and receives and reductions become offers. That turns reduce_scatter into allgather, reduce into
 * bcast, and gather into scatter. The first round becomes the last of `rounds`.
 */
void plan_mirror(plan_builder_t *plan, int begin, int end, int rounds);

/* Replaces the steps since a mark with their reversal. */
void plan_reverse(plan_builder_t *plan, int begin, int rounds);

/* Zeroed memory that lasts as long as the builder, or NULL. */
void *plan_temporary(plan_builder_t *plan, int count, size_t item_bytes);

void plan_builder_release(plan_builder_t *plan);

#endif
