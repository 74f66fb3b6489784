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
    station_t *station; /* NULL if there is no such call */
    const char *name;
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

static inline bool is_inside_underlying(const forwarding_t *own)
{
    return own->station != NULL;
}

/* Passes the status on. */
int forwarding_end_watched(forwarding_t *own, int status);

/* Inlined for the shortcut. */
static inline int forwarding_end(forwarding_t *own, int status)
{
    if (own->watch.last_look != 0) {
        return forwarding_end_watched(own, status);
    }
    own->station = NULL;
    return status;
}

#endif
