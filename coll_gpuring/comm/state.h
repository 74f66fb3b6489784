/* gpuring's state for one communicator, which Open MPI knows as a module. */
#ifndef GPURING_COMM_STATE_H
#define GPURING_COMM_STATE_H

#include <stdatomic.h>
#include <sys/queue.h>

#include "algorithms/select/planner.h"
#include "call/functions.h"
#include "comm/alarms.h"
#include "comm/history.h"
#include "comm/wireup.h"
#include "ompi/ompi.h"

typedef struct module {
    mca_coll_base_module_t super;

    struct {
#define ENTRY_POINT(name)        \
    MODULE_FUNCTION(name)(name); \
    mca_coll_base_module_t *name##_module;
        ALL_ENTRY_POINTS
#undef ENTRY_POINT
    } underlying;

    station_t station;
    size_t shortcut_bytes; /* the longest payload that may take it */

    /* The engine's lock guards the rest. */
    uint64_t scheduled_calls;
    TAILQ_HEAD(, scheduled) queue; /* those that are running and not persistent, oldest first */
    TAILQ_HEAD(, scheduled) persistent; /* those that have not been freed */
    atomic_bool failed;    /* a scheduled call has, so this rank is out of step with the others */
    bool errors_are_fatal; /* as of the last one */
    history_t history;

    /* Made by the first scheduled call. */
    wireup_t *wireup;
    planner_t *planner;
    LIST_ENTRY(module) connected; /* among the modules that have them */
} module_t;

/* With the engine locked. */
bool module_connect(module_t *module, const claim_t *claim, gpu_t *gpu);

/* Likewise. Destroys its wire-up and its planner. */
void module_disconnect(module_t *module);

/* Likewise. NULL if it has had no scheduled call. */
const module_t *connected_module_of(const ompi_communicator_t *comm);

/* Releases the engine's state of the communicators that the application has not freed. */
void modules_disconnect(void);

#endif
