/*
 * Finds the earliest moment at which an op may run, from what the ops before it read and write. The
 * axis is cut into cells at every boundary that a step uses, and each cell of each buffer remembers
 * from when on it may be read, and from when on it may be written.
 */
#ifndef GPURING_ALGORITHMS_PLAN_HAZARDS_H
#define GPURING_ALGORITHMS_PLAN_HAZARDS_H

#include "algorithms/plan/plan.h"

/* A step and a wave in one number, which orders them. The next moment is the next wave. */
typedef int moment_t;

enum {
    WAVES_PER_STEP = 256
};

static inline moment_t moment_of_step(int step)
{
    return step * WAVES_PER_STEP;
}

typedef struct {
    moment_t readable, writable;
} cell_history_t;

/* Zeroed but for its cells, it knows of no access. */
typedef struct {
    int cells;
    bool failed;
    cell_history_t *history[BUFFER_COUNT];
} hazards_t;

cell_history_t hazards_of(const hazards_t *hazards, buffer_t buffer, int cell);

/* The cell is read until just before `end`. */
void hazards_note_read(hazards_t *hazards, buffer_t buffer, int cell, moment_t end);
void hazards_note_write(hazards_t *hazards, buffer_t buffer, int cell, moment_t moment);

void hazards_release(hazards_t *hazards);

#endif
