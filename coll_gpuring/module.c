#include "coll_gpuring.h"

#include <assert.h>

#include "errors/display.h"
#include "errors/inbox.h"
#include "errors/quarantine.h"
#include "errors/strays.h"
#include "ompi/private_comm.h"
#include "ompi/selection.h"
#include "oob/leftovers.h"
#include "operation/kept.h"
#include "operation/rounds/watch.h"
#include "state/context.h"
#include "support/float_mode.h"
#include "support/recycling.h"
#include "wireup/wireup.h"

static bool open_module(module_t *module, ompi_communicator_t *comm)
{
    assert(engine_is_held() && module->comm == NULL);
    module->private_comm = private_comm_acquire(comm);
    if (module->private_comm == NULL) {
        return false;
    }
    module->comm = comm;
    module->kept.lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    module->errors_are_fatal = true;
    module->in_one_node = !OMPI_COMM_IS_INTER(comm) && comm_is_in_one_node(comm);
    module->has_network_collectives =
        !module->in_one_node && (has_component(comm, "hcoll") || has_component(comm, "ucc"));
    /* Without MPI_COMM_WORLD, as in a session, each communicator must carry its own notices. */
    if (comm == MPI_COMM_WORLD || gpuring.world != NULL) {
        module->identity = identity_assign(&gpuring.generations, comm);
    }
    TAILQ_INIT(&module->queue.calls);
    LIST_INSERT_HEAD(&gpuring.modules, module, link);
    notices_attach(module);
    return true;
}

/* Frees what its calls have made. It calls nothing in Open MPI, which may have closed its PML. */
static void disconnect(module_t *module)
{
    kept_discard_all(module);
    locality_destroy(module->locality);
    planner_destroy(module->planner);
    wireup_close(module);
    hints_release(&module->hints);
    module->locality = NULL;
    module->planner = NULL;
}

void modules_disconnect(void)
{
    round_watches_finish(NULL);
    engine_lock();
    module_t *unfreed;
    LIST_FOREACH (unfreed, &gpuring.modules, link) {
        disconnect(unfreed);
    }
    engine_unlock();
}

static void close_module(module_t *module)
{
    assert(engine_is_held());
    /* Requests retain their communicator, so only MPI_Finalize finds calls in flight. */
    if (!TAILQ_EMPTY(&module->queue.calls)) {
        LIST_REMOVE(module, queue.link);
    }
    strays_report(module);
    if (module->locality != NULL) {
        module->may_get_strays |= locality_abandon(module->locality);
    }
    wireup_abandon(module);
    if (module->wireup != NULL) {
        relay_stop(module->wireup->connections.relay);
    }
    disconnect(module);
    if (gpuring.operations_running == 0) {
        worker_drop_other_jobs(&gpuring.worker);
    }
    notices_detach(module);
    quarantine_forget(module);
    leftovers_cancel(module->private_comm);
    if (module->may_get_strays && module_has_private_comm(module)) {
        strays_discard(module);
    }
    /* Without MPI_COMM_WORLD, this may be the last communicator before the PML closes. */
    if (gpuring.world == NULL) {
        leftovers_flush();
    }
    private_comm_release(module->private_comm);
    LIST_REMOVE(module, link);
    free(module->attendance.under_way);
}

static void module_construct(module_t *module)
{
    memset((char *)module + sizeof module->super, 0, sizeof *module - sizeof module->super);
}

static void release_module(mca_coll_base_module_t *module)
{
    if (TABLES_HOLD_REFERENCES && module != NULL) {
        OBJ_RELEASE(module);
    }
}

static void module_destruct(module_t *module)
{
    /* Requests retain their communicator, but MPI_Finalize ends the predefined ones regardless. */
    if (module->comm == MPI_COMM_WORLD || module->comm == MPI_COMM_SELF) {
        round_watches_finish(module);
    }
    if (module->comm != NULL) {
        const float_mode_t programs = float_mode_enter_default();
        engine_lock();
        close_module(module);
        engine_unlock();
        float_mode_restore(programs);
    }
#define ENTRY_POINT(name) release_module(module->underlying.coll_##name##_module);
    ALL_ENTRY_POINTS
#undef ENTRY_POINT
}

static OBJ_CLASS_INSTANCE(module_t, mca_coll_base_module_t, module_construct, module_destruct);

static void retain_module(mca_coll_base_module_t *module)
{
    if (TABLES_HOLD_REFERENCES && module != NULL) {
        OBJ_RETAIN(module);
    }
}

/* Open MPI has finished with MPI_COMM_WORLD when it enables the modules of MPI_COMM_SELF. */
static void warn_if_displaced(ompi_communicator_t *world)
{
    if (world->c_coll != NULL && world->c_coll->coll_allreduce != gpuring_allreduce) {
        help_show(HELP_DISPLACED, component_of(world, world->c_coll->coll_allreduce_module),
                  settings.priority);
    }
}

/* The job must stop: if this rank declined, it would run other algorithms than its peers. */
static _Noreturn void stop_for_want_of_memory(ompi_communicator_t *comm)
{
    error_set("out of host memory");
    show_error(HELP_CALL_FAILED, comm, "communicator creation");
    stop_job();
}

/* The communicator cannot carry messages yet. Not every kind has every function. */
static int module_enable(mca_coll_base_module_t *base, ompi_communicator_t *comm)
{
    module_t *module = (module_t *)base;
    if (comm->c_coll->coll_allreduce == NULL) {
        help_show(HELP_NOTHING_UNDERNEATH, settings.priority);
        return OMPI_ERR_NOT_FOUND;
    }
    if (comm == MPI_COMM_SELF && own_world_rank() == 0) {
        warn_if_displaced(MPI_COMM_WORLD);
    }
    if (opal_using_threads() && !several_threads_run) {
        several_threads_run = true;
    }
    module->underlying = *comm->c_coll;
    module->outer_table = comm->c_coll;
    module->inner_table = has_component(comm, "han") ? &module->underlying : comm->c_coll;
#define ENTRY_POINT(name)                                   \
    retain_module(module->underlying.coll_##name##_module); \
    if (module->underlying.coll_##name != NULL) {           \
        INSTALL_FUNCTION(comm, base, name, gpuring_##name); \
    }
    ALL_ENTRY_POINTS
#undef ENTRY_POINT

    engine_lock();
    const bool is_open = open_module(module, comm);
    engine_unlock();
    if (!is_open || !hints_subscribe(comm)) {
        stop_for_want_of_memory(comm);
    }
    return OMPI_SUCCESS;
}

mca_coll_base_module_t *module_query(ompi_communicator_t *comm, int *priority)
{
    module_t *module = OBJ_NEW(module_t);
    if (module == NULL) {
        stop_for_want_of_memory(comm);
    }
    *priority = settings.priority;
    module->super.coll_module_enable = module_enable;
    return &module->super;
}
