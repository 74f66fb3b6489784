/* The ways that a call can take, and the steps that each provides to operation.c. */
#ifndef GPURING_OPERATION_ROUTE_H
#define GPURING_OPERATION_ROUTE_H

#include "call/call.h"
#include "cuda/reduction.h"
#include "state/module.h"

typedef struct operation operation_t;

typedef enum {
    ROUTE_SHORT,      /* through the node's shared memory */
    ROUTE_SCHEDULED,  /* through one of gpuring's schedules */
    ROUTE_BLOCKS,     /* an irregular call, block by block */
    ROUTE_UNDERLYING, /* through Open MPI's own algorithms */
    ROUTE_LOCAL,      /* MPI_Reduce_local, through one kernel */
    ROUTE_ROUNDS,     /* moves nothing, but prepares a request's rounds on a stream */
} route_t;

typedef struct {
    route_t route;
    const char *fallback; /* why it takes ROUTE_UNDERLYING; otherwise NULL */
    const rules_t *rules; /* that the call follows, or NULL */
    const rule_t *rule;   /* the one that holds on any topology, and so can decide the route */
    reduction_t reduction;
    order_t order;
    size_t short_block_bytes; /* of an irregular call: the longest block that takes no schedule */
} routing_t;

/* Only `prepare`, `progress` and `release` are required. */
typedef struct {
    const char *name; /* for profilers */
    /* Once, in the order of the communicator's calls. It reserves what staging it needs. */
    bool (*prepare)(operation_t *operation);
    /* Whenever the call is started, as its load begins. */
    bool (*start)(operation_t *operation);
    /*
     * Until it sets `done`. Sets `busy` on any progress. A blocking call that has moved no data
     * yet may instead name another route in its routing, and then starts again on that.
     */
    bool (*progress)(operation_t *operation, bool *busy, bool *done);
    /* Marks the ranks that the call is waiting for. */
    void (*mark_awaited)(const operation_t *operation, bool *awaited);
    /* Now and then while the call waits, with the engine locked. Fails if it waits in vain. */
    bool (*check_wait)(operation_t *operation);
    /* After an error, until it returns that nothing uses the call's buffers any more. */
    bool (*wind_down)(operation_t *operation, bool is_late);
    /* Once, also if `prepare` has failed. */
    bool (*release)(operation_t *operation);
} route_steps_t;

extern const route_steps_t route_short, route_scheduled, route_blocks, route_underlying,
    route_local, route_rounds;

#endif
