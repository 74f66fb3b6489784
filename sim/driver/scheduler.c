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

/* Lets the work up to a mark run, and all that it depends on. */
static void want(mark_t mark)
{
    stream_t *stream = object_find(OBJECT_STREAM, mark.stream);
    if (stream == NULL || mark.ticket <= stream->wanted) {
        return;
    }
    stream->wanted = mark.ticket;
    for (work_t *work = stream->head; work != NULL && work->ticket <= mark.ticket;
         work = work->next) {
        want(work->after);
    }
}

static stream_t *choose_stream(bool host_functions_too)
{
    stream_t *chosen = NULL;
    uint64_t candidates = 0;
    for (stream_t *stream = busy_streams; stream != NULL; stream = stream->next_busy) {
        if (has_work_until(stream, stream->wanted) && mark_reached(stream->head->after) &&
            (host_functions_too || !stream->head->on_host) && random_below(++candidates) == 0) {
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

/* Runs one piece of work, if any may run. */
static bool step(bool host_functions_too)
{
    stream_t *stream = choose_stream(host_functions_too);
    if (stream == NULL) {
        return false;
    }
    work_t *work = stream->head;
    context_t *context = stream->object.context;
    if (work->run != NULL && (work->despite_fault || context->fault == CUDA_SUCCESS)) {
        const CUresult fault = work->run(work, context);
        context->fault = context->fault != CUDA_SUCCESS ? context->fault : fault;
    }
    retire_head(stream);
    return true;
}

static void step_or_sleep(void)
{
    if (!step(false)) {
        pthread_cond_wait(&progress, &driver_lock);
    }
}

/* The driver's thread. A program may wait for a host function without calling CUDA again. */
static void *serve_host_functions(void *unused)
{
    (void)unused;
    forbid_calls();
    for (;;) {
        nanosleep(&(struct timespec){.tv_nsec = HOST_FUNCTION_DELAY_NS}, NULL);
        pthread_mutex_lock(&driver_lock);
        while (host_functions > 0 && step(true)) {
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
        want(stream_end(stream));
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
    want(mark);
    while (!mark_reached(mark) && step(false)) {
    }
    return mark_reached(mark);
}

void scheduler_wait(mark_t mark)
{
    want(mark);
    while (!mark_reached(mark)) {
        step_or_sleep();
    }
}

/* Wants a context's work up to a ticket, and tells whether there is any. */
static bool want_all(const context_t *context, uint64_t ticket)
{
    bool any = false;
    for (stream_t *stream = busy_streams; stream != NULL; stream = stream->next_busy) {
        if ((context == NULL || stream->object.context == context) &&
            has_work_until(stream, ticket)) {
            want((mark_t){stream->object.handle, ticket});
            any = true;
        }
    }
    return any;
}

void scheduler_drain(const context_t *context)
{
    for (const uint64_t ticket = last_ticket; want_all(context, ticket);) {
        step_or_sleep();
    }
}
