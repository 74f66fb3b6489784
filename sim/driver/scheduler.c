#include "driver/scheduler.h"

#include "driver/call.h"
#include "driver/contexts.h"

#include <stdlib.h>
#include <time.h>

enum {
    MAX_REFUSALS = 4,
    HOST_FUNCTION_DELAY_NS = 1000000,
};

static stream_t *busy_streams;
static uint64_t last_ticket;
static unsigned host_functions; /* queued or running */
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
    }
}

static stream_t *choose_stream(void)
{
    stream_t *chosen = NULL;
    uint64_t candidates = 0;
    for (stream_t *stream = busy_streams; stream != NULL; stream = stream->next_busy) {
        if (has_work_until(stream, stream->wanted) && mark_reached(stream->head->after) &&
            random_below(++candidates) == 0) {
            chosen = stream;
        }
    }
    return chosen;
}

static void retire_head(stream_t *stream)
{
    work_t *work = stream->head;
    stream->head = work->next;
    host_functions -= work->on_host;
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

static void run_head(stream_t *stream)
{
    work_t *work = stream->head;
    context_t *context = stream->object.context;
    if (work->run != NULL && (work->despite_fault || context->fault == CUDA_SUCCESS)) {
        const CUresult fault = work->run(work, context);
        context->fault = context->fault != CUDA_SUCCESS ? context->fault : fault;
    }
    retire_head(stream);
}

/*
 * Runs all of the selected work, or none. If part of it ran while a host function held up the rest,
 * other processes would see its stores before this one's host has been told of them.
 */
static bool run_wanted(bool can_finish)
{
    if (!can_finish) {
        forget_wants();
        return false;
    }
    for (stream_t *stream; (stream = choose_stream()) != NULL;) {
        run_head(stream);
    }
    return true;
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

/* The driver's thread. A program may wait for a host function without calling CUDA again. */
static void *serve_host_functions(void *unused)
{
    (void)unused;
    forbid_calls();
    for (;;) {
        nanosleep(&(struct timespec){.tv_nsec = HOST_FUNCTION_DELAY_NS}, NULL);
        pthread_mutex_lock(&driver_lock);
        while (run_a_host_function()) {
        }
        while (host_functions == 0) {
            pthread_cond_wait(&progress, &driver_lock);
        }
        pthread_mutex_unlock(&driver_lock);
    }
    return NULL;
}

static bool ensure_driver_thread(void)
{
    static bool started;
    static pthread_t thread;
    started = started || pthread_create(&thread, NULL, serve_host_functions, NULL) == 0;
    return started;
}

static unsigned draw_refusals(void)
{
    return 1 + (unsigned)random_below(MAX_REFUSALS);
}

CUresult scheduler_append(stream_t *stream, work_t *work)
{
    if (work->on_host && !ensure_driver_thread()) {
        free(work);
        return CUDA_ERROR_OPERATING_SYSTEM;
    }
    work->ticket = ++last_ticket;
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
    if (work->on_host) {
        host_functions++;
        pthread_cond_broadcast(&progress);
    }
    return CUDA_SUCCESS;
}

bool scheduler_poll(mark_t mark)
{
    stream_t *stream = object_find(OBJECT_STREAM, mark.stream);
    if (!has_work_until(stream, mark.ticket)) {
        return true;
    }
    if (stream->refusals > 0) {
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
