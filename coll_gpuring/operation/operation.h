/*
 * A call on its way: its staging buffers are loaded, its route runs, and the result is stored. All
 * three call forms are this. No function here waits, except inside the underlying component's
 * blocking call: progress/ drives an operation until it is over.
 */
#ifndef GPURING_OPERATION_OPERATION_H
#define GPURING_OPERATION_OPERATION_H

#include "cuda/ranges.h"
#include "errors/agreement.h"
#include "observe/waits.h"
#include "operation/blocks/short.h"
#include "operation/rounds/state.h"
#include "operation/scheduled/route.h"
#include "operation/short/state.h"
#include "settings/current.h"

/* docs/architecture.md has the picture. */
typedef enum {
    OPERATION_IDLE, /* it is prepared, or over */
    OPERATION_LOADING,
    OPERATION_RUNNING,
    OPERATION_STORING,
    OPERATION_WINDING_DOWN, /* after an error, until nothing uses the call's buffers */
} operation_state_t;

/* See queue.h. */
typedef enum {
    NOT_IN_LINE,
    IN_LINE_WAITING,
    IN_LINE_ADMITTED
} admission_t;

/* As the program passed them, for kept.h. Those that are not significant may be anything. */
typedef struct {
    const function_t *function;
    const ompi_datatype_t *send_type, *receive_type;
    const ompi_op_t *op;
    count_t send_count, receive_count;
    int root;
    form_t form;
    bool sends_in_place, receives_in_place;
} parameters_t;

/* For progress/watchdog.c. Times are by the coarse clock. */
typedef struct {
    double start, last_look;
    double progress_seen;  /* the communicator's last, as of the last look */
    double idle;           /* seconds inside MPI since then */
    double roll_call_ends; /* in those seconds; 0 if it is calling none */
} watch_t;

struct operation {
    call_t call;
    routing_t routing;
    parameters_t parameters;
    unsigned rules_version;

    /* Only the members from here to `staging` start zeroed: all of them would take too long. */
    operation_state_t state;
    int status;        /* MPI's or Open MPI's, once it is over */
    bool is_keepable;  /* it refers to no handle that the program could free: see kept.h */
    bool has_retained; /* the handles and arrays of its call */
    bool has_route;    /* the route's `prepare` has been called */
    bool has_schedule; /* `scheduled` is in use */
    signature_t signature;
    agreement_t agreement;
    watch_t watch;
    double start_time; /* 0 unless the call is observed */
    profiler_range_t call_range, state_range;

    /* The engine's lock guards these five. */
    TAILQ_ENTRY(operation) link;
    bool is_queued;
    admission_t admission;
    struct request *request; /* while Open MPI's progress loop is to poll it */
    bool suits_thread;       /* the progress thread may advance its schedule */

    staging_t staging;
    waits_t waits;        /* for the trace */
    error_record_t error; /* that it winds down from, or that the progress thread met */
    double wind_down_deadline;
    scheduled_t scheduled; /* a short call on GPUs and an irregular one may have a schedule too */
    union {
        short_call_t short_call;
        short_blocks_t short_blocks;
        rounds_t rounds;
        struct {
            ompi_request_t *request;
            bool is_under_way;
        } underlying;
        struct {
            allocation_t piece; /* of an operand that lies elsewhere */
            bool is_queued;
        } local;
    };
};

/* Copies the call, and prepares its route. NULL on failure; or check `status`. */
operation_t *operation_create(const call_t *call, const routing_t *routing, bool is_keepable);

void operation_start(operation_t *operation);

/* Does all that is ready. Returns whether anything happened. */
bool operation_progress(operation_t *operation);

/* Ends it with this thread's error. It may have to wind down before it is over. */
void operation_fail(operation_t *operation);

/* When its owner will not start it again. A keepable one stays prepared. Returns an MPI status. */
int operation_release(operation_t *operation);

/* After that. */
void operation_destroy(operation_t *operation);

/* Flags for the ranks that it is waiting for, which the caller frees. NULL on failure. */
bool *operation_list_awaited(const operation_t *operation);

/* For the watchdog, with the engine locked. Fails if the route finds that it waits in vain. */
bool operation_check_wait(operation_t *operation);

/* For a call that has no operation: tells the other ranks and the user. Returns an MPI status. */
int fail_call(const call_t *call, const routing_t *routing);

static inline bool operation_is_over(const operation_t *operation)
{
    return operation->state == OPERATION_IDLE;
}

/* libnbc takes its tags in call order, so it must get such a call before its start returns. */
static inline bool operation_takes_tags(const operation_t *operation)
{
    return operation->routing.route == ROUTE_UNDERLYING && operation->call.form == FORM_NONBLOCKING;
}

/*
 * Such a call turns to its peers while its load still waits for the program's kernels, and queues
 * its own behind them. A blocking one waits first, so that the ranks launch at the same time.
 */
static inline bool operation_follows_load(const operation_t *operation)
{
    return operation->call.form != FORM_BLOCKING && operation->routing.route != ROUTE_UNDERLYING;
}

static inline full_signature_t operation_signature(const operation_t *operation)
{
    const rule_t *rule = operation->routing.rule;
    const bool is_forced = rule != NULL && rule->algorithm != NULL;
    return (full_signature_t){operation->call.number, operation->signature, settings.fingerprints,
                              is_forced ? (uint32_t)text_hash(rule->algorithm->name) : 0};
}

#endif
