#include "wireup/wireup.h"

#include <assert.h>

#include "settings/current.h"
#include "state/context.h"
#include "support/error.h"
#include "wireup/gpu_census.h"

/* Slurm gives the switches from the root down, and then the node. */
static uint64_t own_pod(void)
{
    const char *path = getenv("SLURM_TOPOLOGY_ADDR");
    const char *node = path != NULL ? strrchr(path, '.') : NULL;
    if (settings.pod != 0 || node == NULL) {
        return settings.pod;
    }
    string_t switches = {""};
    string_add(&switches, "%.*s", (int)(node - path), path);
    return text_hash(switches.text);
}

bool wireup_open(module_t *module)
{
    if (module->wireup != NULL) {
        return true;
    }
    const int size = ompi_comm_size(module->comm);
    wireup_t *wireup = allocate(1, sizeof *wireup);
    if (wireup == NULL) {
        return false;
    }
    if (size > 1) {
        team_t *team = module->team =
            team_open(&gpuring.worker, ompi_comm_rank(module->comm), size);
        if (team == NULL) {
            free(wireup);
            return false;
        }
        const rank_info_t own = {gpuring.worker.process, team->id,
                                 .place = {.pod = own_pod(), .node = text_hash(own_node_name())},
                                 .signature.settings = settings.fingerprints};
        wireup->handshakes = (handshakes_t){module->private_comm, team, .own = own};
        wireup->connections = (connections_t){module->private_comm, .team = team};
    }
    module->wireup = wireup;
    return true;
}

bool wireup_gather(module_t *module, const full_signature_t *signature, gpu_t *gpu,
                   const topology_t **topology)
{
    assert(engine_is_held());
    if (!wireup_open(module)) {
        return false;
    }
    wireup_t *wireup = module->wireup;
    const surveyor_t surveyor = {module, &wireup->handshakes, TAG_WIREUP, signature,
                                 gpu,    .described = gpu};
    if (!survey_progress(&wireup->first, &surveyor)) {
        return false;
    }
    *topology = wireup->first.topology;
    return true;
}

bool wireup_gather_latest(module_t *module, const full_signature_t *signature, gpu_t *gpu,
                          const topology_t **topology)
{
    if (!wireup_gather(module, signature, gpu, topology)) {
        return false;
    }
    wireup_t *wireup = module->wireup;
    if (*topology == NULL || !wireup->first.may_find_gpus) {
        return true;
    }
    census_t census;
    if (!gpu_census(module, signature->number, &census)) {
        return false;
    }
    if (census != CENSUS_ALL_HAVE_GPUS) {
        *topology = census == CENSUS_UNDECIDED ? NULL : *topology;
        return true;
    }
    const surveyor_t surveyor = {module,
                                 &wireup->handshakes,
                                 TAG_GPU_SURVEY,
                                 signature,
                                 gpu,
                                 .described = gpu != NULL ? gpu : module->first_gpu};
    if (!survey_progress(&wireup->with_gpus, &surveyor)) {
        return false;
    }
    *topology = wireup->with_gpus.topology;
    return true;
}

void wireup_mark_awaited(const module_t *module, bool *awaited)
{
    const wireup_t *wireup = module->wireup;
    if (wireup == NULL) {
        return;
    }
    oob_mark_ranks(&wireup->first.infos.oob, awaited);
    oob_mark_ranks(&wireup->with_gpus.infos.oob, awaited);
    handshakes_mark_awaited(&wireup->handshakes, awaited);
    if (wireup->first.may_find_gpus) {
        gpu_census_mark_awaited(module, awaited);
    }
}

void wireup_abandon(const module_t *module)
{
    if (module->wireup != NULL) {
        gathering_abandon(&module->wireup->first.infos);
        gathering_abandon(&module->wireup->with_gpus.infos);
        handshakes_abandon(&module->wireup->handshakes);
    }
}

void wireup_close(module_t *module)
{
    wireup_t *wireup = module->wireup;
    if (wireup == NULL) {
        return;
    }
    survey_release(&wireup->first);
    survey_release(&wireup->with_gpus);
    connections_release(&wireup->connections);
    team_close(module->team);
    free(wireup);
    module->wireup = NULL;
    module->team = NULL;
}
