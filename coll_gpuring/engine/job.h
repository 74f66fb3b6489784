#ifndef GPURING_ENGINE_JOB_H
#define GPURING_ENGINE_JOB_H

#include "algorithms/tiling.h"
#include "engine/offers.h"
#include "engine/site.h"

typedef struct {
    char *address;
    bool own_block_only; /* otherwise it has the whole vector */
    bool exportable;     /* UCX may be given it */
    bool foreign;        /* the site's kernels cannot reach it */
    /* Per rank, in bytes from `address`; NULL if the blocks follow one another. */
    const ptrdiff_t *displacements;
} user_buffer_t;

/* A plan bound to one call's buffers. */
typedef struct {
    channel_t *channel; /* NULL if the plan has no peers */
    uint64_t call;
    signature_t signature;
    const plan_t *plan;
    tiling_t tiling;
    int window; /* tiles in flight */
    reduction_t reduction;
    user_buffer_t buffers[2]; /* BUFFER_INPUT and BUFFER_OUTPUT */
    gpu_t *gpu;               /* where the arithmetic runs; NULL for the host */
    uint32_t round;           /* of a persistent call, from 1; otherwise 0 */

    /* The executor fills these in. */
    site_t *site;
    bool direct; /* UCX can use the site's own memory */
} job_t;

/* How a job's data reached UCX. */
enum {
    PATH_DIRECT = 1,
    PATH_BOUNCED = 2
};

#endif
