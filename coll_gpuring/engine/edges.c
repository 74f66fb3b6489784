#include "engine/edges.h"

#include "engine/halves.h"
#include "support/array.h"
#include "support/fault.h"

static const edge_t *planned(const tile_t *tile, const edge_state_t *edge)
{
    return &tile->job->plan->edges[edge - tile->edges];
}

static peer_t *peer_of(const tile_t *tile, const edge_state_t *edge)
{
    return &tile->job->channel->peers[planned(tile, edge)->peer];
}

static size_t bytes_of(const tile_t *tile, const edge_state_t *edge)
{
    return tile->ops[edge_op(tile, edge)].bytes;
}

static bool is_outgoing(const tile_t *tile, const edge_state_t *edge)
{
    return tile->job->plan->ops[edge_op(tile, edge)].kind == OP_OFFER;
}

static bool is_on_gpu(const tile_t *tile, const edge_state_t *edge)
{
    return tile->job->gpu != NULL && edge->kind == MEMORY_NEAR;
}

static void note_path(tile_t *tile, const edge_state_t *edge)
{
    const job_t *job = tile->job;
    peer_t *peer = peer_of(tile, edge);
    const bool bounced = !edge->mapped && edge->kind == MEMORY_PINNED;
    peer->last_path = edge->mapped ? PATH_MAPPED : bounced ? PATH_BOUNCED : PATH_DIRECT;
    peer->last_obstacle = bounced ? reason_to_bounce(job, peer) : NULL;
    tile->paths |=
        peer->last_path | (job->gpu != NULL && peer->endpoint->unmappable ? PATH_UNMAPPABLE : 0);
}

bool edge_offer(tile_t *tile, edge_state_t *edge)
{
    const job_t *job = tile->job;
    const peer_t *peer = peer_of(tile, edge);
    const size_t bytes = bytes_of(tile, edge);
    edge->transfer.finished = &tile->finished;
    edge->transfer.header = (offer_header_t){.channel = peer->channel,
                                             .call = job->call,
                                             .tile = tile->index,
                                             .round = job->round,
                                             .rank = job->channel->rank,
                                             .sequence = planned(tile, edge)->sequence,
                                             .signature = job->signature};
    spot_t spot = {0};
    if (edge->mapped && !mapping_name(peer->endpoint, job->site, edge->address, &spot)) {
        return false;
    }
    edge->mapped = spot.pool != 0;
    const bool is_idle = job->gpu == NULL && job->plan->incoming_count == 0 &&
                         job->plan->peer_count == 1 && !edge->transfer.asked_again;
    edge->transfer.asked_again = false;
    tile->sends++;
    edge->under_way = true;
    if (is_idle && halves_pay(peer, bytes, job->reduction != REDUCTION_NONE)) {
        return halves_offer(peer, &edge->transfer, edge->address, bytes);
    }
    if (edge->mapped) {
        return offer_send_spot(peer, &edge->transfer, spot, bytes);
    }
    offer_send(peer, &edge->transfer, edge->address, bytes, is_on_gpu(tile, edge));
    return true;
}

/* Points the edge at the peer's pool, if it can be read there. */
static bool map_edge(tile_t *tile, edge_state_t *edge)
{
    char *address = NULL;
    const bool ok =
        !tile->job->maps || mapping_resolve(peer_of(tile, edge)->endpoint, tile->job->site,
                                            edge->message->spot, &address);
    edge->mapped = address != NULL;
    edge->address = edge->mapped ? address : edge->address;
    return ok;
}

static bool ask_again(tile_t *tile, edge_state_t *edge)
{
    message_t *message = edge->message;
    edge->message = NULL;
    edge->arrived = false;
    return message_ask_again(message, peer_of(tile, edge)->endpoint);
}

static bool take_data(tile_t *tile, edge_state_t *edge)
{
    const message_t *message = edge->message;
    if (tile->stream == NULL) {
        edge->address = message->payload;
    } else if (edge->kind == MEMORY_PINNED) {
        memcpy(edge->address, message->payload, message->bytes);
    } else {
        tile->ops[edge_op(tile, edge)].on_stream = true;
        return stream_copy(tile->stream, edge->address, message->payload, message->bytes);
    }
    return true;
}

bool edge_fetch(tile_t *tile, edge_state_t *edge, bool *fetched)
{
    *fetched = false;
    message_t *message = edge->message;
    if (message->carriage == CARRIES_SPOT && !map_edge(tile, edge)) {
        return false;
    }
    if (message->carriage == CARRIES_SPOT
            ? !edge->mapped
            : message->carriage == CARRIES_OPENING && tile->stream != NULL) {
        return may_bounce(tile->job, peer_of(tile, edge)) && ask_again(tile, edge);
    }
    note_path(tile, edge);
    edge->transfer.finished = &tile->finished;
    switch (message->carriage) {
    case CARRIES_OPENING:
        edge->under_way =
            halves_fetch(message, peer_of(tile, edge)->endpoint, &edge->transfer, edge->address);
        tile->fetches += edge->under_way;
        return edge->under_way;
    case CARRIES_HANDLE:
        edge->message = NULL;
        tile->fetches++;
        edge->under_way = true;
        message_fetch(message, &edge->transfer, edge->address, is_on_gpu(tile, edge));
        return true;
    default:
        *fetched = true;
        return message->carriage == CARRIES_SPOT || take_data(tile, edge);
    }
}

static bool release_message(tile_t *tile, edge_state_t *edge)
{
    message_t *message = edge->message;
    edge->message = NULL;
    return message == NULL || message_release(message, peer_of(tile, edge)->endpoint);
}

bool edges_release(tile_t *tile, slice_t edges)
{
    bool ok = true;
    for (int i = 0; i < edges.count; i++) {
        ok &= release_message(tile, &tile->edges[edges.first + i]);
    }
    return ok;
}

static edge_state_t *take_finished(tile_t *tile)
{
    edge_state_t *edge = (edge_state_t *)tile->finished;
    tile->finished = edge->transfer.next;
    edge->under_way = false;
    --*(is_outgoing(tile, edge) ? &tile->sends : &tile->fetches);
    return edge;
}

/* UCX would try the same IPC again. This happens to a few tiles at most, so it may block. */
static bool bounce_late(tile_t *tile, edge_state_t *edge)
{
    const job_t *job = tile->job;
    const size_t bytes = bytes_of(tile, edge);
    stream_t *stream = stream_acquire(job->gpu);
    if (stream == NULL) {
        return false;
    }
    bool ok = lease_take_apart(&edge->late, job->site, MEMORY_PINNED, bytes) &&
              stream_copy(stream, edge->late.memory, edge->address, bytes) && stream_submit(stream);
    for (bool finished = false; ok && !finished;) {
        ok = stream_poll(stream, &finished);
    }
    stream_release(stream);
    edge->address = edge->late.memory;
    edge->kind = MEMORY_PINNED;
    return ok;
}

static bool offer_again(tile_t *tile, edge_state_t *edge)
{
    const bool bounces = edge->mapped && peer_of(tile, edge)->endpoint->unmappable;
    edge->mapped = false;
    return (!bounces || bounce_late(tile, edge)) && edge_offer(tile, edge);
}

static bool check_transfer(const tile_t *tile, const edge_state_t *edge)
{
    if (ucx_check(edge->transfer.status,
                  is_outgoing(tile, edge) ? "ucp_am_send_nbx" : "ucp_am_recv_data_nbx")) {
        return true;
    }
    /* If the peer has given up and freed its buffer, its notice tells the true cause. */
    const job_t *job = tile->job;
    bool busy = false;
    return offers_progress(&busy) && channel_check(job->channel, job->call, job->round) &&
           FAIL("%s, with rank %d", fault_cause(), planned(tile, edge)->peer);
}

bool edge_finish(tile_t *tile, edge_state_t **edge)
{
    edge_state_t *finished = *edge = take_finished(tile);
    if (!check_transfer(tile, finished) || !halves_close(&finished->transfer) ||
        !lease_return(&finished->late)) {
        return false;
    }
    if (!is_outgoing(tile, finished)) {
        return release_message(tile, finished);
    }
    if (finished->transfer.asked_again) {
        *edge = NULL;
        return offer_again(tile, finished);
    }
    note_path(tile, finished);
    return true;
}

void edges_settle(tile_t *tile)
{
    while (tile->finished != NULL) {
        (void)halves_close(&take_finished(tile)->transfer); /* the first fault stands */
    }
    for (int i = 0; i < tile->job->plan->edge_count; i++) {
        tile->edges[i].transfer.data = NULL;
    }
}
