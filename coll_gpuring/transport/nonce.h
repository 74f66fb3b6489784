/* The value that proves a mapping (mapping.h). Both ends wait for a stream of their own. */
#ifndef GPURING_TRANSPORT_NONCE_H
#define GPURING_TRANSPORT_NONCE_H

#include "memory/pool.h"

/* One that no memory is likely to hold already. */
uint64_t nonce_create(void);

/*
 * With a kernel, as calls store their data: the copy engines reach a peer in their own way. It
 * takes TILING_GRAIN bytes, and no word of it can pass for a flagged one.
 */
bool nonce_store(resources_t *resources, char *place, uint64_t nonce);

bool nonce_find(gpu_t *gpu, const char *place, uint64_t nonce, bool *is_there);

#endif
