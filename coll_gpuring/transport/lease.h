/*
 * A task's working memory. It goes back to the pools when the task has ended, and after a failure
 * only when nothing can write to it any more. That takes two things:
 *
 * - UCX cannot cancel a transfer, so each one that the task leaves behind must have ended.
 * - A peer that has found the window's address may still launch a kernel that writes there. So its
 *   task must have ended too, which its record shows (node/link.h).
 */
#ifndef GPURING_TRANSPORT_LEASE_H
#define GPURING_TRANSPORT_LEASE_H

#include "memory/pool.h"
#include "transport/team.h"

typedef struct lease {
    allocation_t window, memory[MEMORY_KINDS];

    /* After a failure. */
    worker_t *worker;          /* NULL unless it outlives its task */
    int abandoned_transfers;   /* see transfers_abandon */
    ARRAY(sighting_t) writers; /* the peers' tasks that may not have ended */
    bool has_lost_writer;      /* for want of memory, so that it must stay for good */
    LIST_ENTRY(lease) link;
} lease_t;

/* NULL on failure. */
lease_t *lease_create(void);

/*
 * Its task has ended. True if it has returned its memory, and so can serve another task. Otherwise
 * the worker has taken it over.
 */
bool lease_end(lease_t *lease);

/* For one that serves no task. Accepts NULL. */
void lease_destroy(lease_t *lease);

/* Each of these two keeps the lease alive beyond its task's end. */
void lease_await_writer(lease_t *lease, worker_t *worker, sighting_t writer);
void lease_add_transfer(lease_t *lease, worker_t *worker);

void lease_drop_transfer(lease_t *lease);

/* Returns the memory of failed tasks that nothing can write to any more. */
void leases_progress(worker_t *worker);

/* Before the pools go. What abandoned transfers still use is never freed. */
void leases_forget(worker_t *worker);

#endif
