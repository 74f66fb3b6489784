#include "module.h"

#include "collectives.h"
#include "component.h"
#include "help.h"
#include "progress.h"

static LIST_HEAD(, module) connected;

bool module_connect(module_t *module, ompi_communicator_t *comm, gpu_t *gpu)
{
    module->wireup = wireup_begin(comm, module->tag, gpu);
    if (module->wireup == NULL) {
        return false;
    }
    LIST_INSERT_HEAD(&connected, module, connected);
    return true;
}

static void disconnect(module_t *module)
{
    LIST_REMOVE(module, connected);
    planner_destroy(module->planner);
    wireup_destroy(module->wireup);
    module->planner = NULL;
    module->wireup = NULL;
}

void modules_disconnect(void)
{
    while (!LIST_EMPTY(&connected)) {
        disconnect(LIST_FIRST(&connected));
    }
}

static void module_construct(module_t *module)
{
    memset((char *)module + sizeof module->super, 0, sizeof *module - sizeof module->super);
    TAILQ_INIT(&module->queue);
}

static void release_module(mca_coll_base_module_t *module)
{
    if (module != NULL) {
        OBJ_RELEASE(module);
    }
}

static void module_destruct(module_t *module)
{
    if (module->wireup != NULL) {
        engine_lock();
        disconnect(module);
        engine_unlock();
    }
#define ENTRY_POINT(name) release_module(module->underlying.name##_module);
    ALL_ENTRY_POINTS
#undef ENTRY_POINT
}

static OBJ_CLASS_INSTANCE(module_t, mca_coll_base_module_t, module_construct, module_destruct);

static mca_coll_base_module_t *retained(mca_coll_base_module_t *module)
{
    if (module != NULL) {
        OBJ_RETAIN(module);
    }
    return module;
}

static size_t shortcut_bytes(void)
{
    bool is_forced = settings.route == ROUTE_ALL;
    for (int i = 0; i < settings.rules.count; i++) {
        is_forced |= settings.rules.rules[i].algorithm != NULL;
    }
    return settings.report != REPORT_NONE   ? 0
           : settings.route == ROUTE_DEVICE ? SIZE_MAX
           : is_forced                      ? 0
                                            : settings.small_bytes;
}

/* The communicator cannot carry messages yet, so the wire-up only reserves its tag here. */
static int module_enable(mca_coll_base_module_t *base, ompi_communicator_t *comm)
{
    module_t *module = (module_t *)base;
    if (comm->c_coll->coll_allreduce == NULL) {
        help_show("nothing-underneath", settings.priority);
        return OMPI_ERR_NOT_FOUND;
    }
    /* Some functions do not exist for every kind of communicator. */
#define ENTRY_POINT(name)                                                            \
    module->underlying.name = comm->c_coll->coll_##name;                             \
    module->underlying.name##_module = retained(comm->c_coll->coll_##name##_module); \
    base->coll_##name = module->underlying.name != NULL ? gpuring_##name : NULL;
    ALL_ENTRY_POINTS
#undef ENTRY_POINT

    module->shortcut_bytes = OMPI_COMM_IS_INTER(comm) ? 0 : shortcut_bytes();
    module->tag = ompi_coll_base_nbc_reserve_tags(comm, 1);
    return OMPI_SUCCESS;
}

mca_coll_base_module_t *module_query(ompi_communicator_t *comm, int *priority)
{
    module_t *module = OBJ_NEW(module_t);
    if (module == NULL) {
        /* Declining would leave this rank on other algorithms than its peers. */
        help_show("call-failed", "communicator creation", comm->c_name, ompi_comm_rank(comm),
                  own_node_name(), "out of host memory");
        stop_job();
    }
    *priority = settings.priority;
    module->super.coll_module_enable = module_enable;
    return &module->super;
}
