#include "comm/state.h"

#include <assert.h>

#include "comm/progress.h"

static LIST_HEAD(, module) connected;

bool module_connect(module_t *module, const claim_t *claim, gpu_t *gpu)
{
    assert(engine_is_held() && module->wireup == NULL);
    module->wireup = wireup_begin(module->station.comm, claim, gpu);
    if (module->wireup == NULL) {
        return false;
    }
    LIST_INSERT_HEAD(&connected, module, connected);
    return true;
}

const module_t *connected_module_of(const ompi_communicator_t *comm)
{
    assert(engine_is_held());
    const module_t *module = LIST_FIRST(&connected);
    while (module != NULL && module->station.comm != comm) {
        module = LIST_NEXT(module, connected);
    }
    return module;
}

void module_disconnect(module_t *module)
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
        module_disconnect(LIST_FIRST(&connected));
    }
}
