/* Presents a short call's input and output as two runs of host memory, wherever its buffers lie. */
#ifndef GPURING_OPERATION_SHORT_OPERANDS_H
#define GPURING_OPERATION_SHORT_OPERANDS_H

#include "staging/bridge.h"

typedef enum {
    OPERANDS_PLAIN,      /* each argument is one run of host memory */
    OPERANDS_ON_HOST,    /* otherwise; one with gaps is packed */
    OPERANDS_ON_ONE_GPU, /* they cross a bridge, unless one_launch runs */
    OPERANDS_STAGED      /* they lie in several places, and the staging copies them */
} operands_place_t;

typedef struct {
    size_t input_bytes, output_bytes;
    const char *input; /* these two are valid while it is open */
    char *output;

    operands_place_t place;
    bool has_copies;
    const call_t *call;
    staging_t *staging;
    char *packed; /* for host buffers with gaps, or NULL */
    bridge_t bridge;
} operands_t;

/* The argument that holds a call's input. */
static inline const argument_t *input_argument(const call_t *call)
{
    return call->send.parts > 0 ? &call->send : &call->receive;
}

static inline void operands_init(operands_t *operands, const call_t *call, staging_t *staging)
{
    operands->input_bytes = input_argument(call)->read.bytes;
    operands->output_bytes = call->receive.written.bytes;
    operands->place = OPERANDS_PLAIN;
    operands->has_copies = false;
    operands->call = call;
    operands->staging = staging;
}

/* Reserves the staging, if a buffer is on a GPU. It suits a schedule too if all are on one. */
bool operands_reserve(operands_t *operands, reduction_t reduction);

/* Private; the functions below call them for all but plain operands. */
bool operands_open_copies(operands_t *operands, uint32_t budget_nanoseconds);
bool operands_read_copy(operands_t *operands, bool *has_come);
bool operands_deliver_copy(operands_t *operands, size_t bytes);
bool operands_poll_bridge(operands_t *operands, bool *is_delivered);
void operands_close_copies(operands_t *operands);

/* In each iteration, once the staging's load has begun. Close them even if this fails. */
static inline bool operands_open(operands_t *operands, uint32_t budget_nanoseconds)
{
    if (operands->place != OPERANDS_PLAIN) {
        return operands_open_copies(operands, budget_nanoseconds);
    }
    const argument_t *source = input_argument(operands->call);
    operands->input = displaced(source->sole_run, (ptrdiff_t)source->read.first);
    operands->output = operands->call->receive.sole_run;
    return true;
}

/* Poll this until the input has come to the host. */
static inline bool operands_read(operands_t *operands, bool *has_come)
{
    *has_come = true;
    if (operands->place == OPERANDS_PLAIN) {
        return true;
    }
    return operands_read_copy(operands, has_come);
}

/* Delivers that many bytes of the output, except what the staging's store will deliver. */
static inline bool operands_deliver(operands_t *operands, size_t bytes)
{
    if (operands->place == OPERANDS_PLAIN) {
        return true;
    }
    return operands_deliver_copy(operands, bytes);
}

static inline bool operands_poll_delivery(operands_t *operands, bool *is_delivered)
{
    *is_delivered = true;
    if (operands->place != OPERANDS_ON_ONE_GPU) {
        return true;
    }
    return operands_poll_bridge(operands, is_delivered);
}

/* After a failure, the staging must have been drained. */
static inline void operands_close(operands_t *operands)
{
    if (operands->has_copies) {
        operands_close_copies(operands);
    }
}

#endif
