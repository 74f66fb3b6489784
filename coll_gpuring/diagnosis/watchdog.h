/* Notices a call that makes no progress, finds out why, and says so or fails it. */
#ifndef GPURING_DIAGNOSIS_WATCHDOG_H
#define GPURING_DIAGNOSIS_WATCHDOG_H

#include "comm/state.h"

/* The call, as far as the watchdog needs it. */
typedef struct {
    module_t *module;
    const char *name;
    claim_t claim;
    /* Optional. Marks the ranks that it waits for. */
    void (*mark_awaited)(const void *context, bool *awaited);
    const void *context;
} suspect_t;

/* Zeroed, it has seen nothing. */
typedef struct {
    double last_look;      /* 0 after progress */
    double idle;           /* seconds inside MPI without progress */
    double roll_call_ends; /* in those seconds; 0 if it is calling none */
    bool warned;
} watch_t;

/* For a call that has made no progress since it last asked. It is quick, and seldom true. */
bool watch_is_due(watch_t *watch);

/* When it is due. False, with the cause as the error, if the call must fail. */
bool watch_inspect(watch_t *watch, const suspect_t *suspect);

/* On progress, and at the call's end. */
void watch_reset(watch_t *watch, module_t *module);

/* For Open MPI's progress loop: reads notices, and watches the underlying component's blocking
 * calls. */
int watchdog_poll(void);

#endif
