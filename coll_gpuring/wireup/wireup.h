/*
 * Connects a communicator without blocking, by out-of-band messages. Two ranks shake hands
 * (handshake.h) when a plan first joins them. For a call whose plan follows from the topology, all
 * ranks first make a survey (survey.h). All functions need the engine locked.
 */
#ifndef GPURING_WIREUP_WIREUP_H
#define GPURING_WIREUP_WIREUP_H

#include "wireup/connection.h"
#include "wireup/survey.h"

typedef struct wireup {
    survey_t first;
    survey_t with_gpus; /* in one node, if the first one came before the program's GPUs */
    handshakes_t handshakes;
    connections_t connections;
} wireup_t;

/* Gives the module its wire-up and its team, unless it has them. It sends nothing. */
bool wireup_open(module_t *module);

/*
 * Opens the wire-up, and advances its first survey. The topology is NULL until that is complete.
 * All ranks must do the same. The call's GPU may be NULL.
 */
bool wireup_gather(module_t *module, const full_signature_t *signature, gpu_t *gpu,
                   const topology_t **topology);

/* For a regular call. In one node, the topology has the GPUs once all ranks have shown theirs. */
bool wireup_gather_latest(module_t *module, const full_signature_t *signature, gpu_t *gpu,
                          const topology_t **topology);

/* The rest accept a module without a wire-up. */

void wireup_mark_awaited(const module_t *module, bool *awaited);

/* After a failure, or as the communicator ends: stops waiting for messages. */
void wireup_abandon(const module_t *module);

/* It calls nothing in Open MPI, which may have closed its PML by now. */
void wireup_close(module_t *module);

#endif
