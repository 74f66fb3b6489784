/* What every driver call does first and last. One lock guards all the driver's state. */
#ifndef SIM_DRIVER_CALL_H
#define SIM_DRIVER_CALL_H

#include "common/support.h"
#include "driver/entries.h"

#include <pthread.h>

typedef enum {
    NEEDS_INIT,
    NEEDS_CONTEXT, /* a current one, that is alive and has not faulted */
} need_t;

typedef struct {
    CUresult status;
    bool locked;
    struct context *context; /* with NEEDS_CONTEXT */
} call_t;

/* Returns unless the call may proceed. Declares `call`, and holds the lock to the scope's end. */
#define ENTER(need)                                                                      \
    const call_t call __attribute__((cleanup(call_leave))) = call_enter(__func__, need); \
    REQUIRE(call.status == CUDA_SUCCESS, call.status)

#define REQUIRE_VALID(condition) REQUIRE(condition, CUDA_ERROR_INVALID_VALUE)

extern pthread_mutex_t driver_lock;

call_t call_enter(const char *function, need_t need);
void call_leave(const call_t *call);

/* Whether a function has this name, apart from a version suffix. */
bool entry_is_named(const char *function, const char *name);

/* Adds the user's call to `calls`, once: it has queued work, or created or destroyed something. */
void count_call(void);

/* From now on this thread's calls fail, as they may in a stream's host function. */
void forbid_calls(void);

/* The next number below `bound` in the sequence that GPURING_SIM_SEED selects. */
uint64_t random_below(uint64_t bound);

#endif
