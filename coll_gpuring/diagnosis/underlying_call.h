/*
 * The call that this thread is making to the underlying component, for the watchdog. Its
 * algorithm may call back into the communicator's functions, with host temporaries.
 */
#ifndef GPURING_DIAGNOSIS_UNDERLYING_CALL_H
#define GPURING_DIAGNOSIS_UNDERLYING_CALL_H

#include "call/call.h"
#include "diagnosis/watchdog.h"

typedef struct {
    const call_t *call; /* NULL if there is none */
    watch_t watch;
} underlying_call_t;

extern underlying_call_t sole_underlying_call;
extern _Thread_local underlying_call_t thread_underlying_call;

/* A thread's own variable takes a call to find, which shows in the shortest collectives. */
static inline underlying_call_t *own_underlying_call(void)
{
    return opal_using_threads() ? &thread_underlying_call : &sole_underlying_call;
}

static inline bool is_inside_underlying(const underlying_call_t *own)
{
    return own->call != NULL;
}

/* Evaluates a blocking call with the communicator's inner table in place. */
#define WITH_INNER_TABLE(module, call) \
    ((module)->comm->c_coll = (module)->inner_table, restore_outer_table(module, call))

static inline int restore_outer_table(const module_t *module, int status)
{
    module->comm->c_coll = module->outer_table;
    return status;
}

#endif
