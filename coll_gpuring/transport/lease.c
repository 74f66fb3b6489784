#include "transport/lease.h"

#include <assert.h>

#include "support/error.h"

lease_t *lease_create(void)
{
    return allocate(1, sizeof(lease_t));
}

static void for_each_allocation(lease_t *lease, void (*visit)(allocation_t *allocation))
{
    visit(&lease->window);
    for (memory_kind_t kind = 0; kind < MEMORY_KINDS; kind++) {
        visit(&lease->memory[kind]);
    }
}

bool lease_end(lease_t *lease)
{
    if (lease->worker != NULL) {
        LIST_INSERT_HEAD(&lease->worker->leases, lease, link);
        return false;
    }
    for_each_allocation(lease, allocation_return);
    *lease = (lease_t){0};
    return true;
}

void lease_destroy(lease_t *lease)
{
    if (lease != NULL) {
        assert(lease->abandoned_transfers == 0);
        for_each_allocation(lease, allocation_return);
        free(lease->writers.items);
        free(lease);
    }
}

void lease_await_writer(lease_t *lease, worker_t *worker, sighting_t writer)
{
    if (!sighting_is_over(writer)) {
        lease->worker = worker;
        lease->has_lost_writer |= !ARRAY_PUSH(lease->writers, writer);
    }
}

void lease_add_transfer(lease_t *lease, worker_t *worker)
{
    lease->worker = worker;
    lease->abandoned_transfers++;
    worker->abandoned_transfers++;
}

void lease_drop_transfer(lease_t *lease)
{
    lease->abandoned_transfers--;
    if (lease->worker != NULL) {
        lease->worker->abandoned_transfers--;
    } else if (lease->abandoned_transfers == 0) {
        lease_destroy(lease); /* the worker has forgotten it */
    }
}

static bool may_be_written(const lease_t *lease)
{
    ARRAY_FOR_EACH (writer, lease->writers) {
        if (!sighting_is_over(*writer)) {
            return true;
        }
    }
    return lease->abandoned_transfers > 0 || lease->has_lost_writer;
}

void leases_progress(worker_t *worker)
{
    for (lease_t *lease = LIST_FIRST(&worker->leases), *next; lease != NULL; lease = next) {
        next = LIST_NEXT(lease, link);
        if (!may_be_written(lease)) {
            LIST_REMOVE(lease, link);
            lease_destroy(lease);
        }
    }
}

void leases_forget(worker_t *worker)
{
    for (lease_t *lease = LIST_FIRST(&worker->leases), *next; lease != NULL; lease = next) {
        next = LIST_NEXT(lease, link);
        lease->worker = NULL;
        if (lease->abandoned_transfers > 0) {
            for_each_allocation(lease, allocation_abandon);
            note_in_use(lease);
        } else {
            lease_destroy(lease);
        }
    }
    LIST_INIT(&worker->leases);
}
