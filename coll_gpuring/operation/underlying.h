/*
 * The operation for which this thread is inside the underlying component. That component's
 * algorithm may call back into the communicator's functions, with host temporaries.
 */
#ifndef GPURING_OPERATION_UNDERLYING_H
#define GPURING_OPERATION_UNDERLYING_H

#include "operation/operation.h"

extern operation_t *sole_underlying_operation;
extern _Thread_local operation_t *thread_underlying_operation;

/* It points to NULL if there is none. A thread's own variable takes a call to find. */
static inline operation_t **own_underlying_operation(void)
{
    return opal_using_threads() ? &thread_underlying_operation : &sole_underlying_operation;
}

static inline bool is_inside_underlying(void)
{
    return *own_underlying_operation() != NULL;
}

#endif
