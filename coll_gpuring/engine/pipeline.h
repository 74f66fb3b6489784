/*
 * Runs one of a task's pipelines (algorithms/plan/pipelining.h), a cycle at a time:
 *
 * 1. It waits for its sends of the cycle before last, whose memory it is about to use again.
 * 2. It fetches the cycle's offers, which the peers sent at the end of their previous cycle.
 * 3. It runs the combines, and passes their results on.
 *
 * A GPU and the host differ only in the third (cycle.h).
 */
#ifndef GPURING_ENGINE_PIPELINE_H
#define GPURING_ENGINE_PIPELINE_H

#include "cuda/stream.h"
#include "engine/arrivals.h"
#include "engine/reservation.h"
#include "engine/rows.h"
#include "engine/signals.h"
#include "transport/protocol.h"

typedef struct one_launch one_launch_t;

typedef enum {
    CYCLE_CLOSED,
    CYCLE_OPEN,     /* its work is listed, and its operands are coming */
    CYCLE_LAUNCHED, /* on a GPU */
} cycle_state_t;

/* Of the present cycle. */
typedef struct {
    const work_t *work;   /* NULL if the cycle has none for this op */
    size_t bytes_to_fold; /* on the host */
    /* On the host, where they are needed. One allocation has both. */
    uint8_t *operands; /* for each fragment, how many have come */
    uint8_t *folded;   /* for each message that is passed on, how many of its fragments are ready */
} op_state_t;

/* It starts zeroed, must stay in place, and can serve one task after another. */
typedef struct {
    reservation_t *reservation;
    arrivals_t *arrivals;
    layout_t *layout;
    int index;
    cycle_t cycle, end;
    cycle_state_t state;
    work_list_t work;
    reusable_t lists; /* the next three */
    op_state_t *ops;
    size_t *missing;            /* per edge, the bytes that have yet to land */
    transfer_queue_t *to_cells; /* per peer, the sends that wait for a shared cell */
    size_t missing_bytes;       /* the sum of `missing` */
    int sends_to_cells;

    message_queue_t offers; /* that have not been fetched */
    bool has_news;          /* some of them may be due */
    message_queue_t held;   /* whose data is yet to be folded, or copied by the stream */
    transfers_t transfers;
    int sends[2]; /* under way, from even and from odd cycles */

    /* On the host. */
    int wave;
    int work_begun, work_finished;

    /* On a GPU. */
    stream_t *stream;
    rows_t rows;
    signals_t signals;
    one_launch_t *one_launch; /* NULL unless one launch runs all cycles */
    reusable_t one_launch_memory;
    int stalls; /* how often it gave up waiting */
} pipeline_t;

/* End it even if this fails. */
bool pipeline_begin(pipeline_t *pipeline, reservation_t *reservation, arrivals_t *arrivals,
                    int index);

/* Waits for its stream. After a failure, it may leave transfers behind. */
void pipeline_end_task(pipeline_t *pipeline);

/* After its last task. */
void pipeline_release(pipeline_t *pipeline);

/* Takes over the message. */
bool pipeline_accept_offer(pipeline_t *pipeline, message_t *message);

/* Does all that can be done without waiting, once the reservation is complete. */
bool pipeline_progress(pipeline_t *pipeline, bool *busy);

/* When its task has nothing to do: copies what it holds of its senders', who may be waiting. */
bool pipeline_rest(pipeline_t *pipeline);

static inline bool pipeline_is_complete(const pipeline_t *pipeline)
{
    return pipeline->cycle == pipeline->end && pipeline->sends[0] + pipeline->sends[1] == 0;
}

/* After an error: drops the offers that it holds. Returns whether its transfers have ended. */
bool pipeline_wind_down(pipeline_t *pipeline);

/* Whether a transfer under way reads or writes memory that the call must give back. */
bool pipeline_uses_buffers(const pipeline_t *pipeline);

void pipeline_mark_awaited(const pipeline_t *pipeline, bool *awaited);

#endif
