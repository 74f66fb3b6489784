/*
 * The executor. It sets memory aside for a task (reservation.c), and then runs the task's pipelines
 * cycle by cycle (pipeline.c), so that one tile's transfers overlap another's arithmetic, and the
 * memory does not grow with the message. It never blocks. The task's context must be current.
 */
#ifndef GPURING_ENGINE_EXECUTION_H
#define GPURING_ENGINE_EXECUTION_H

#include "engine/workspace.h"

typedef enum {
    EXECUTION_IDLE,
    EXECUTION_WANTS_MEMORY,      /* and then posts its arrivals (arrivals.h) */
    EXECUTION_AWAITS_PEERS,      /* their arrivals and connections, which decide the paths */
    EXECUTION_WANTS_MORE_MEMORY, /* for the messages of peers that turned out not to be mapped */
    EXECUTION_AWAITS_INPUT,      /* which the program's kernels may still be writing */
    EXECUTION_RUNNING,
    EXECUTION_COMPLETE, /* a fixed task is so as soon as its peers have arrived */
} execution_state_t;

/* Zeroed, it is idle. It must stay in place while it runs. */
typedef struct {
    execution_state_t state;
    task_t task;
    workspace_t *workspace;
    int pipeline_count;
    bool paths_changed; /* from those that its memory was taken for */
    uint64_t messages_seen;

    /* For the report, once it is complete. */
    unsigned paths;
    const char *obstacle;      /* why one of them is slow, or NULL */
    size_t overflows;          /* tiles that lay outside the pools */
    const char *why_in_cycles; /* although its schedule is one_launch; or NULL */
    int stalls;                /* of its one launch */
} execution_t;

/* End it even if this fails. */
bool execution_start(execution_t *execution, const task_t *task, workspace_t *workspace);

/* As far as it knows its paths yet. */
bool execution_uses(const execution_t *execution, carrier_t carrier);

/*
 * The caller polls the transport if it has to. An urgent one gets its memory even if the pools are
 * full. Sets `busy` if it has advanced, or its team has received anything.
 */
bool execution_progress(execution_t *execution, bool urgent, bool *busy);

/* The part of that in receiving.c. */
bool execution_receive(execution_t *execution, bool *busy);

/* Marks the ranks that it is waiting for. */
void execution_mark_awaited(const execution_t *execution, bool *awaited);

/*
 * After an error, until it returns true. The caller polls the transport. No carrier can cancel a
 * transfer, so this waits for them all, or if it is late, for those in the task's buffers. The
 * others keep the task's memory until they end.
 */
bool execution_wind_down(execution_t *execution, bool is_late);

/* Once it is complete, or has been wound down. It is then idle, and keeps its results. */
void execution_end(execution_t *execution);

#endif
