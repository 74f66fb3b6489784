/*
 * A call on its way: its staging buffers are loaded, its route runs, and the result is stored. All
 * three call forms are this: a blocking call waits for it, and a persistent one starts it many
 * times.
 */
#ifndef GPURING_ROUTES_OPERATION_H
#define GPURING_ROUTES_OPERATION_H

#include "cuda/ranges.h"
#include "diagnosis/agreement.h"
#include "routes/host_blocks.h"
#include "routes/scheduled.h"
#include "routes/short/state.h"
#include "routes/underlying.h"
#include "routes/waits.h"
#include "staging/staging.h"

typedef enum {
    PHASE_LOAD,
    PHASE_RUN,
    PHASE_STORE,
    PHASE_OVER,
    PHASE_WIND_DOWN, /* after an error, until nothing uses the call's buffers */
} phase_t;

/*
 * It must stay in place until it is released, and so must its call. A short call cannot afford to
 * zero it all, so what follows `staging` is set only where it is used.
 */
struct operation {
    const call_t *call;
    const call_t *tiled; /* what a schedule carries: the call, or an irregular one's long blocks */
    struct irregular *irregular; /* NULL on the other routes */
    routing_t routing;
    signature_t signature;
    agreement_t agreement;
    watch_t watch;
    phase_t phase;
    int status;        /* once it is over: MPI's or Open MPI's */
    double start_time; /* of the call if it is observed, or of its wind-down */
    profiler_range_t call_range, phase_range;
    staging_t staging;

    waits_t waits;        /* for the trace */
    error_record_t error; /* that it winds down from, or that the progress thread met */
    short_call_t short_call;
    union {
        scheduled_t scheduled;
        host_exchange_t host_exchange;
        underlying_t underlying;
        struct {
            allocation_t piece; /* of an operand that lies elsewhere */
            bool queued;
        } local;
    };
};

/* It leaves an MPI status in `status`. Release it even if that is an error. */
void operation_prepare(operation_t *operation, const call_t *call, const routing_t *routing);

/* Returns an MPI status. */
int operation_release(operation_t *operation);

void operation_start(operation_t *operation);

/* Starts a blocking call, and waits until it is over. */
void operation_run(operation_t *operation);

/* For a route whose blocking call has turned out to be another's, and has done nothing yet. */
bool operation_reroute(operation_t *operation, const route_t *route, const char *fallback);

/* Returns whether anything happened. It blocks only in the underlying component's blocking call. */
bool operation_progress(operation_t *operation);

static inline bool operation_is_over(const operation_t *operation)
{
    return operation->phase == PHASE_OVER;
}

/* libnbc takes its tags in call order, so it must get such a call before its start returns. */
static inline bool operation_takes_tags(const operation_t *operation)
{
    return operation->routing.fallback != NULL && operation->call->form == FORM_NONBLOCKING;
}

/*
 * Such a call meets its peers while its load still waits for the program's kernels, and its
 * execution follows that. A blocking one waits first, so that the ranks launch at the same time.
 */
static inline bool operation_follows_load(const operation_t *operation)
{
    return operation->call->form != FORM_BLOCKING &&
           (routing_is_scheduled(&operation->routing) || operation->routing.route == &route_short);
}

/*
 * After a short call, which may have ended without Open MPI's progress loop. A program that repeats
 * such calls until a message has come would otherwise never see it move.
 */
static inline void let_messages_move(module_t *module)
{
    enum {
        CALLS_PER_PROGRESS = 16
    };
    /* Approximate under threads, which is good enough. */
    const unsigned calls = atomic_load_explicit(&module->prompt_calls, memory_order_relaxed) + 1;
    atomic_store_explicit(&module->prompt_calls, calls, memory_order_relaxed);
    if (calls % CALLS_PER_PROGRESS == 0) {
        opal_progress();
    }
}

claim_t operation_claim(const operation_t *operation);

/* Tells the other ranks and the user of the error. Returns an MPI status. */
int fail_call(const call_t *call, const routing_t *routing);

#endif
