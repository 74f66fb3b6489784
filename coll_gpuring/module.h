/* gpuring's state for one communicator. */
#ifndef GPURING_MODULE_H
#define GPURING_MODULE_H

#include <sys/queue.h>

#include "algorithms/planner.h"
#include "functions.h"
#include "ompi.h"
#include "wireup.h"

typedef struct module {
    mca_coll_base_module_t super;

    struct {
#define ENTRY_POINT(name)        \
    MODULE_FUNCTION(name)(name); \
    mca_coll_base_module_t *name##_module;
        ALL_ENTRY_POINTS
#undef ENTRY_POINT
    } underlying;

    int tag;               /* for the wire-up */
    size_t shortcut_bytes; /* the longest payload that may take it */

    /* The engine's lock guards the rest. */
    uint64_t calls;                /* scheduled so far */
    TAILQ_HEAD(, scheduled) queue; /* those that are running and not persistent, oldest first */
    bool failed; /* a scheduled call failed here, so this rank is out of step with the others */

    /* Made by the first scheduled call. */
    wireup_t *wireup;
    planner_t *planner;
    LIST_ENTRY(module) connected; /* among the modules that have them */
} module_t;

mca_coll_base_module_t *module_query(ompi_communicator_t *comm, int *priority);

/* With the engine locked. */
bool module_connect(module_t *module, ompi_communicator_t *comm, gpu_t *gpu);

/* Releases the engine's state of the communicators that the application has not freed. */
void modules_disconnect(void);

#endif
