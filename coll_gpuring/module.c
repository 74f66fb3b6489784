#include "module.h"

#include "collectives.h"
#include "component.h"
#include "help.h"
#include "progress.h"

static module_t *connected;

bool module_connect(module_t *module, ompi_communicator_t *comm, gpu_t *gpu)
{
    module->wireup = wireup_begin(comm, module->tag, gpu);
    if (module->wireup == NULL) {
        return false;
    }
    module->next = connected;
    module->link = &connected;
    if (connected != NULL) {
        connected->link = &module->next;
    }
    connected = module;
    return true;
}

static void disconnect(module_t *module)
{
    *module->link = module->next;
    if (module->next != NULL) {
        module->next->link = module->link;
    }
    planner_destroy(module->planner);
    wireup_destroy(module->wireup);
    module->planner = NULL;
    module->wireup = NULL;
}

void modules_disconnect(void)
{
    while (connected != NULL) {
        disconnect(connected);
    }
}

static void module_construct(module_t *module)
{
    memset((char *)module + sizeof module->super, 0, sizeof *module - sizeof module->super);
}

static void module_destruct(module_t *module)
{
    if (module->wireup != NULL) {
        engine_lock();
        disconnect(module);
        engine_unlock();
    }
#define RELEASE_UNDERLYING(name)                       \
    if (module->underlying.name##_module != NULL) {    \
        OBJ_RELEASE(module->underlying.name##_module); \
    }
    FOR_EACH_SERVED_FUNCTION(RELEASE_UNDERLYING)
}

static OBJ_CLASS_INSTANCE(module_t, mca_coll_base_module_t, module_construct, module_destruct);

/* The communicator cannot carry messages yet, so the wire-up only reserves its tag here. */
static int module_enable(mca_coll_base_module_t *base, ompi_communicator_t *comm)
{
    module_t *module = (module_t *)base;
#define SAVE_UNDERLYING(name)                                              \
    if (comm->c_coll->coll_##name == NULL) {                               \
        help_show("nothing-underneath", #name, settings.priority);         \
        return OMPI_ERR_NOT_FOUND;                                         \
    }                                                                      \
    module->underlying.name = comm->c_coll->coll_##name;                   \
    module->underlying.name##_module = comm->c_coll->coll_##name##_module; \
    OBJ_RETAIN(module->underlying.name##_module);
    FOR_EACH_SERVED_FUNCTION(SAVE_UNDERLYING)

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
#define INSTALL(name) module->super.coll_##name = gpuring_##name;
    FOR_EACH_SERVED_FUNCTION(INSTALL)
    return &module->super;
}
