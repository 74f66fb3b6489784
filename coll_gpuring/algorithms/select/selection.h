/* Chooses a call's schedule and tiles. It sees only facts that all ranks share, so they agree. */
#ifndef GPURING_ALGORITHMS_SELECT_SELECTION_H
#define GPURING_ALGORITHMS_SELECT_SELECTION_H

#include "algorithms/schedule.h"
#include "algorithms/select/rules.h"

enum {
    /*
     * Up to this length, a reduction in one node folds in rank order and rounds once, as a short
     * call does. So an element's sum does not depend on the length of its vector.
     */
    SAME_BITS_BYTES = 256 << 10,
    /* Up to this length a round on a stream is one launch, which saves more than flagged words
     * cost. */
    ONE_LAUNCH_ROUND_BYTES = 1 << 20
};

typedef struct {
    model_t model;
    size_t scratch_bytes;
    size_t tile_bytes; /* 0 to choose */
    int channels;      /* 0 to choose */
} tuning_t;

typedef struct {
    const topology_t *topology;
    const tuning_t *tuning;
    collective_t collective;
    size_t bytes;       /* of the whole vector; in an exchange, of all that one rank sends */
    const rule_t *rule; /* or NULL */
    order_t order;      /* which the algorithm must keep */
} question_t;

typedef struct {
    schedule_t schedule;
    size_t tile_bytes;
    pipelining_t pipelining;
    bool is_one_launch_round; /* see select_for_stream */

    /* Predictions. */
    double seconds, steps;
    double network_bytes; /* through the busiest node's NICs, in the busier direction */

    /*
     * What the choice minimises: the time, and the issuing half of each further launch. Even where
     * that hides behind a transfer, the application and the other calls pay for it.
     */
    double price;

    /* What the rule asked for that cannot be had, and why; otherwise NULL. */
    const algorithm_t *refused;
    const char *obstacle;
} choice_t;

choice_t predict_schedule(const question_t *question, const schedule_t *schedule,
                          size_t tile_bytes);

/*
 * The schedule that the model finds fastest, among those that the rule allows. For an alltoallv, it
 * is select_irregular's, with predictions for equal blocks.
 */
choice_t select_schedule(const question_t *question);

/*
 * For rounds on a stream, in one node, given the choice for the blocking call. A short round gets a
 * plan that one launch can run, if that gives the blocking call's bits.
 */
choice_t select_for_stream(const question_t *question, choice_t blocking);

/* What all ranks of an irregular call know, without a word to one another. */
typedef struct {
    int ranks;
    int degree; /* the most blocks that any of them can have in a buffer */
    bool may_be_dense;
    const rule_t *rule; /* or NULL */
} irregular_question_t;

/* For the long blocks. The tile is the slice of one block. It makes no predictions. */
choice_t select_irregular(const irregular_question_t *question, const tuning_t *tuning);

#endif
