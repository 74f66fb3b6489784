/* A communicator, as the transport and the engine see it. */
#ifndef GPURING_TRANSPORT_TEAM_H
#define GPURING_TRANSPORT_TEAM_H

#include "transport/transfer.h"

/* Transfers that are to go through Open MPI. wireup/relay.h empties the queue. */
typedef struct relay_queue {
    transfer_queue_t transfers;
    message_queue_t declined; /* only a receive can end their senders' sends */
} relay_queue_t;

/* Two ranks connect through UCX only when a call needs that: see wireup/connection.h. */
typedef enum {
    UCX_UNTRIED,
    UCX_WANTED,
    UCX_CONNECTED,
    UCX_RULED_OUT
} ucx_state_t;

typedef struct {
    int rank;
    bool has_begun_handshake;

    /* Once the two have met. */
    endpoint_t *endpoint;
    uint64_t team; /* the peer's id for the team */
    bool in_node;
    node_link_t *link;        /* the endpoint's, if both have attached it; otherwise NULL */
    const char *why_unlinked; /* although it is in the node */
    bool host_data_takes_ucx;
    bool relay_is_socket;

    ucx_state_t ucx;
    bool ucx_is_socket, ucx_has_cuda; /* if it is connected */
    const char *why_relayed;          /* if it is ruled out */

    uint64_t irregular_calls;       /* in which the two have had long blocks for one another */
    uint64_t oldest_irregular_call; /* the pair's sequence number of the oldest that may run */
    unsigned last_path;             /* that data took, and why that was slow */
    const char *last_obstacle;
} peer_t;

typedef struct team {
    uint64_t id; /* never reused, unlike Open MPI's context ids */
    worker_t *worker;
    int rank, size;
    peer_t **peers; /* by rank; NULL until a plan names it */
    ARRAY(int) linked_ranks;
    bool has_unlinked_peers; /* among those that it has met */
    bool wants_connections;  /* a peer has become UCX_WANTED, which wireup/ has yet to see */
    relay_queue_t relayed;
    message_queue_t inbox; /* what no call has claimed yet */
    uint64_t messages_received;
    uint64_t oldest_call; /* the sequence number of the oldest that runs and is not persistent */
    uint64_t failed_call; /* likewise of the first that has failed on any rank, or 0 */
} team_t;

/* NULL on failure. */
team_t *team_open(worker_t *worker, int rank, int size);
void team_close(team_t *team);

/* Makes it, if it is not there yet. NULL on failure. */
peer_t *team_peer(team_t *team, int rank);

/* The peer must have the same wish, or be unable to end its call without this rank's data. */
void team_want_ucx(team_t *team, peer_t *peer);

/* Takes over a message that has come, and puts a copy into the inbox of the team that it names. */
void team_receive(const message_t *received);

/* It grows whenever a linked peer has posted a record, for any team. */
uint64_t team_news(const team_t *team);

/* False if UCX need not be polled for it: all its peers are linked, and their offers have come. */
bool team_may_get_offers(const team_t *team);

/* From now on it drops the messages of the calls that this one dooms, so that their sends end. */
void team_give_up(team_t *team, uint64_t failed_call);

/* Any error dooms a persistent or an irregular call, whose number does not tell when it started. */
static inline bool is_doomed_by(uint64_t failed_call, uint64_t sequence, bool is_out_of_order)
{
    return failed_call != 0 && (is_out_of_order || sequence >= failed_call);
}

static inline bool team_has_given_up(const team_t *team, const envelope_t *envelope)
{
    return is_doomed_by(team->failed_call, envelope->sequence,
                        envelope->iteration > 0 || envelope_is_irregular(envelope));
}

/* Calls with a lower sequence number than this, of the envelope's kind, are over or persistent. */
static inline uint64_t team_oldest_call(const team_t *team, const envelope_t *envelope)
{
    return envelope_is_irregular(envelope) ? team->peers[envelope->rank]->oldest_irregular_call
                                           : team->oldest_call;
}

#endif
