#include "operation/queue.h"

#include <assert.h>

#include "state/context.h"
#include "support/recycling.h"

enum {
    MOST_ADMITTED = 16,
    /* Of a communicator's oldest calls. A short call beyond the board's slots could not advance. */
    MOST_POLLED = 2 * BOARD_SLOTS
};

static void lock(void)
{
    if (several_threads_run) {
        engine_lock();
    }
}

static void unlock(void)
{
    if (several_threads_run) {
        engine_unlock();
    }
}

/* Ranks may start persistent calls in any order, and so may Open MPI its own nonblocking ones. */
static bool is_in_call_order(const operation_t *operation)
{
    return operation->call.form != FORM_PERSISTENT && operation->routing.route != ROUTE_UNDERLYING;
}

/* A call that is in no order goes to the front, where it waits for no other. */
static void add(operation_t *operation)
{
    module_t *module = operation->call.module;
    if (TAILQ_EMPTY(&module->queue.calls)) {
        LIST_INSERT_HEAD(&gpuring.busy_modules, module, queue.link);
    }
    if (is_in_call_order(operation)) {
        TAILQ_INSERT_TAIL(&module->queue.calls, operation, link);
    } else {
        TAILQ_INSERT_HEAD(&module->queue.calls, operation, link);
    }
    operation->is_queued = true;
}

static void admit_oldest(const call_queue_t *queue)
{
    int admitted = 0;
    for (operation_t *operation = queue->oldest_in_line;
         operation != NULL && admitted < MOST_ADMITTED; operation = TAILQ_NEXT(operation, link)) {
        if (operation->admission != NOT_IN_LINE) {
            operation->admission = IN_LINE_ADMITTED;
            admitted++;
        }
    }
}

void queue_join_line(operation_t *operation)
{
    assert(engine_is_held() && !operation->is_queued && is_in_call_order(operation));
    call_queue_t *queue = &operation->call.module->queue;
    add(operation);
    operation->admission =
        operation->call.form == FORM_BLOCKING ? IN_LINE_ADMITTED : IN_LINE_WAITING;
    if (queue->oldest_in_line == NULL) {
        queue->oldest_in_line = operation;
    }
    admit_oldest(queue);
}

void queue_leave_line(operation_t *operation)
{
    assert(engine_is_held());
    call_queue_t *queue = &operation->call.module->queue;
    operation->admission = NOT_IN_LINE;
    while (queue->oldest_in_line != NULL && queue->oldest_in_line->admission == NOT_IN_LINE) {
        queue->oldest_in_line = TAILQ_NEXT(queue->oldest_in_line, link);
    }
    admit_oldest(queue);
}

void queue_leave_to_progress(operation_t *operation, struct request *request)
{
    lock();
    if (!operation->is_queued) {
        add(operation);
    }
    operation->request = request;
    unlock();
}

void queue_remove(operation_t *operation)
{
    module_t *module = operation->call.module;
    lock();
    assert(operation->admission == NOT_IN_LINE && !operation->suits_thread);
    TAILQ_REMOVE(&module->queue.calls, operation, link);
    if (TAILQ_EMPTY(&module->queue.calls)) {
        LIST_REMOVE(module, queue.link);
    }
    operation->is_queued = false;
    operation->request = NULL;
    unlock();
}

static operation_t *first_to_poll(operation_t *operation, int *place)
{
    for (; operation != NULL && *place < MOST_POLLED; operation = TAILQ_NEXT(operation, link)) {
        *place += is_in_call_order(operation);
        if (operation->request != NULL && operation->admission != IN_LINE_WAITING) {
            return operation;
        }
    }
    return NULL;
}

void queue_walk(queue_walk_t *walk)
{
    lock();
    module_t *module = LIST_FIRST(&gpuring.busy_modules);
    if (walk->operation != NULL) {
        module = LIST_NEXT(walk->operation->call.module, queue.link);
        walk->operation = first_to_poll(TAILQ_NEXT(walk->operation, link), &walk->place);
    }
    for (; walk->operation == NULL && module != NULL; module = LIST_NEXT(module, queue.link)) {
        walk->place = 0;
        walk->operation = first_to_poll(TAILQ_FIRST(&module->queue.calls), &walk->place);
    }
    unlock();
}
