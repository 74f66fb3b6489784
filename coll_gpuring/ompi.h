/* Open MPI's internal headers, and all that depends on its version. */
#ifndef GPURING_OMPI_H
#define GPURING_OMPI_H

#include <ompi_config.h>

#include <mpi.h>
#include <ompi/communicator/communicator.h>
#include <ompi/datatype/ompi_datatype.h>
#include <ompi/mca/coll/base/base.h>
#include <ompi/mca/coll/base/coll_base_util.h>
#include <ompi/mca/coll/coll.h>
#include <ompi/mca/pml/pml.h>
#include <ompi/mca/topo/base/base.h>
#include <ompi/op/op.h>
#include <ompi/proc/proc.h>
#include <ompi/request/request.h>
#include <ompi/runtime/mpiruntime.h>
#include <opal/datatype/opal_convertor.h>
#include <opal/datatype/opal_datatype_internal.h>
#include <opal/mca/base/base.h>
#include <opal/runtime/opal_progress.h>
#include <opal/util/argv.h>
#include <opal/util/show_help.h>

typedef mca_coll_base_component_2_0_0_t coll_component_t;
#define COLL_COMPONENT_VERSION MCA_COLL_BASE_VERSION_2_0_0

/* The type of one of a module's functions. */
#define MODULE_FUNCTION(name) __typeof__(((mca_coll_base_module_t *)NULL)->coll_##name)

static inline int neighbour_count(ompi_communicator_t *comm, bool outgoing)
{
    int in = 0;
    int out = 0;
    mca_topo_base_neighbor_count(comm, &in, &out);
    return outgoing ? out : in;
}

/* Whether a neighbour is MPI_PROC_NULL, as beyond the edge of a grid. */
static inline bool neighbour_is_absent(const ompi_communicator_t *comm, int index, bool outgoing)
{
    if (OMPI_COMM_IS_CART(comm)) {
        const mca_topo_base_comm_cart_t *grid = comm->c_topo->mtc.cart;
        const int axis = index / 2;
        return !grid->periods[axis] &&
               grid->coords[axis] == (index % 2 == 0 ? 0 : grid->dims[axis] - 1);
    }
    const mca_topo_base_comm_dist_graph_t *graph = comm->c_topo->mtc.dist_graph;
    return OMPI_COMM_IS_DIST_GRAPH(comm) &&
           (outgoing ? graph->out : graph->in)[index] == MPI_PROC_NULL;
}

/* Unique among all processes that can share a communicator. */
static inline uint64_t own_process_name(void)
{
    return (uint64_t)OPAL_PROC_MY_NAME.jobid << 32 | OPAL_PROC_MY_NAME.vpid;
}

static inline const char *own_node_name(void)
{
    return opal_process_info.nodename;
}

static inline int ranks_on_own_node(void)
{
    return (int)opal_process_info.num_local_peers + 1;
}

static inline int own_world_rank(void)
{
    return (int)OPAL_PROC_MY_NAME.vpid;
}

/* Ends the whole job, also while MPI_Init is still running. */
static inline _Noreturn void stop_job(void)
{
    ompi_rte_abort(1, NULL);
    abort();
}

#endif
