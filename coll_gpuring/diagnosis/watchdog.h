/*
 * Notices a call that makes no progress, finds out why, and says so or fails it. A call is not
 * stuck while any call on its communicator advances, on any rank: it may only be waiting for its
 * turn.
 */
#ifndef GPURING_DIAGNOSIS_WATCHDOG_H
#define GPURING_DIAGNOSIS_WATCHDOG_H

#include "comm/state.h"

/* The call, as far as the watchdog needs it. */
typedef struct {
    module_t *module;
    const char *name;
    claim_t claim;
    /* Marks the ranks that it waits for. NULL if it is inside the underlying component. */
    void (*mark_awaited)(const void *context, bool *awaited);
    void *context;
    bool (*look)(void *context); /* optional; false if the route finds that it waits in vain */
} suspect_t;

/* It begins zeroed. Times are by the coarse clock. */
typedef struct {
    double start, last_look;
    double progress_seen;  /* the communicator's last, as of the last look */
    double idle;           /* seconds inside MPI since then */
    double roll_call_ends; /* in those seconds; 0 if it is calling none */
} watch_t;

/* At each turn of a call. It is quick, and seldom true. */
bool watch_is_due(watch_t *watch);

/* When it is due. False, with the cause as the error, if the call must fail. */
bool watch_inspect(watch_t *watch, const suspect_t *suspect);

void watch_reset(watch_t *watch, module_t *module);

/* It is then zeroed again. */
static inline void watch_end(watch_t *watch, module_t *module)
{
    if (watch->last_look != 0) {
        watch_reset(watch, module);
    }
}

/* For Open MPI's progress loop: reads notices, and watches the underlying component's blocking
 * calls. */
int watchdog_poll(void);

#endif
