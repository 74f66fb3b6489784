#include "errors/quarantine.h"

#include <assert.h>

#include "state/context.h"

enum {
    MOST_QUARANTINED = 16
};

static bool retain_if_alive(ompi_communicator_t *comm)
{
    volatile int32_t *references =
        (volatile int32_t *)&((opal_object_t *)comm)->obj_reference_count;
    int32_t seen = __atomic_load_n(references, __ATOMIC_RELAXED);
    while (seen > 0 && !__atomic_compare_exchange_n(references, &seen, seen + 1, true,
                                                    __ATOMIC_RELAXED, __ATOMIC_RELAXED)) {
    }
    return seen > 0;
}

void quarantine_forget(module_t *module)
{
    assert(engine_is_held());
    if (module->is_quarantined) {
        TAILQ_REMOVE(&gpuring.quarantine.modules, module, in_quarantine);
        gpuring.quarantine.count--;
        module->is_quarantined = false;
    }
}

void quarantine_add(module_t *module)
{
    engine_lock();
    module->may_get_strays = true;
    if (module->is_quarantined || retain_if_alive(module->comm)) {
        quarantine_forget(module);
        TAILQ_INSERT_TAIL(&gpuring.quarantine.modules, module, in_quarantine);
        gpuring.quarantine.count++;
        module->is_quarantined = true;
    }
    engine_unlock();
}

/* NULL if there is room. */
static ompi_communicator_t *take_oldest(void)
{
    ompi_communicator_t *comm = NULL;
    engine_lock();
    if (gpuring.quarantine.count > MOST_QUARANTINED) {
        module_t *oldest = TAILQ_FIRST(&gpuring.quarantine.modules);
        quarantine_forget(oldest);
        comm = oldest->comm;
    }
    engine_unlock();
    return comm;
}

void quarantine_trim(void)
{
    assert(!engine_is_held());
    while (gpuring.quarantine.count > MOST_QUARANTINED) {
        ompi_communicator_t *comm = take_oldest();
        if (comm != NULL) {
            OBJ_RELEASE(comm);
        }
    }
}
