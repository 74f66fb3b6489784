#include "transport/team.h"

#include <search.h>

#include "support/error.h"
#include "transport/release.h"

static int compare_teams(const void *a, const void *b)
{
    return COMPARE(((const team_t *)a)->id, ((const team_t *)b)->id);
}

team_t *team_open(worker_t *worker, int rank, int size)
{
    team_t *team = allocate(1, sizeof *team);
    peer_t **peers = allocate((size_t)size, sizeof(peer_t *));
    if (team != NULL && peers != NULL) {
        *team = (team_t){++worker->last_id, worker, rank, size, .peers = peers};
        TAILQ_INIT(&team->inbox);
        TAILQ_INIT(&team->relayed.transfers);
        TAILQ_INIT(&team->relayed.declined);
        if (tsearch(team, &worker->teams, compare_teams) != NULL) {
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
    /* A relayed one among them would otherwise outlive the queue that it names. */
    messages_discard(&team->worker->unwanted);
    messages_discard(&team->inbox);
    FOR_EACH_MESSAGE (message, &team->relayed.declined) {
        free(message);
    }
    for (int rank = 0; rank < team->size; rank++) {
        if (team->peers[rank] != NULL && team->peers[rank]->endpoint != NULL) {
            endpoint_release(team->peers[rank]->endpoint);
        }
        free(team->peers[rank]);
    }
    tdelete(team, &team->worker->teams, compare_teams);
    free(team->linked_ranks.items);
    free(team->peers);
    free(team);
}

peer_t *team_peer(team_t *team, int rank)
{
    if (team->peers[rank] == NULL) {
        team->peers[rank] = allocate(1, sizeof(peer_t));
    }
    if (team->peers[rank] != NULL) {
        team->peers[rank]->rank = rank;
    }
    return team->peers[rank];
}

void team_want_ucx(team_t *team, peer_t *peer)
{
    if (peer->ucx == UCX_UNTRIED) {
        peer->ucx = UCX_WANTED;
        team->wants_connections = true;
    }
}

/* NULL if it has been closed. */
static team_t *team_with_id(const worker_t *worker, uint64_t id)
{
    const team_t key = {.id = id};
    team_t **found = tfind(&key, &worker->teams, compare_teams);
    return found != NULL ? *found : NULL;
}

void team_receive(const message_t *received)
{
    worker_t *worker = received->worker;
    message_t *message = malloc(sizeof *message);
    if (message == NULL) {
        worker->has_lost_message = true;
        return;
    }
    *message = *received;
    endpoint_t *sender = worker_endpoint(worker, message->envelope.process);
    if (sender != NULL && message->carrier == CARRIER_UCX) {
        sender->offers_received++;
        worker->has_had_offers = true;
    }
    team_t *team = team_with_id(worker, message->envelope.team);
    if (team == NULL || team_has_given_up(team, &message->envelope)) {
        TAILQ_INSERT_TAIL(&worker->unwanted, message, link);
        return;
    }
    TAILQ_INSERT_TAIL(&team->inbox, message, link);
    team->messages_received++;
}

uint64_t team_news(const team_t *team)
{
    uint64_t news = 0;
    ARRAY_FOR_EACH (rank, team->linked_ranks) {
        news += link_news(team->peers[*rank]->link);
    }
    return news;
}

bool team_may_get_offers(const team_t *team)
{
    if (team->has_unlinked_peers) {
        return true;
    }
    ARRAY_FOR_EACH (rank, team->linked_ranks) {
        const peer_t *peer = team->peers[*rank];
        if (link_peers_offers(peer->link) > peer->endpoint->offers_received) {
            return true;
        }
    }
    return false;
}

void team_give_up(team_t *team, uint64_t failed_call)
{
    if (team->failed_call == 0 || failed_call < team->failed_call) {
        team->failed_call = failed_call;
    }
    FOR_EACH_MESSAGE (message, &team->inbox) {
        if (team_has_given_up(team, &message->envelope)) {
            TAILQ_REMOVE(&team->inbox, message, link);
            TAILQ_INSERT_TAIL(&team->worker->unwanted, message, link);
        }
    }
}
