#include "comm/state.h"

#include "comm/context.h"
#include "engine/task.h"
#include "inquiry.h"

static const char *const path_names[] = {[PATH_NONE] = NULL,
                                         [PATH_MAPPED] = "mapped",
                                         [PATH_DIRECT] = "direct",
                                         [PATH_BOUNCED] = "bounced",
                                         [PATH_RELAYED] = "relayed"};

bool gpuring_inquire(MPI_Comm comm, int peer, findings_t *findings)
{
    engine_lock();
    const module_t *module = LIST_FIRST(&gpuring.modules);
    while (module != NULL && (module->comm != comm || module->wireup == NULL)) {
        module = LIST_NEXT(module, link);
    }
    *findings = (findings_t){0};
    if (module != NULL && context_start_transport()) {
        findings->ucx_version = ucp_get_version_string();
        findings->ucx_has_cuda = worker_supports_cuda(&gpuring.worker);
    } else {
        findings->ucx_failure = gpuring.ucx_failure.text;
    }
    const team_t *team = module != NULL ? module_team(module) : NULL;
    if (team != NULL) {
        findings->shares_gpu = wireup_shares_gpu(module->wireup, peer);
    }
    if (team != NULL && team->peers[peer] != NULL) {
        findings->path = path_names[team->peers[peer]->last_path];
        findings->obstacle = team->peers[peer]->last_obstacle;
    }
    engine_unlock();
    return module != NULL;
}
