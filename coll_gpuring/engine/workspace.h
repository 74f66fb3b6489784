/*
 * The host memory in which a call is laid out and run. Its parts keep what they have allocated, and
 * the next call takes it over, so that a warm call allocates nothing. The callers hold one lock.
 */
#ifndef GPURING_ENGINE_WORKSPACE_H
#define GPURING_ENGINE_WORKSPACE_H

#include "engine/pipeline.h"

typedef struct workspace {
    reusable_t offsets[2]; /* for the task's tiling, of each buffer_t */
    layout_t layout;
    reservation_t reservation;
    arrivals_t arrivals;
    pipeline_t pipelines[MOST_PIPELINES];

    /* While it is spare. */
    struct workspace *next;
    int spares; /* from this one on */
} workspace_t;

/* `spares` heads a list, and is NULL at first. NULL on failure. */
workspace_t *workspace_take(workspace_t **spares);
void workspace_give_back(workspace_t **spares, workspace_t *workspace);

void workspaces_free(workspace_t **spares);

#endif
