#include "inquiry.h"

#include "cuda/links.h"
#include "observe/record.h"
#include "settings/current.h"
#include "state/context.h"
#include "support/error.h"
#include "support/float_mode.h"

static bool about_peer(MPI_Comm comm, int peer, findings_t *findings)
{
    const float_mode_t programs = float_mode_enter_default();
    engine_lock();
    const module_t *module = module_of(comm);
    *findings = (findings_t){0};
    if (module != NULL && context_start_transport()) {
        findings->ucx_version = ucx.ucp_get_version_string();
        findings->ucx_has_cuda = worker_supports_cuda(&gpuring.worker);
        findings->has_only_tcp = gpuring.worker.sockets;
        findings->nics = gpuring.worker.nics;
    } else {
        findings->ucx_failure = gpuring.ucx_failure.text;
    }
    const team_t *team = module != NULL ? module->team : NULL;
    if (team != NULL && team->peers[peer] != NULL) {
        const unsigned path = team->peers[peer]->last_path;
        findings->path = path != PATH_NONE ? path_names[__builtin_ctz(path)] : NULL;
        findings->obstacle = team->peers[peer]->last_obstacle;
    }
    engine_unlock();
    float_mode_restore(programs);
    return module != NULL;
}

static bool follow_calls(MPI_Comm comm, call_findings_t *findings)
{
    engine_lock();
    module_t *module = module_of(comm);
    if (module != NULL) {
        module->findings = findings;
    }
    engine_unlock();
    return module != NULL;
}

static gpu_findings_t about_gpu(void)
{
    gpu_links_t links;
    engine_lock();
    const bool is_known = gpu_find_links(NULL, &links);
    engine_unlock();
    gpu_findings_t findings = {0};
    if (is_known) {
        findings = (gpu_findings_t){links.identity, "", links.clique_size, links.gpus_in_node};
        snprintf(findings.bus_id, sizeof findings.bus_id, "%s", links.bus_id.text);
    }
    return findings;
}

static const char *change_setting(const char *name, const char *text)
{
    assert(setting_named(name) != NULL);
    engine_lock();
    const bool is_valid = setting_apply(setting_named(name), text, &settings);
    engine_unlock();
    return is_valid ? NULL : error_cause();
}

static size_t small_bytes(void)
{
    return settings.small_bytes;
}

const inquiries_t gpuring_inquiries = {about_peer, follow_calls, about_gpu, change_setting,
                                       small_bytes};
