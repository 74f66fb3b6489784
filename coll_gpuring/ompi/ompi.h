/* Open MPI's internal headers, and all that depends on its version. */
#ifndef GPURING_OMPI_OMPI_H
#define GPURING_OMPI_OMPI_H

#include <ompi_config.h>

#include <mpi.h>
#include <ompi/communicator/communicator.h>
#include <ompi/datatype/ompi_datatype.h>
#include <ompi/errhandler/errcode.h>
#include <ompi/mca/coll/base/base.h>
#include <ompi/mca/coll/base/coll_base_util.h>
#include <ompi/mca/coll/base/coll_tags.h>
#include <ompi/mca/coll/coll.h>
#include <ompi/mca/pml/pml.h>
#include <ompi/mca/topo/base/base.h>
#include <ompi/op/op.h>
#include <ompi/proc/proc.h>
#include <ompi/request/request.h>
#include <ompi/runtime/mpiruntime.h>
#include <ompi/runtime/params.h>
#include <opal/datatype/opal_convertor.h>
#include <opal/datatype/opal_datatype_internal.h>
#include <opal/mca/base/base.h>
#include <opal/runtime/opal_progress.h>
#include <opal/util/argv.h>
#include <opal/util/output.h>
#include <pthread.h>
#include <stdatomic.h>

#include "support/text.h"

#if OMPI_MAJOR_VERSION == 4
typedef mca_coll_base_component_2_0_0_t coll_component_t;
#define COLL_COMPONENT_VERSION MCA_COLL_BASE_VERSION_2_0_0
#elif OMPI_MAJOR_VERSION == 5
typedef mca_coll_base_component_2_4_0_t coll_component_t;
#define COLL_COMPONENT_VERSION MCA_COLL_BASE_VERSION_2_4_0
#else
typedef mca_coll_base_component_3_0_0_t coll_component_t;
#define COLL_COMPONENT_VERSION MCA_COLL_BASE_VERSION_3_0_0
#endif

/* Counts and displacements, as a module gets them. An array that is not given is 0. */
#if OMPI_MAJOR_VERSION < 6
typedef int count_t;
typedef const int *counts_t, *places_t;
typedef const MPI_Aint *byte_places_t;
#define COUNT_AT(counts, index) ((size_t)(counts)[index])
#define PLACE_AT(places, index) ((ptrdiff_t)(places)[index])

/* Open MPI installs what the module lists, once it is enabled. */
#define INSTALL_FUNCTION(comm, module, name, function) ((module)->coll_##name = (function))

/* Whether a table of functions counts references to their modules. han relies on that when it takes
 * itself out of one. */
#define TABLES_HOLD_REFERENCES true
#else
typedef size_t count_t;
typedef ompi_count_array_t counts_t;
typedef ompi_disp_array_t places_t, byte_places_t;
#define COUNT_AT(counts, index) ompi_count_array_get(counts, (size_t)(index))
#define PLACE_AT(places, index) ompi_disp_array_get(places, (size_t)(index))

#define INSTALL_FUNCTION(comm, module, name, function) \
    MCA_COLL_INSTALL_API(comm, name, function, module, "gpuring")
#define TABLES_HOLD_REFERENCES false
#endif

/* The first parameter of an operator's function, as ompi_op_t holds it. */
#if OMPI_MAJOR_VERSION < 6
typedef void *op_input_t;
#else
typedef const void *op_input_t;
#endif

/* A key or a value, as a subscriber to an info key gets it. */
#if OMPI_MAJOR_VERSION == 4
typedef char *info_text_t;
#else
typedef const char *info_text_t;
#endif

/* The callback gets the present value at once, which is empty if there is none. */
static inline bool info_subscribe(ompi_communicator_t *comm, const char *key,
                                  opal_key_interest_callback_t *callback)
{
    if (opal_infosubscribe_subscribe(&comm->super, (info_text_t)key, (char[]){""}, callback) !=
        OPAL_SUCCESS) {
        return false;
    }
#if OMPI_MAJOR_VERSION == 4
    /* It has noted that value as the user's, and MPI_Comm_get_info would show it. */
    int length;
    int is_set;
    if (opal_info_get_valuelen(comm->super.s_info, key, &length, &is_set) == OPAL_SUCCESS &&
        !is_set) {
        char saved_key[sizeof OPAL_INFO_SAVE_PREFIX + OPAL_MAX_INFO_KEY];
        stpcpy(stpcpy(saved_key, OPAL_INFO_SAVE_PREFIX), key);
        (void)opal_info_delete(comm->super.s_info, saved_key);
    }
#endif
    return true;
}

/* Whether the info has the key. A longer value is cut off. */
static inline bool info_find(ompi_info_t *info, const char *key, string_t *value)
{
    int is_set = 0;
#if OMPI_MAJOR_VERSION == 4
    return opal_info_get(&info->super, key, sizeof value->text - 1, value->text, &is_set) ==
               OPAL_SUCCESS &&
           is_set;
#else
    opal_cstring_t *text;
    if (opal_info_get(&info->super, key, &text, &is_set) != OPAL_SUCCESS || !is_set) {
        return false;
    }
    *value = string_of("%s", text->string);
    OBJ_RELEASE(text);
    return true;
#endif
}

/* The communicator whose handler gets an error about this request, which may be MPI_REQUEST_NULL.
 */
static inline ompi_communicator_t *comm_for_errors_of(const ompi_request_t *request)
{
    const bool has_comm = request != NULL && (request->req_type == OMPI_REQUEST_PML ||
                                              request->req_type == OMPI_REQUEST_COLL);
    if (has_comm && request->req_mpi_object.comm != NULL) {
        return request->req_mpi_object.comm;
    }
    return OMPI_MAJOR_VERSION == 4 ? MPI_COMM_WORLD : MPI_COMM_SELF;
}

/* The name of a class whose size is not what the headers say, or NULL. */
static inline const char *class_of_another_size(void)
{
#define UNLESS_SIZE_FITS(T) OBJ_CLASS(T)->cls_sizeof != sizeof(T) ? #T:
    return UNLESS_SIZE_FITS(mca_coll_base_module_t) UNLESS_SIZE_FITS(ompi_communicator_t)
        UNLESS_SIZE_FITS(ompi_datatype_t) UNLESS_SIZE_FITS(ompi_op_t) UNLESS_SIZE_FITS(ompi_group_t)
            UNLESS_SIZE_FITS(ompi_coll_base_nbc_request_t) UNLESS_SIZE_FITS(opal_convertor_t) NULL;
}

/* The type of one of a module's functions. */
#define MODULE_FUNCTION(name) __typeof__(((mca_coll_base_module_t *)NULL)->coll_##name)

static inline bool op_is_in_c(const ompi_op_t *op)
{
#if OMPI_MAJOR_VERSION == 4
    if ((op->o_flags & OMPI_OP_FLAGS_CXX_FUNC) != 0) {
        return false;
    }
#endif
    return (op->o_flags & (OMPI_OP_FLAGS_FORTRAN_FUNC | OMPI_OP_FLAGS_JAVA_FUNC)) == 0;
}

/* The index of a type's functions in Open MPI's operators, or -1. */
static inline int operand_type_of(const ompi_datatype_t *type)
{
    return type->id < OMPI_DATATYPE_MAX_PREDEFINED ? ompi_op_ddt_map[type->id] : -1;
}

/* mpi.h names these only if the Fortran compiler has them. */
static inline bool type_is_real16(const ompi_datatype_t *type)
{
    return type == &ompi_mpi_real16.dt;
}

static inline bool type_is_complex32(const ompi_datatype_t *type)
{
    return type == &ompi_mpi_complex32.dt;
}

static inline int neighbour_count(const ompi_communicator_t *comm, bool outgoing)
{
    if (OMPI_COMM_IS_CART(comm)) {
        return 2 * comm->c_topo->mtc.cart->ndims;
    }
    if (OMPI_COMM_IS_GRAPH(comm)) {
        const int *ends = comm->c_topo->mtc.graph->index;
        return ends[comm->c_my_rank] - (comm->c_my_rank > 0 ? ends[comm->c_my_rank - 1] : 0);
    }
    const mca_topo_base_comm_dist_graph_t *graph = comm->c_topo->mtc.dist_graph;
    return outgoing ? graph->outdegree : graph->indegree;
}

static inline int neighbour_on_grid(const mca_topo_base_comm_cart_t *grid, int rank, int index)
{
    const int axis = index / 2;
    const int here = grid->coords[axis];
    int there = index % 2 == 0 ? here - 1 : here + 1;
    if (there < 0 || there == grid->dims[axis]) {
        if (!grid->periods[axis]) {
            return MPI_PROC_NULL;
        }
        there = there < 0 ? grid->dims[axis] - 1 : 0;
    }
    int stride = 1;
    for (int inner = axis + 1; inner < grid->ndims; inner++) {
        stride *= grid->dims[inner];
    }
    return rank + (there - here) * stride;
}

/* It may be MPI_PROC_NULL, as beyond the edge of a grid. */
static inline int neighbour_rank(const ompi_communicator_t *comm, int index, bool outgoing)
{
    const int rank = comm->c_my_rank;
    if (OMPI_COMM_IS_CART(comm)) {
        return neighbour_on_grid(comm->c_topo->mtc.cart, rank, index);
    }
    if (OMPI_COMM_IS_GRAPH(comm)) {
        const mca_topo_base_comm_graph_t *graph = comm->c_topo->mtc.graph;
        return graph->edges[(rank > 0 ? graph->index[rank - 1] : 0) + index];
    }
    const mca_topo_base_comm_dist_graph_t *graph = comm->c_topo->mtc.dist_graph;
    return (outgoing ? graph->out : graph->in)[index];
}

/* Unique among all processes that can share a communicator. */
static inline uint64_t own_process_name(void)
{
    return (uint64_t)OPAL_PROC_MY_NAME.jobid << 32 | OPAL_PROC_MY_NAME.vpid;
}

static inline unsigned own_job(void)
{
    return OPAL_PROC_MY_NAME.jobid;
}

/* -1 for a process of another job. */
static inline int world_rank_of(const ompi_communicator_t *comm, int rank)
{
    const opal_process_name_t name = ompi_group_get_proc_name(comm->c_local_group, rank);
    return name.jobid == OPAL_PROC_MY_NAME.jobid ? (int)name.vpid : -1;
}

/* Whether all ranks are of this job and on this node. They all give the same answer. */
static inline bool comm_is_in_one_node(ompi_communicator_t *comm)
{
    for (int rank = 0; rank < ompi_comm_size(comm); rank++) {
        if (world_rank_of(comm, rank) < 0) {
            return false;
        }
    }
    return !ompi_group_have_remote_peers(comm->c_local_group);
}

/* In a communicator that stems from an MPI session, each rank has a context id of its own. */
#if OMPI_MAJOR_VERSION == 4
#define context_id_of ompi_comm_get_cid
#define context_id_is_shared(comm) true
#else
#define context_id_of ompi_comm_get_local_cid
#define context_id_is_shared OMPI_COMM_IS_GLOBAL_INDEX
#endif

/* Open MPI may have to ask the launcher for the name. */
static inline string_t node_name_of(ompi_communicator_t *comm, int rank)
{
    char *name = opal_get_proc_hostname(&ompi_comm_peer_lookup(comm, rank)->super);
    const string_t copy = string_of("%s", name != NULL ? name : "an unknown node");
#if OMPI_MAJOR_VERSION > 4
    free(name);
#endif
    return copy;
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

/* Whether opal_progress gives up the core, as it does where ranks outnumber them. */
static inline bool progress_yields(void)
{
    return opal_progress_yield_when_idle;
}

/* For what only the program's threads touch: a locked instruction shows in a short call. */
static inline void lock_if_threaded(pthread_mutex_t *lock)
{
    if (opal_using_threads()) {
        pthread_mutex_lock(lock);
    }
}

static inline void unlock_if_threaded(pthread_mutex_t *lock)
{
    if (opal_using_threads()) {
        pthread_mutex_unlock(lock);
    }
}

/* Adds to a counter, atomically only under threads, for the same reason. */
static inline void count_among_threads(atomic_int *count, int change)
{
    if (opal_using_threads()) {
        atomic_fetch_add(count, change);
    } else {
        atomic_store_explicit(count, atomic_load_explicit(count, memory_order_relaxed) + change,
                              memory_order_relaxed);
    }
}

static inline bool fault_tolerance_is_on(void)
{
#if defined(OPAL_ENABLE_FT_MPI) && OPAL_ENABLE_FT_MPI
    return ompi_ftmpi_enabled;
#else
    return false;
#endif
}

/* From 6.0 on, MPI's own functions may be those of the standard ABI, which has other handles. */
#if OMPI_MAJOR_VERSION < 6
#define op_with_index PMPI_Op_f2c
#define type_with_index PMPI_Type_f2c
#else
#define op_with_index(index) ((ompi_op_t *)opal_pointer_array_get_item(ompi_op_f_to_c_table, index))
#define type_with_index(index) \
    ((ompi_datatype_t *)opal_pointer_array_get_item(&ompi_datatype_f_to_c_table, index))
#endif

/* A new error code of the class MPI_ERR_OTHER, or 0. */
static inline int error_code_create(void)
{
#if OMPI_MAJOR_VERSION < 6
    int code;
    return PMPI_Add_error_code(MPI_ERR_OTHER, &code) == MPI_SUCCESS ? code : 0;
#else
    const int code = ompi_mpi_errcode_add(MPI_ERR_OTHER);
    return code > 0 ? code : 0;
#endif
}

static inline bool error_code_set_text(int code, const char *text)
{
#if OMPI_MAJOR_VERSION < 6
    return PMPI_Add_error_string(code, text) == MPI_SUCCESS;
#else
    return ompi_mpi_errnum_add_string(code, text, (int)strlen(text) + 1) == OMPI_SUCCESS;
#endif
}

/*
 * MPI_Request_free takes an error to the handler of MPI_COMM_WORLD, or from 5.0 on of
 * MPI_COMM_SELF. This calls the communicator's instead, and gives the code back only if those would
 * just return it.
 */
static inline int raise_in_request_free(ompi_communicator_t *comm, int code)
{
    (void)OMPI_ERRHANDLER_INVOKE(comm, code, "MPI_Request_free");
    const bool self_returns =
        OMPI_MAJOR_VERSION == 4 || MPI_COMM_SELF->error_handler == MPI_ERRORS_RETURN;
    return self_returns && MPI_COMM_WORLD->error_handler == MPI_ERRORS_RETURN ? code : MPI_SUCCESS;
}

/* Whether all ranks have met before the components close. With MPI Sessions alone they have not. */
static inline bool finalize_has_fence(void)
{
    return !ompi_async_mpi_finalize &&
           ompi_mpi_state >= OMPI_MPI_STATE_FINALIZE_PAST_COMM_SELF_DESTRUCT;
}

static inline bool only_sessions_are_used(void)
{
    return ompi_mpi_state == OMPI_MPI_STATE_NOT_INITIALIZED;
}

/* Ends the whole job, also while MPI_Init is still running. */
static inline _Noreturn void stop_job(void)
{
    ompi_rte_abort(1, NULL);
    abort();
}

/* The name of the component that one of a communicator's modules belongs to. */
static inline const char *component_of(const ompi_communicator_t *comm,
                                       const mca_coll_base_module_t *module)
{
    mca_coll_base_avail_coll_t *enabled;
    OPAL_LIST_FOREACH (enabled, comm->c_coll->module_list, mca_coll_base_avail_coll_t) {
        if (enabled->ac_module == module) {
            return enabled->ac_component_name;
        }
    }
    return "unknown";
}

static inline const char *communicator_name(const ompi_communicator_t *comm)
{
    return comm->c_name[0] != '\0' ? comm->c_name : "an unnamed communicator";
}

#endif
