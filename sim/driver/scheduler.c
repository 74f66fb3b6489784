#include "driver/scheduler.h"

#include "driver/call.h"
#include "driver/clock.h"
#include "driver/contexts.h"

#include <signal.h>
#include <stdlib.h>
#include <time.h>

enum {
    MAX_REFUSALS = 4,
};

static stream_t *busy_streams;
static uint64_t last_ticket;
static unsigned threads_work; /* what is queued that the driver's thread must see to */
static pthread_cond_t progress = PTHREAD_COND_INITIALIZER;

stream_t *next_busy_stream(const stream_t *stream)
{
    return stream == NULL ? busy_streams : stream->next_busy;
}

mark_t stream_end(const stream_t *stream)
{
    return (mark_t){stream->object.handle, stream->head != NULL ? stream->tail->ticket : 0};
}

static bool has_work_until(const stream_t *stream, uint64_t ticket)
{
    return stream != NULL && stream->head != NULL && stream->head->ticket <= ticket;
}

bool mark_reached(mark_t mark)
{
    return !has_work_until(object_find(OBJECT_STREAM, mark.stream), mark.ticket);
}

/* Selects the work up to a mark, and all that it depends on. False if that has a host function. */
static bool want(mark_t mark)
{
    stream_t *stream = object_find(OBJECT_STREAM, mark.stream);
    if (stream == NULL || mark.ticket <= stream->wanted) {
        return true;
    }
    stream->wanted = mark.ticket;
    for (work_t *work = stream->head; work != NULL && work->ticket <= mark.ticket;
         work = work->next) {
        if (work->on_host || !want(work->after)) {
            return false;
        }
    }
    return true;
}

static void forget_wants(void)
{
    for (stream_t *stream = busy_streams; stream != NULL; stream = stream->next_busy) {
        stream->wanted = 0;
        stream->is_stalled = false;
    }
}

static stream_t *choose_stream(void)
{
    stream_t *chosen = NULL;
    uint64_t candidates = 0;
    for (stream_t *stream = busy_streams; stream != NULL; stream = stream->next_busy) {
        if (has_work_until(stream, stream->wanted) && !stream->is_stalled &&
            mark_reached(stream->head->after) && random_below(++candidates) == 0) {
            chosen = stream;
        }
    }
    return chosen;
}

static void retire_head(stream_t *stream)
{
    work_t *work = stream->head;
    stream->head = work->next;
    threads_work -= work->on_host || work->runs_unasked;
    free(work);
    pthread_cond_broadcast(&progress);
    if (stream->head != NULL) {
        return;
    }
    stream_t **link = &busy_streams;
    while (*link != stream) {
        link = &(*link)->next_busy;
    }
    *link = stream->next_busy;
    if (stream->destroyed) {
        object_destroy(&stream->object);
    }
}

/* False if it is a kernel that still waits. */
static bool run_head(stream_t *stream)
{
    work_t *work = stream->head;
    context_t *context = stream->object.context;
    if (work->run != NULL && (work->despite_fault || context->fault == CUDA_SUCCESS)) {
        const CUresult fault = work->run(work, context);
        REQUIRE(fault != CUDA_ERROR_NOT_READY, false);
        context->fault = context->fault != CUDA_SUCCESS ? context->fault : fault;
    }
    retire_head(stream);
    return true;
}

/*
 * Runs all of the selected work, or none. If part of it ran while a host function held up the rest,
 * other processes would see its stores before this one's host has been told of them. A kernel that
 * waits does hold up the rest, but its stores are meant to be seen.
 */
static bool run_wanted(bool can_finish)
{
    bool has_finished = can_finish;
    for (stream_t *stream; can_finish && (stream = choose_stream()) != NULL;) {
        if (!run_head(stream)) {
            stream->is_stalled = true;
            has_finished = false;
        }
    }
    if (!has_finished) {
        forget_wants();
    }
    return has_finished;
}

/* Whether a stream has a host function that no other one holds up, and the work before it. */
static bool find_host_function(const stream_t *stream, mark_t *before)
{
    const work_t *work = stream->head;
    while (work != NULL && !work->on_host) {
        work = work->next;
    }
    REQUIRE(work != NULL, false);
    *before = (mark_t){stream->object.handle, work->ticket - 1};
    const bool is_free = want(*before);
    forget_wants();
    return is_free;
}

static bool run_a_host_function(void)
{
    stream_t *chosen = NULL;
    mark_t before_chosen = {0};
    uint64_t candidates = 0;
    for (stream_t *stream = busy_streams; stream != NULL; stream = stream->next_busy) {
        mark_t before;
        if (find_host_function(stream, &before) && random_below(++candidates) == 0) {
            chosen = stream;
            before_chosen = before;
        }
    }
    REQUIRE(chosen != NULL && run_wanted(want(before_chosen)), false);
    run_head(chosen);
    return true;
}

/* Gives a pass to each stream's first kernel of those that run unasked, if nothing holds it up. */
static void run_unasked_work(void)
{
    for (uint64_t done = 0;;) {
        mark_t next = {NULL, UINT64_MAX};
        for (const stream_t *stream = busy_streams; stream != NULL; stream = stream->next_busy) {
            const work_t *work = stream->head;
            while (work != NULL && !work->runs_unasked) {
                work = work->next;
            }
            if (work != NULL && done < work->ticket && work->ticket < next.ticket) {
                next = (mark_t){stream->object.handle, work->ticket};
            }
        }
        if (next.stream == NULL) {
            return;
        }
        run_wanted(want(next));
        done = next.ticket;
    }
}

/* The driver's thread. A program may wait for such work without calling CUDA again. */
static void *serve(void *unused)
{
    (void)unused;
    forbid_calls();
    for (;;) {
        nanosleep(&(struct timespec){.tv_nsec = MILLISECOND}, NULL);
        pthread_mutex_lock(&driver_lock);
        do {
            run_unasked_work();
        } while (run_a_host_function());
        while (threads_work == 0) {
            pthread_cond_wait(&progress, &driver_lock);
        }
        pthread_mutex_unlock(&driver_lock);
    }
    return NULL;
}

/* It takes none of the program's signals. */
static bool start_driver_thread(void)
{
    static pthread_t thread;
    sigset_t all;
    sigset_t callers;
    REQUIRE(sigfillset(&all) == 0 && pthread_sigmask(SIG_SETMASK, &all, &callers) == 0, false);
    const bool started = pthread_create(&thread, NULL, serve, NULL) == 0;
    return pthread_sigmask(SIG_SETMASK, &callers, NULL) == 0 && started;
}

static bool ensure_driver_thread(void)
{
    static bool started;
    started = started || start_driver_thread();
    return started;
}

static unsigned draw_refusals(void)
{
    return 1 + (unsigned)random_below(MAX_REFUSALS);
}

CUresult scheduler_append(stream_t *stream, work_t *work)
{
    const bool needs_thread = work->on_host || work->runs_unasked;
    if (needs_thread && !ensure_driver_thread()) {
        free(work);
        return CUDA_ERROR_OPERATING_SYSTEM;
    }
    work->ticket = ++last_ticket;
    work->queued_at = host_clock();
    work->next = NULL;
    if (stream->head == NULL) {
        stream->head = work;
        stream->refusals = draw_refusals();
        stream->next_busy = busy_streams;
        busy_streams = stream;
    } else {
        stream->tail->next = work;
    }
    stream->tail = work;
    if (needs_thread) {
        threads_work++;
        pthread_cond_broadcast(&progress);
    }
    return CUDA_SUCCESS;
}

/* Whether a GPU would long have finished the stream's work up to this ticket. */
static bool is_overdue(const stream_t *stream, uint64_t ticket)
{
    const work_t *last = stream->head;
    while (last->next != NULL && last->next->ticket <= ticket) {
        last = last->next;
    }
    return host_clock() - last->queued_at > MILLISECOND;
}

bool scheduler_poll(mark_t mark)
{
    stream_t *stream = object_find(OBJECT_STREAM, mark.stream);
    if (!has_work_until(stream, mark.ticket)) {
        return true;
    }
    if (stream->refusals > 0 && !is_overdue(stream, mark.ticket)) {
        stream->refusals--;
        return false;
    }
    stream->refusals = draw_refusals();
    return run_wanted(want(mark));
}

void scheduler_wait(mark_t mark)
{
    while (!run_wanted(want(mark))) {
        pthread_cond_wait(&progress, &driver_lock);
    }
}

/* Like `want`, for a context's work up to a ticket. */
static bool want_all(const context_t *context, uint64_t ticket)
{
    for (stream_t *stream = busy_streams; stream != NULL; stream = stream->next_busy) {
        if (context == NULL || stream->object.context == context) {
            REQUIRE(want((mark_t){stream->object.handle, ticket}), false);
        }
    }
    return true;
}

void scheduler_drain(const context_t *context)
{
    const uint64_t ticket = last_ticket;
    while (!run_wanted(want_all(context, ticket))) {
        pthread_cond_wait(&progress, &driver_lock);
    }
}
