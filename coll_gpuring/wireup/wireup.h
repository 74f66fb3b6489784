/*
 * Connects a communicator without blocking, by out-of-band messages. Two ranks shake hands
 * (handshake.h) when a plan first joins them. For a call whose plan follows from the topology, all
 * ranks first gather a rank info from each. All functions need the engine locked.
 */
#ifndef GPURING_WIREUP_WIREUP_H
#define GPURING_WIREUP_WIREUP_H

#include "oob/gathering.h"
#include "wireup/connection.h"
#include "wireup/handshake.h"

typedef struct wireup {
    gathering_t infos;
    topology_t *topology; /* NULL until all rank infos have arrived */
    handshakes_t handshakes;
    connections_t connections;
} wireup_t;

/* Gives the module its wire-up and its team, unless it has them. It sends nothing. */
bool wireup_open(module_t *module);

/*
 * Opens the wire-up, and advances it towards its topology. All ranks must do the same. The
 * signature and the GPU, which may be NULL, count only the first time.
 */
bool wireup_gather(module_t *module, const full_signature_t *signature, gpu_t *gpu);

/* The rest accept a module without a wire-up. */

void wireup_mark_awaited(const module_t *module, bool *awaited);

/* After a failure, or as the communicator ends: stops waiting for messages. */
void wireup_abandon(const module_t *module);

/* It calls nothing in Open MPI, which may have closed its PML by now. */
void wireup_close(module_t *module);

#endif
