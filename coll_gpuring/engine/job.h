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
    /* Judges an offer whose signature is not the same, or whose call is over. */
    bool (*vet)(const void *context, const offer_header_t *header);
    const void *context;
    const plan_t *plan;
    tiling_t tiling;
    int window; /* tiles in flight */
    reduction_t reduction;
    user_buffer_t buffers[2]; /* BUFFER_INPUT and BUFFER_OUTPUT */
    bool in_place;            /* they overlap */
    gpu_t *gpu;               /* where the arithmetic runs; NULL for the host */
    uint32_t round;           /* of a persistent call, from 1; otherwise 0 */
    /* No offer depends on a receive that nothing follows, so those can wait for one another. */
    bool batches_receives;
    bool never_bounces; /* but fails instead */

    /* The executor fills these in. */
    site_t *site;
    bool direct; /* UCX can use the site's own memory */
    bool maps;   /* and can map it into other processes */
} job_t;

/* How a job's data moved. */
enum {
    PATH_MAPPED = 1,
    PATH_DIRECT = 2,
    PATH_BOUNCED = 4,
    PATH_UNMAPPABLE = 8, /* no path, but the reason why the first was not taken */
};

#endif
