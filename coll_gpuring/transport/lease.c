#include "transport/lease.h"

#include <assert.h>

#include "support/error.h"

static lease_t *find(const worker_t *worker, uint64_t id)
{
    lease_t *lease = LIST_FIRST(&worker->leases);
    while (lease != NULL && lease->id != id) {
        lease = LIST_NEXT(lease, link);
    }
    return lease;
}

/* UCX's callback may send nothing, and may not release the team's messages. */
static void on_recall(worker_t *worker, const void *control)
{
    worker->has_lost_message |= !ARRAY_PUSH(worker->recalls, *(const recall_t *)control);
}

static void on_window_returned(worker_t *worker, const void *control)
{
    lease_release(find(worker, *(const uint64_t *)control));
}

bool leases_start(worker_t *worker)
{
    return worker_on_control(worker, AM_RECALL, on_recall) &&
           worker_on_control(worker, AM_WINDOW_RETURNED, on_window_returned);
}

lease_t *lease_create(void)
{
    lease_t *lease = allocate(1, sizeof *lease);
    if (lease != NULL) {
        lease->holders = 1;
    }
    return lease;
}

static void for_each_allocation(lease_t *lease, void (*visit)(allocation_t *allocation))
{
    visit(&lease->window);
    for (memory_kind_t kind = 0; kind < MEMORY_KINDS; kind++) {
        visit(&lease->memory[kind]);
    }
}

void lease_release(lease_t *lease)
{
    if (lease == NULL || --lease->holders > 0) {
        return;
    }
    assert(lease->orphans == 0);
    for_each_allocation(lease, allocation_return);
    if (lease->worker != NULL) {
        LIST_REMOVE(lease, link);
    }
    free(lease);
}

static void hold(lease_t *lease, worker_t *worker)
{
    lease->holders++;
    if (lease->worker == NULL) {
        lease->worker = worker;
        lease->id = ++worker->last_id;
        LIST_INSERT_HEAD(&worker->leases, lease, link);
    }
}

void lease_recall(lease_t *lease, const team_t *team, const peer_t *peer, uint64_t failed_call)
{
    hold(lease, team->worker);
    const recall_t recall = {team->worker->process, peer->team, failed_call, lease->id};
    /* If this fails, so has the connection, and the window stays taken. */
    (void)control_send(peer->endpoint, AM_RECALL, &recall, sizeof recall);
}

void lease_add_orphan(lease_t *lease, worker_t *worker)
{
    hold(lease, worker);
    lease->orphans++;
    worker->orphans++;
}

void lease_drop_orphan(lease_t *lease)
{
    lease->orphans--;
    if (lease->worker != NULL) {
        lease->worker->orphans--;
    }
    lease_release(lease);
}

/* False while one of the team's tasks may still have the window's address. */
static bool answer(worker_t *worker, recall_t recall)
{
    team_t *team = team_with_id(worker, recall.team);
    if (team != NULL) {
        team_give_up(team, recall.failed_call); /* which drops the arrival, if no task has it */
        if (team->tasks_running > 0) {
            return false;
        }
    }
    endpoint_t *owner = worker_endpoint(worker, recall.process);
    if (owner != NULL && owner->handle != NULL) {
        /* If this fails, so has the connection, which reports itself. */
        (void)control_send(owner, AM_WINDOW_RETURNED, &recall.lease, sizeof recall.lease);
    }
    return true;
}

void leases_progress(worker_t *worker)
{
    for (int i = worker->recalls.count - 1; i >= 0; i--) {
        if (answer(worker, worker->recalls.items[i])) {
            worker->recalls.items[i] = worker->recalls.items[--worker->recalls.count];
        }
    }
}

void leases_forget(worker_t *worker)
{
    while (!LIST_EMPTY(&worker->leases)) {
        lease_t *lease = LIST_FIRST(&worker->leases);
        LIST_REMOVE(lease, link);
        lease->worker = NULL;
        lease->holders = lease->orphans;
        for_each_allocation(lease, lease->orphans > 0 ? allocation_abandon : allocation_return);
        free_unless_lent(lease, lease->orphans > 0);
    }
}
