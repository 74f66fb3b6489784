/* The process's context: the state that its communicators share. */
#ifndef GPURING_STATE_CONTEXT_H
#define GPURING_STATE_CONTEXT_H

#include "memory/pool.h"
#include "node/board.h"
#include "ompi/memory_hooks.h"
#include "state/identity.h"
#include "state/lock.h"
#include "state/module.h"

typedef struct {
    /* The engine's lock guards these. */
    LIST_HEAD(, module) modules;
    LIST_HEAD(, module) busy_modules; /* whose queues have calls */
    ompi_communicator_t *world;       /* the private twin of MPI_COMM_WORLD, or NULL */
    segment_t segment;
    boards_t boards;
    worker_t worker;
    struct workspace *spare_workspaces;
    string_t ucx_failure;      /* why the worker could not start */
    LIST_HEAD(, relay) relays; /* of the communicators that have one */
    LIST_HEAD(, leftover) leftovers;
    memory_hooks_t memory_hooks;
    generations_t generations;
    double last_warning;   /* by any rank, about a call that waits; by the coarse clock */
    int error_codes[1024]; /* Open MPI frees none, so they are used in turn; 0 until then */
    unsigned errors_reported;
    struct {
        TAILQ_HEAD(, module) modules; /* oldest first */
        atomic_int count;
    } quarantine;

    /* These need no lock. */
    pools_t pools;
    atomic_bool has_had_relay;
    atomic_bool lacks_progress_thread; /* it could not start */
    atomic_int operations_running;
} context_t;

extern __attribute__((visibility("hidden"))) context_t gpuring;

void context_open(void);
void context_close(void);

/* The next two need the engine locked. */

/* Loads UCX and starts the worker, the first time. Returns whether the worker is running. */
bool context_start_transport(void);

/* NULL unless gpuring serves the communicator. */
module_t *module_of(const ompi_communicator_t *comm);

#endif
