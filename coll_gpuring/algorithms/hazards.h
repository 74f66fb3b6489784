/*
 * Infers the order of a plan's ops from what they read and write. The axis is cut into cells at
 * every boundary that a step uses; each cell of each buffer remembers its last writer and the
 * readers since.
 */
#ifndef GPURING_ALGORITHMS_HAZARDS_H
#define GPURING_ALGORITHMS_HAZARDS_H

#include "algorithms/plan.h"
#include "support/array.h"

enum {
    NONE = -1
};

typedef struct {
    int writer;
    int readers; /* the head of a chain in `reads` */
} history_t;

typedef struct {
    int op;
    int next;
} read_t;

typedef struct {
    int before, after;
} precedence_t;

typedef struct {
    int cells;
    bool failed;
    history_t *history[BUFFER_COUNT]; /* per cell */
    ARRAY(read_t) reads;
    ARRAY(precedence_t) order;
    ARRAY(int) last_successor; /* per op, so that each precedence is listed once */
} hazards_t;

/* The calls after this one concern the next op. */
void hazards_begin_op(hazards_t *hazards);

void hazards_read(hazards_t *hazards, buffer_t buffer, int cell);
void hazards_write(hazards_t *hazards, buffer_t buffer, int cell);
void hazards_follow(hazards_t *hazards, int op);

/* Follows every op from `first` on. */
void hazards_follow_all(hazards_t *hazards, int first);

/* Fills in the plan's successors and predecessor counts. */
bool hazards_apply(const hazards_t *hazards, plan_t *plan);

void hazards_release(hazards_t *hazards);

#endif
