/* The route through a schedule. No step of it blocks. */
#ifndef GPURING_ROUTES_SCHEDULED_H
#define GPURING_ROUTES_SCHEDULED_H

#include "engine/execution.h"
#include "routes/route.h"

/*
 * Only a communicator's oldest nonblocking calls advance, so that a turn costs the same however
 * many are in flight. They are the same calls on all ranks, so none waits in vain.
 */
enum {
    MOST_ADVANCING = 16
};

/* See progress_thread.h. */
typedef enum {
    KEPT_BY_PROGRAM,
    KEPT_BY_THREAD,
    KEPT_FOR_PROGRAM, /* the thread has done what it can */
} keeper_t;

typedef struct scheduled {
    operation_t *operation;
    /*
     * Its call's number; 0 until it is prepared. An irregular call that has none takes that of the
     * next call, and the messages of any irregular call carry the pairs' instead.
     */
    uint64_t sequence;
    uint64_t position; /* see task_t */
    uint64_t *pair_sequences;
    uint32_t round; /* how often a persistent call has been started */
    bool is_queued;
    TAILQ_ENTRY(scheduled) queue;
    workspace_t *workspace;

    /* The boundaries of ragged blocks; in an irregular call, of those sent and of those received.
     */
    size_t *offsets, *received_offsets;
    decision_t decision;
    const plan_t *plan;
    int peers_greeted, peers_met; /* of the plan's; the latter are known to be connected */
    bool is_connected;            /* to all of them, and it has not failed since */

    bool executing;
    execution_t execution;
    bool is_complete; /* and the program's thread has yet to see that */

    keeper_t keeper;
    TAILQ_ENTRY(scheduled) with_thread;
    bool needs_program;    /* to say what is wrong with a message */
    bool has_failed_alone; /* in the thread, which has left the error in the operation */
} scheduled_t;

/*
 * In place of route_scheduled's `prepare`, for a regular call whose staging is reserved already,
 * and perhaps long after later calls were prepared. It overwrites `operation->scheduled`. The call
 * joins no queue, so it always has its turn and gets its memory. If this fails, wind the call down.
 */
bool scheduled_adopt(operation_t *operation);

/* These two are for the progress thread, with the engine locked. */

bool scheduled_has_turn(const operation_t *operation);

/* As far as it can without Open MPI. False once it has ended, or needs the program's thread. */
bool scheduled_advance_alone(operation_t *operation, bool *busy);

#endif
