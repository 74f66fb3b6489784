#include "comm/state.h"

#include "comm/context.h"
#include "engine/task.h"
#include "inquiry.h"

static const char *const path_names[] = {[PATH_NONE] = NULL,
                                         [PATH_MAPPED] = "mapped",
                                         [PATH_DIRECT] = "direct",
                                         [PATH_BOUNCED] = "bounced"};

bool gpuring_inquire(MPI_Comm comm, int peer, findings_t *findings)
{
    engine_lock();
    const module_t *module = LIST_FIRST(&gpuring.modules);
    while (module != NULL && (module->comm != comm || module->wireup == NULL)) {
        module = LIST_NEXT(module, link);
    }
    const bool has_worker = module != NULL && context_start_transport();
    *findings = (findings_t){has_worker ? ucp_get_version_string() : "not loaded",
                             .ucx_has_cuda = has_worker && worker_supports_cuda(&gpuring.worker)};
    const team_t *team = module != NULL ? module_team(module) : NULL;
    if (team != NULL) {
        const peer_t *other = &team->peers[peer];
        findings->path = path_names[other->last_path];
        findings->obstacle = other->last_obstacle;
        findings->shares_gpu =
            module->wireup->topology != NULL && wireup_shares_gpu(module->wireup, peer);
    }
    engine_unlock();
    return module != NULL;
}
