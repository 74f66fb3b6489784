#include "ompi/private_comm.h"

#include <assert.h>
#include <pthread.h>
#include <sys/queue.h>

#include "support/error.h"

typedef struct private_comm {
    ompi_communicator_t super;
    ompi_communicator_t *programs;
    LIST_ENTRY(private_comm) link; /* until it is acquired */
    bool is_unclaimed;
} private_comm_t;

static struct {
    uint32_t most_id; /* the PML's own */
    mca_pml_base_module_add_comm_fn_t add_comm;
    pthread_mutex_t lock; /* of the list */
    LIST_HEAD(, private_comm) unclaimed;
} state = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void destruct(private_comm_t *self);
static OBJ_CLASS_INSTANCE(private_comm_t, ompi_communicator_t, NULL, destruct);

#if OMPI_MAJOR_VERSION == 4
#define LOCAL_ID(comm) (comm)->c_contextid
#else
#define LOCAL_ID(comm) (comm)->c_index
#endif

/*
 * Counted from the top, since mtl/ofi sends the id of a session's communicator as 16 signed bits,
 * which only the lowest and the highest ids survive.
 */
static uint32_t private_id_for(uint32_t programs_id)
{
    assert(programs_id < state.most_id / 2);
    return state.most_id - 1 - programs_id;
}

/*
 * pml/ob1 finds a message's communicator in Open MPI's table. The PMLs with wider ids do not, and
 * their table would take megabytes.
 */
static bool pml_looks_up_ids(void)
{
    return state.most_id <= UINT16_MAX;
}

#if OMPI_MAJOR_VERSION == 4

static bool take_extended_id(ompi_communicator_t *comm, const ompi_communicator_t *programs)
{
    (void)comm, (void)programs;
    return true;
}

static void drop_extended_id(ompi_communicator_t *comm)
{
    (void)comm;
}

#else

/* The ranks of a session's communicator share only this id, whose last bytes Open MPI leaves 0. */
static bool take_extended_id(ompi_communicator_t *comm, const ompi_communicator_t *programs)
{
    comm->instance = programs->instance;
    comm->c_contextid = programs->c_contextid;
    comm->c_contextid.cid_sub.u8[sizeof comm->c_contextid.cid_sub - 1] = 1;
    if (OMPI_COMM_IS_GLOBAL_INDEX(programs)) {
        comm->c_flags |= OMPI_COMM_GLOBAL_INDEX;
        return true;
    }
#if OMPI_MAJOR_VERSION > 5
    comm->c_index_vec = calloc((size_t)ompi_comm_size(comm), sizeof *comm->c_index_vec);
    if (comm->c_index_vec == NULL) {
        return false;
    }
#endif
    return opal_hash_table_set_value_ptr(&ompi_comm_hash, &comm->c_contextid,
                                         sizeof comm->c_contextid, comm) == OPAL_SUCCESS;
}

static void drop_extended_id(ompi_communicator_t *comm)
{
    if (!OMPI_COMM_IS_GLOBAL_INDEX(comm)) {
        (void)opal_hash_table_remove_value_ptr(&ompi_comm_hash, &comm->c_contextid,
                                               sizeof comm->c_contextid); /* if it is there */
    }
}

#endif

/* From here on, its id may be another's. */
static void withdraw(private_comm_t *self)
{
    ompi_communicator_t *comm = &self->super;
    if (self->programs == NULL) {
        return;
    }
    self->programs = NULL;
    if (self->is_unclaimed) {
        LIST_REMOVE(self, link);
    }
    if (opal_pointer_array_get_item(&ompi_mpi_communicators, (int)LOCAL_ID(comm)) == comm) {
        opal_pointer_array_set_item(&ompi_mpi_communicators, (int)LOCAL_ID(comm), NULL);
    }
    drop_extended_id(comm);
}

/* With its last request, or in MPI_Finalize. The base class would clear its successor's entries. */
static void destruct(private_comm_t *self)
{
    ompi_communicator_t *comm = &self->super;
    withdraw(self);
    if (OMPI_COMM_IS_PML_ADDED(comm)) {
        (void)MCA_PML_CALL(del_comm(comm)); /* as in the base class, which has no way to report */
        comm->c_flags &= ~(uint32_t)OMPI_COMM_PML_ADDED;
    }
    LOCAL_ID(comm) = (uint32_t)MPI_UNDEFINED;
    if (comm->super.s_info != NULL) {
        OBJ_RELEASE(comm->super.s_info); /* the PML's subscriptions have made it */
        comm->super.s_info = NULL;
    }
}

static void describe_like(ompi_communicator_t *comm, const ompi_communicator_t *programs)
{
    opal_pointer_array_set_item(&ompi_comm_f_to_c_table, comm->c_f_to_c_index, NULL);
    comm->c_f_to_c_index = MPI_UNDEFINED;
    LOCAL_ID(comm) = private_id_for(LOCAL_ID(programs));
    comm->super.s_info = NULL; /* the constructors leave it, and the next two, unset */
    comm->c_assertions = 0;
    comm->c_local_comm = NULL;
    comm->c_my_rank = programs->c_my_rank;
    comm->c_local_group = comm->c_remote_group = programs->c_local_group;
    OBJ_RETAIN(comm->c_local_group);
    OBJ_RETAIN(comm->c_remote_group);
    comm->error_handler = MPI_ERRORS_RETURN;
    OBJ_RETAIN(comm->error_handler);
}

/* NULL on failure. */
static private_comm_t *create(ompi_communicator_t *programs)
{
    private_comm_t *self = OBJ_NEW(private_comm_t);
    if (self == NULL) {
        return NULL;
    }
    self->programs = programs;
    self->is_unclaimed = false;
    ompi_communicator_t *comm = &self->super;
    describe_like(comm, programs);
    if (!take_extended_id(comm, programs) || state.add_comm(comm) != OMPI_SUCCESS) {
        OBJ_RELEASE(self);
        return NULL;
    }
    OMPI_COMM_SET_PML_ADDED(comm);
    if (pml_looks_up_ids() &&
        opal_pointer_array_set_item(&ompi_mpi_communicators, (int)LOCAL_ID(comm), comm) !=
            OPAL_SUCCESS) {
        OBJ_RELEASE(self);
        return NULL;
    }
    return self;
}

static bool needs_private_comm(const ompi_communicator_t *comm)
{
    return !OMPI_COMM_IS_INTER(comm) && !fault_tolerance_is_on();
}

/* NULL if none is waiting for a communicator of that id. */
static private_comm_t *claim(const ompi_communicator_t *programs)
{
    pthread_mutex_lock(&state.lock);
    private_comm_t *self = LIST_FIRST(&state.unclaimed);
    while (self != NULL && LOCAL_ID(&self->super) != private_id_for(LOCAL_ID(programs))) {
        self = LIST_NEXT(self, link);
    }
    if (self != NULL) {
        LIST_REMOVE(self, link);
        self->is_unclaimed = false;
    }
    pthread_mutex_unlock(&state.lock);
    return self;
}

/* The program's comes first: mtl/ofi indexes an array of one with the first id that it is given. */
static int add_both(ompi_communicator_t *programs)
{
    const int status = state.add_comm(programs);
    if (status != OMPI_SUCCESS || !needs_private_comm(programs)) {
        return status;
    }
    private_comm_t *stale = claim(programs); /* of a communicator that was never finished */
    if (stale != NULL) {
        OBJ_RELEASE(stale);
    }
    private_comm_t *self = create(programs);
    if (self == NULL) {
        (void)MCA_PML_CALL(del_comm(programs)); /* the first error is the one to report */
        return OMPI_ERR_OUT_OF_RESOURCE;
    }
    pthread_mutex_lock(&state.lock);
    LIST_INSERT_HEAD(&state.unclaimed, self, link);
    self->is_unclaimed = true;
    pthread_mutex_unlock(&state.lock);
    return OMPI_SUCCESS;
}

/* With thread grouping, mtl/ofi indexes a short array with every context id. */
bool private_comms_suit_pml(void)
{
    const int *groups_threads = NULL;
    const int index = mca_base_var_find("ompi", "mtl", "ofi", "thread_grouping");
    /* The parameter has no value unless that MTL has been selected. */
    if (index >= 0 && mca_base_var_get_value(index, &groups_threads, NULL, NULL) == OPAL_SUCCESS &&
        groups_threads != NULL && *groups_threads != 0) {
        return FAIL(
            "mtl_ofi_thread_grouping leaves no room for gpuring's private communicators: set "
            "it to 0");
    }
    return true;
}

void private_comms_open(void)
{
    state.most_id = mca_pml.pml_max_contextid;
    state.add_comm = mca_pml.pml_add_comm;
    if (!fault_tolerance_is_on()) {
        mca_pml.pml_max_contextid = state.most_id / 2;
        mca_pml.pml_add_comm = add_both;
    }
}

/* The PML may have been closed already. */
void private_comms_close(void)
{
    if (mca_pml.pml_add_comm == add_both) {
        mca_pml.pml_max_contextid = state.most_id;
        mca_pml.pml_add_comm = state.add_comm;
    }
    LIST_INIT(&state.unclaimed);
}

ompi_communicator_t *private_comm_acquire(ompi_communicator_t *comm)
{
    if (!needs_private_comm(comm)) {
        return comm;
    }
    private_comm_t *self = claim(comm);
    /* An Open MPI that was built for one PML calls it directly, and so not add_both. */
    if (self == NULL) {
        self = create(comm);
    }
    return self != NULL ? &self->super : NULL;
}

void private_comm_release(ompi_communicator_t *private_comm)
{
    if (needs_private_comm(private_comm)) {
        withdraw((private_comm_t *)private_comm);
        /* The communicator's last request frees it, unless the PML closes first. */
        if (((opal_object_t *)private_comm)->obj_reference_count > 1) {
            note_in_use(private_comm);
        }
        OBJ_RELEASE(private_comm);
    }
}

#if OMPI_MAJOR_VERSION > 5
/*
 * On a session's communicator, pml/ucx asks PMIx for the receiver's own id, and PMIx knows only
 * that of the program's communicator. Preparing a send there has it asked, and sends nothing.
 */
int private_comm_address(ompi_communicator_t *private_comm, int rank)
{
    if (!needs_private_comm(private_comm) || OMPI_COMM_IS_GLOBAL_INDEX(private_comm) ||
        private_comm->c_index_vec[rank] != 0) {
        return OMPI_SUCCESS;
    }
    ompi_communicator_t *programs = ((private_comm_t *)private_comm)->programs;
    ompi_request_t *request;
    const int status = MCA_PML_CALL(
        isend_init(NULL, 0, MPI_BYTE, rank, 0, MCA_PML_BASE_SEND_STANDARD, programs, &request));
    if (status != OMPI_SUCCESS) {
        return status;
    }
    private_comm->c_index_vec[rank] = private_id_for(programs->c_index_vec[rank]);
    return ompi_request_free(&request);
}
#endif
