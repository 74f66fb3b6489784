/*
 * The process's context: the state that its communicators share. component.c opens and closes it.
 * Outside it lie only what is fixed at the start: the settings, the log, UCX and the CUDA driver.
 */
#ifndef GPURING_COMM_CONTEXT_H
#define GPURING_COMM_CONTEXT_H

#include "comm/identity.h"
#include "comm/notices.h"
#include "memory/pool.h"
#include "node/board.h"
#include "ompi/memory_hooks.h"
#include "support/float_mode.h"
#include "transport/worker.h"

/* For routes/progress_thread.c. The engine's lock guards the first four. */
typedef struct {
    pthread_t handle;
    bool is_running, has_failed;
    LIST_HEAD(, module) modules; /* that have calls for it to advance */
    atomic_int calls;            /* that were handed over, and have not been taken back */
    atomic_bool must_stop;
    pthread_mutex_t lock; /* of its sleep alone */
    pthread_cond_t has_calls;
} progress_thread_t;

typedef struct {
    /* The engine's lock, and what it guards. */
    pthread_mutex_t lock;
    float_mode_t float_mode; /* its holder's own */
    LIST_HEAD(, module) modules;
    segment_t segment;
    boards_t boards;
    worker_t worker;
    struct workspace *spare_workspaces;
    phrase_t ucx_failure;      /* why the worker could not start */
    LIST_HEAD(, relay) relays; /* of the communicators that have one */
    memory_hooks_t memory_hooks;
    lineages_t lineages;
    notices_t notices;
    int error_codes[1024]; /* Open MPI frees none, so they are used in turn; 0 until then */
    unsigned errors_reported;
    LIST_HEAD(, leftover) leftovers;
    struct {
        TAILQ_HEAD(, module) modules; /* oldest first */
        atomic_int count;
    } quarantine;
    ARRAY(struct report_row) report_rows;
    bool report_is_incomplete;
    struct trace *_Atomic trace; /* NULL unless one is being written */
    bool is_lingering;           /* see progress_linger */
    int pause_length;

    /* These guard themselves. */
    pools_t pools;
    progress_thread_t thread;
    atomic_bool lock_was_wanted; /* engine_lock sets it, for that thread to stand back */
    atomic_int pause_left;       /* approximate under threads, which is good enough */
    atomic_bool has_had_relay;
    atomic_int operations_running;
    struct {
        pthread_mutex_t lock;          /* of `started` alone */
        TAILQ_HEAD(, request) started; /* since the last poll */
        atomic_bool is_polled;         /* by a thread, which then owns `active` */
        TAILQ_HEAD(, request) active;  /* oldest first */
        atomic_int running;
        atomic_bool has_callback;
        int idle_polls;
    } requests;
} context_t;

extern __attribute__((visibility("hidden"))) context_t gpuring;

/* A tool has bound a performance variable, which it may do before there is a context. */
extern atomic_bool counters_are_read;

void context_open(void);
void context_close(void);

/* Loads UCX and starts it in the worker, the first time. Returns whether it is running. */
bool context_start_transport(void);

/*
 * A thread may lock again: the wire-up calls the PML with the lock held, and that may call back.
 * The holder is in the default floating-point mode.
 */
void engine_lock(void);
void engine_unlock(void);

/* False if any thread holds it, even this one. */
bool engine_try_lock(void);

/* By this thread. */
bool engine_is_held(void);

/*
 * A call can be complete here while UCX still owes a peer an acknowledgement, or the end of a
 * message. So after a call, Open MPI's progress loop keeps polling the worker, ever more rarely.
 * It polls the relays too, which must turn down the offers of a failed call.
 */
void progress_linger(void);
void progress_stop(void);

#endif
