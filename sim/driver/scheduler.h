/*
 * Runs queued work as late as CUDA allows: just before the host is told that it has finished, by a
 * query, a wait or a host function. So no other process sees its stores earlier, and none need be
 * buffered. Where several streams could go next, the seed chooses.
 *
 * Only a kernel that waits for another must not be left to its host, which may be asleep. The
 * driver's thread runs it after a millisecond.
 */
#ifndef SIM_DRIVER_SCHEDULER_H
#define SIM_DRIVER_SCHEDULER_H

#include "driver/entries.h"
#include "driver/handles.h"

#include <stdbool.h>
#include <stdint.h>

/* A stream's work up to a ticket. It outlives the stream, and a zeroed one has been reached. */
typedef struct {
    CUstream stream;
    uint64_t ticket;
} mark_t;

struct stream;

/* The first member of each kind of work, which is one block from malloc. */
typedef struct work {
    /*
     * Optional. It is called again after CUDA_ERROR_NOT_READY. Any other failure becomes the
     * context's fault, which cancels its later work.
     */
    CUresult (*run)(struct work *work, struct context *context);
    /* Optional. It is called whenever the work is queued, which in a graph is at each launch. */
    void (*count)(const struct work *work, const struct stream *stream);
    size_t node_bytes; /* the block's, if a graph can hold a copy of it; otherwise 0 */
    mark_t after;
    bool despite_fault;
    bool on_host;      /* runs on the driver's thread, without the lock */
    bool runs_unasked; /* that thread sees to it, unless a call has */
    uint64_t ticket;
    uint64_t queued_at; /* by the host's clock */
    struct work *next;
} work_t;

typedef struct stream {
    object_t object;
    unsigned flags;
    int priority;     /* only reported: CUDA promises no order by it */
    int queue;        /* of its context */
    bool destroyed;   /* it goes when its work is done */
    uint64_t thread;  /* whose per-thread stream it is, or 0 */
    uint64_t follows; /* the last ticket of the legacy stream that this one waits for */
    uint64_t leads;   /* the last ticket of this stream that the legacy one waits for */

    /* The scheduler's: */
    work_t *head;
    work_t *tail;
    uint64_t wanted;   /* the last ticket that is selected to run */
    unsigned refusals; /* polls that will yet find the stream not ready */
    bool is_stalled;   /* by a kernel that waits */
    struct stream *next_busy;
} stream_t;

/* Takes the work over, also when it fails. */
CUresult scheduler_append(stream_t *stream, work_t *work);

mark_t stream_end(const stream_t *stream);
bool mark_reached(mark_t mark);

/* The next stream that has work, after `stream` or from the start. */
stream_t *next_busy_stream(const stream_t *stream);

/* Whether the mark has been reached. After a few calls, or a millisecond, makes it so if it can. */
bool scheduler_poll(mark_t mark);

/* These two give up the lock while a host function or a waiting kernel is in the way. */
void scheduler_wait(mark_t mark);
void scheduler_drain(const struct context *context); /* NULL for every context */

#endif
