/*
 * Proves a set of plans, one per rank, by running them on symbols. It shares no code with the
 * builder: it knows only what plan.h says an op does, and what MPI says a collective does.
 */
#ifndef TEST_UNIT_VERIFIER_H
#define TEST_UNIT_VERIFIER_H

#include "algorithms/schedule.h"

enum {
    VERIFIER_MOST_RANKS = 64
};

typedef struct {
    collective_t collective;
    int size, root;
    plan_t *plans[VERIFIER_MOST_RANKS];
    buffers_t buffers[VERIFIER_MOST_RANKS];
} world_t;

/* Rank r's buffers are (first_buffers + r) modulo the number of kinds, where that is possible. */
world_t world_create(const topology_t *topology, const schedule_t *schedule,
                     collective_t collective, int root, int first_buffers);
void world_destroy(world_t *world);

/*
 * NULL if all of this holds, or else what does not:
 * - every offer has one reader, whose span is the same, or in an exchange has as many blocks;
 * - ops that touch the same memory lie in different waves, far enough apart for any transfer;
 * - a span is read in the step after its offer, so a launch waits for nothing that depends on it;
 * - no input is written, and nothing is read before it is written or written outside its buffer;
 * - each result has each contribution exactly once, folded alike on every rank;
 * - the folds that are marked as last are just those that complete a result;
 * - an exchange brings every block to its place, also where one buffer is input and output.
 */
const char *world_flaw(const world_t *world);

#endif
