#include "coll_gpuring.h"

#include "comm/context.h"
#include "comm/leftovers.h"
#include "diagnosis/errors.h"
#include "diagnosis/posted_calls.h"
#include "ompi/help.h"
#include "ompi/selection.h"
#include "routes/progress_thread.h"
#include "settings/current.h"
#include "support/recycling.h"

/* Ranks that all take themselves for a bcast's root may notice only now. */
static bool check_for_stray_tiles(module_t *module)
{
    const team_t *team = module_team(module);
    bool busy = false;
    if (team == NULL) {
        return true;
    }
    relay_t *relay = module->wireup->connections.relay;
    if (!transport_progress(team->worker, &busy) ||
        (relay != NULL && !relay_progress(relay, &busy)) || team_first_offer(team) == NULL) {
        return true;
    }
    module_explain_stray(module, &team_first_offer(team)->envelope);
    return false;
}

static bool check_for_stray_blocks(module_t *module)
{
    /* Open MPI may have kept a neighbourhood call from this rank. */
    const bool may_have_any = module->has_exchanged_blocks || OMPI_COMM_IS_TOPO(module->comm);
    if (!may_have_any || !module_has_private_comm(module)) {
        return true;
    }
    const int sender = discard_unexpected(module->private_comm, MPI_ANY_TAG);
    if (sender < 0) {
        return true;
    }
    module->may_get_strays = true;
    return FAIL("%s sent a block that no call of rank %d took: do their counts differ?",
                describe_rank(module->comm, sender).text, ompi_comm_rank(module->comm));
}

static void look_for_strays(module_t *module)
{
    if (module->failed || (check_for_stray_tiles(module) && check_for_stray_blocks(module) &&
                           check_last_roots(module))) {
        return;
    }
    const error_record_t finding = *last_error();
    notices_poll(); /* they may be of a call that has failed elsewhere, and was reported there */
    if (module->scheduled_error.sequence != 0) {
        return;
    }
    *last_error() = finding;
    show_call(HELP_CALL_WAS_WRONG, module->comm, "freeing the communicator", 0);
    if (module->errors_are_fatal && module->comm->error_handler == MPI_ERRORS_ARE_FATAL) {
        stop_job();
    }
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
    if (module->comm != NULL) {
        engine_lock();
        prepared_discard_all(module);
        progress_thread_forget(module);
        look_for_strays(module);
        module_close(module);
        engine_unlock();
    }
#define ENTRY_POINT(name) release_module(module->underlying.coll_##name##_module);
    ALL_ENTRY_POINTS
#undef ENTRY_POINT
}

void modules_discard_calls(void)
{
    engine_lock();
    module_t *unfreed;
    LIST_FOREACH (unfreed, &gpuring.modules, link) {
        prepared_discard_all(unfreed);
    }
    engine_unlock();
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

/* Declining would leave this rank on other algorithms than its peers. */
static _Noreturn void stop_for_want_of_memory(ompi_communicator_t *comm)
{
    help_show(HELP_ABOUT_CALL, HELP_CALL_FAILED, "communicator creation", comm->c_name,
              ompi_comm_rank(comm), own_node_name(), "out of host memory");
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
    const bool is_open = module_open(module, comm);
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
