/* A communicator, as the transport and the engine see it. */
#ifndef GPURING_TRANSPORT_TEAM_H
#define GPURING_TRANSPORT_TEAM_H

#include "transport/message.h"
#include "transport/worker.h"

enum {
    CAUSE_BYTES = 300
};

typedef struct {
    endpoint_t *endpoint; /* NULL until a plan needs it */
    uint64_t team;        /* the peer's name for the team */
    bool in_node, socket;
    unsigned last_path; /* that data took, and why it bounced */
    const char *last_obstacle;
} peer_t;

/* The earliest call that is known to have failed on any rank. */
typedef struct {
    uint64_t call; /* UINT64_MAX for none */
    int32_t rank;
    char cause[CAUSE_BYTES];
} failure_t;

typedef struct team {
    uint64_t name; /* never reused, unlike Open MPI's context ids */
    int rank, size;
    peer_t *peers;
    message_queue_t inbox; /* what no call has claimed yet */
    uint64_t messages_received;
    uint64_t oldest_call; /* that is still running, and not persistent */
    failure_t failure;
} team_t;

bool teams_start(void);

/* NULL on failure. */
team_t *team_open(int rank, int size);
void team_close(team_t *team);

/* NULL if the communicator has been freed, as it may be after a failed call. */
team_t *team_named(uint64_t name);

/* The first offer in the inbox, or NULL. */
const message_t *team_first_offer(const team_t *team);

void team_drop_persistent_notices(team_t *team,
                                  bool (*is_freed)(const void *context, uint64_t call),
                                  const void *context);

/* Tells the connected peers, who tell theirs, so that nobody waits for a rank that has given up. */
void team_fail(team_t *team, uint64_t call, const char *cause);

/* False, with that failure as the error, if a known failure keeps this call from completing. */
bool team_check(const team_t *team, uint64_t call, uint32_t round);

#endif
