/*
 * Gathers a rank info from every rank, and makes the topology of them. In one node, ranks on GPUs
 * also warm up (warm_up.h). All functions need the engine locked.
 */
#ifndef GPURING_WIREUP_SURVEY_H
#define GPURING_WIREUP_SURVEY_H

#include "oob/gathering.h"
#include "wireup/handshake.h"

/* Zeroed, it has not begun. It must stay in place. */
typedef struct {
    gathering_t infos;
    topology_t *topology; /* NULL until it is complete */
    bool has_gpus;        /* every rank has named one; otherwise the topology knows none */
    bool may_find_gpus;   /* it has not, but a later survey could */
} survey_t;

typedef struct {
    const module_t *module;
    handshakes_t *handshakes;
    int tag;
    const full_signature_t *signature;
    gpu_t *gpu;       /* of the call that advances it, whose context is current; or NULL */
    gpu_t *described; /* which this rank names, or NULL */
} surveyor_t;

/* Until it is complete. All ranks must do the same. Only the first call's signature counts. */
bool survey_progress(survey_t *survey, const surveyor_t *surveyor);

/* It calls nothing in Open MPI. */
void survey_release(survey_t *survey);

#endif
