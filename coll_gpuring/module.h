/* gpuring's state for one communicator. */
#ifndef GPURING_MODULE_H
#define GPURING_MODULE_H

#include "algorithms/planner.h"
#include "ompi.h"
#include "wireup.h"

/* X(name) for each MPI function that gpuring serves. */
#define FOR_EACH_SERVED_FUNCTION(X) \
    X(allgather) X(allreduce) X(bcast) X(reduce) X(reduce_scatter) X(reduce_scatter_block)

typedef struct module {
    mca_coll_base_module_t super;

    struct {
#define DECLARE_UNDERLYING(name)             \
    mca_coll_base_module_##name##_fn_t name; \
    mca_coll_base_module_t *name##_module;
        FOR_EACH_SERVED_FUNCTION(DECLARE_UNDERLYING)
#undef DECLARE_UNDERLYING
    } underlying;

    int tag;        /* for the wire-up */
    uint64_t calls; /* scheduled so far */
    bool failed;    /* a scheduled call failed here, so this rank is out of step with the others */

    /* Made by the first scheduled call. */
    wireup_t *wireup;
    planner_t *planner;
    struct module *next, **link; /* among the modules that have them */
} module_t;

mca_coll_base_module_t *module_query(ompi_communicator_t *comm, int *priority);

/* With the engine locked. */
bool module_connect(module_t *module, ompi_communicator_t *comm, gpu_t *gpu);

/* Releases the engine's state of the communicators that the application has not freed. */
void modules_disconnect(void);

#endif
