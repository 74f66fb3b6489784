/*
 * A task's working memory. It goes back to the pools when the task has ended, and after a failure
 * only when nothing can write to it any more. That takes two things:
 *
 * - UCX cannot cancel a transfer, so each one that the task leaves behind must have ended.
 * - A peer that has been told of the window may still launch a kernel that writes there. So the
 *   window is recalled, and each such peer answers once it runs no task of that team.
 */
#ifndef GPURING_TRANSPORT_LEASE_H
#define GPURING_TRANSPORT_LEASE_H

#include "memory/pool.h"
#include "transport/team.h"

typedef struct lease {
    allocation_t window, memory[MEMORY_KINDS];
    int holders;      /* the task, its orphans, and the peers that have not answered */
    int orphans;      /* see transfers_disown */
    worker_t *worker; /* NULL unless it has other holders than the task */
    uint64_t id;
    LIST_ENTRY(lease) link;
} lease_t;

bool leases_start(worker_t *worker);

/* Held by its task. NULL on failure. */
lease_t *lease_create(void);

/* For the task. Accepts NULL. */
void lease_release(lease_t *lease);

/* Dooms the team's calls from `failed_call` on at the peer, and holds the lease until it answers.
 */
void lease_recall(lease_t *lease, const team_t *team, const peer_t *peer, uint64_t failed_call);

void lease_add_orphan(lease_t *lease, worker_t *worker);
void lease_drop_orphan(lease_t *lease);

/* Answers the peers' recalls, as far as it can. */
void leases_progress(worker_t *worker);

/* Before the pools go. What orphans still use is never freed. */
void leases_forget(worker_t *worker);

#endif
