/*
 * The call that this thread is making to the underlying component, for the watchdog. Its algorithm
 * may call back into the communicator's functions, with host temporaries.
 */
#ifndef GPURING_DIAGNOSIS_UNDERLYING_CALL_H
#define GPURING_DIAGNOSIS_UNDERLYING_CALL_H

#include "call/call.h"
#include "diagnosis/watchdog.h"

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
