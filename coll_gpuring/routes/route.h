/* The ways that a call can take, and the choice among them. */
#ifndef GPURING_ROUTES_ROUTE_H
#define GPURING_ROUTES_ROUTE_H

#include "call/call.h"
#include "comm/state.h"
#include "cuda/reduction.h"

typedef struct operation operation_t;

typedef struct {
    const char *name; /* of its first phase, for profilers */
    /* Once, in the order of the communicator's calls. It reserves what staging it needs. */
    bool (*prepare)(operation_t *operation);
    /* Once the staging buffers are loaded, until it sets `done`. Sets `busy` on any progress. */
    bool (*progress)(operation_t *operation, bool *busy, bool *done);
    /* Optional. Marks the ranks that it is waiting for. */
    void (*mark_awaited)(const operation_t *operation, bool *awaited);
    /* Optional. After an error, until it says that nothing uses the call's buffers any more. */
    bool (*wind_down)(operation_t *operation, bool is_late);
    /* Once, also if it was prepared only in part. */
    bool (*release)(operation_t *operation);
    /* Optional. Whenever the call is started, as its load begins. */
    bool (*start)(operation_t *operation);
    /* Optional. Now and then while it waits, with the engine locked. False if that is in vain. */
    bool (*look)(operation_t *operation);
} route_t;

/* Through a schedule, block by block, through the underlying component, and through one kernel. */
extern const route_t route_scheduled, route_irregular, route_underlying, route_local;

/* Through the node's shared memory. It becomes the second where all ranks can run one_launch. */
extern const route_t route_short, route_launched;

/* In place of route_irregular, for a call that needs only a part of it. */
extern const route_t route_host_blocks;

typedef struct {
    const route_t *route;
    const char *fallback; /* why it goes to the underlying component, or NULL */
    const rule_t *rule;
    reduction_t reduction;
    order_t order;
    struct host_blocks *blocks; /* for route_host_blocks, until it is prepared */
    size_t short_block_bytes;   /* of an irregular call: the most that do not go by tiles */
} routing_t;

/* Whether the ranks depend on gpuring's own messages, and so are out of step after an error. */
static inline bool routing_is_scheduled(const routing_t *routing)
{
    return routing->route == &route_scheduled || routing->route == &route_irregular ||
           routing->route == &route_host_blocks || routing->route == &route_launched;
}

/* Whether the operation's `scheduled` counts. */
static inline bool routing_has_plan(const routing_t *routing)
{
    return routing_is_scheduled(routing) && routing->route != &route_host_blocks;
}

#endif
