#include "transport/team.h"

#include <search.h>
#include <stdio.h>

#include "support/array.h"
#include "support/error.h"
#include "transport/protocol.h"

typedef struct {
    uint64_t team;
    failure_t failure;
} failure_notice_t;

static void *team_tree;

static int compare_teams(const void *a, const void *b)
{
    return COMPARE(((const team_t *)a)->name, ((const team_t *)b)->name);
}

team_t *team_named(uint64_t name)
{
    team_t key;
    key.name = name;
    team_t **found = tfind(&key, &team_tree, compare_teams);
    return found != NULL ? *found : NULL;
}

static void on_failure(const void *header, size_t header_bytes)
{
    failure_notice_t notice = {0};
    memcpy(&notice, header, MIN(header_bytes, sizeof notice - 1));
    team_t *team = team_named(notice.team);
    if (team != NULL && notice.failure.call < team->failure.call) {
        team->failure = notice.failure;
    }
}

bool teams_start(void)
{
    return worker_on_notice(AM_FAILURE, on_failure);
}

team_t *team_open(int rank, int size)
{
    static uint64_t last_name;
    team_t *team = allocate(1, sizeof *team);
    peer_t *peers = allocate((size_t)size, sizeof *peers);
    if (team != NULL && peers != NULL) {
        *team = (team_t){++last_name, rank, size, peers, .failure.call = UINT64_MAX};
        TAILQ_INIT(&team->inbox);
        if (tsearch(team, &team_tree, compare_teams) != NULL) {
            return team;
        }
    }
    free(peers);
    free(team);
    error_set("out of host memory for a communicator's state");
    return NULL;
}

void team_close(team_t *team)
{
    if (team == NULL) {
        return;
    }
    messages_discard(&team->inbox);
    tdelete(team, &team_tree, compare_teams);
    free(team->peers);
    free(team);
}

const message_t *team_first_offer(const team_t *team)
{
    const message_t *message = TAILQ_FIRST(&team->inbox);
    while (message != NULL && message_is_notice(message)) {
        message = TAILQ_NEXT(message, link);
    }
    return message;
}

void team_drop_persistent_notices(team_t *team,
                                  bool (*is_freed)(const void *context, uint64_t call),
                                  const void *context)
{
    for (message_t *message = TAILQ_FIRST(&team->inbox), *next; message != NULL; message = next) {
        next = TAILQ_NEXT(message, link);
        if (message_is_notice(message) && message->envelope.round > 0 &&
            is_freed(context, message->envelope.call)) {
            TAILQ_REMOVE(&team->inbox, message, link);
            message_release(message, NULL);
        }
    }
}

void team_fail(team_t *team, uint64_t call, const char *cause)
{
    if (call < team->failure.call) {
        team->failure = (failure_t){.call = call, .rank = team->rank};
        snprintf(team->failure.cause, sizeof team->failure.cause, "%s", cause);
    }
    for (const peer_t *peer = team->peers; peer < team->peers + team->size; peer++) {
        const failure_notice_t notice = {peer->team, team->failure};
        if (peer->endpoint != NULL) {
            /* If this fails too, there is no other way to tell that peer. */
            (void)worker_notify(peer->endpoint, AM_FAILURE, &notice, sizeof notice);
        }
    }
}

bool team_check(const team_t *team, uint64_t call, uint32_t round)
{
    /* A persistent call's number does not tell when it was started. */
    const failure_t *failure = &team->failure;
    return (round > 0 ? failure->call == UINT64_MAX : call < failure->call) ||
           FAIL("rank %d failed: %s", failure->rank, failure->cause);
}
