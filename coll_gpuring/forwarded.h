/* The route through the underlying component, which gets stand-ins in host memory. */
#ifndef GPURING_FORWARDED_H
#define GPURING_FORWARDED_H

#include "route.h"
#include "watchdog.h"

typedef struct {
    ompi_op_t *corrected_op; /* in place of one that Open MPI miscomputes */
    ompi_request_t *request; /* the underlying component's */
    bool started;
} forwarded_t;

/* Passes on a call as it is. Returns an Open MPI status. */
int forward(const call_t *call, ompi_request_t **request);

/*
 * The call that this thread is making to the underlying component, for the watchdog. Its algorithm
 * may call back into the communicator's functions, with host temporaries.
 */
typedef struct {
    int depth;
    station_t *station;
    const char *name;
    uint64_t number;
    const call_t *call; /* NULL on the shortcut */
    watch_t watch;
} forwarding_t;

extern forwarding_t sole_forwarding;
extern _Thread_local forwarding_t thread_forwarding;

/* A thread's own variable takes a call to find, which shows in the shortest collectives. */
static inline forwarding_t *own_forwarding(void)
{
    return opal_using_threads() ? &thread_forwarding : &sole_forwarding;
}

/* Inlined for the shortcut, where a call still has to be counted. */
static inline forwarding_t *forwarding_begin(station_t *station, const char *name,
                                             const call_t *call)
{
    forwarding_t *own = own_forwarding();
    if (own->depth++ == 0) {
        own->station = station;
        own->name = name;
        own->number = call != NULL ? call->number : station_count_call(station);
        own->call = call;
    }
    return own;
}

static inline int forwarding_end(forwarding_t *own, int status)
{
    if (--own->depth == 0 && own->watch.last_look != 0) {
        watch_reset(&own->watch, own->station);
        own->watch.warned = false;
    }
    return status;
}

#endif
