#include "engine/tile.h"

#include "engine/halves.h"
#include "support/array.h"
#include "support/fault.h"

static void enqueue(op_queue_t *queue, op_state_t *state)
{
    state->next = NULL;
    *(queue->first == NULL ? &queue->first : &queue->last->next) = state;
    queue->last = state;
}

static op_state_t *dequeue(op_queue_t *queue)
{
    op_state_t *state = queue->first;
    queue->first = state != NULL ? state->next : NULL;
    return state;
}

static const op_t *op_of(const tile_t *tile, const op_state_t *state)
{
    return &tile->job->plan->ops[state - tile->ops];
}

static bool is_on_gpu(const tile_t *tile, const edge_state_t *edge)
{
    return tile->job->gpu != NULL && edge->kind == MEMORY_NEAR;
}

static bool is_batched(const tile_t *tile, const op_t *op)
{
    const job_t *job = tile->job;
    return job->maps && job->batches_receives && op->kind == OP_COMBINE &&
           op->successors.count == 0 && op->edges.count == 1 &&
           job->plan->edges[op->edges.first].peer != PEER_SELF;
}

/* A tile's last receives start together, as one launch, instead of as their offers arrive. */
static void start_if_ready(tile_t *tile, op_state_t *state)
{
    if (state->waiting > 0 || state->missing > 0) {
        return;
    }
    if (!is_batched(tile, op_of(tile, state))) {
        enqueue(&tile->ready, state);
        return;
    }
    enqueue(&tile->held, state);
    tile->last_receives--;
    while (tile->last_receives == 0 && tile->held.first != NULL) {
        enqueue(&tile->ready, dequeue(&tile->held));
    }
}

static endpoint_t *endpoint_of(const tile_t *tile, const edge_state_t *edge)
{
    const job_t *job = tile->job;
    return job->channel->peers[job->plan->edges[edge - tile->edges].peer].endpoint;
}

static void note_path(tile_t *tile, const edge_state_t *edge)
{
    const job_t *job = tile->job;
    peer_t *peer = &job->channel->peers[job->plan->edges[edge - tile->edges].peer];
    peer->last_path = edge->mapped                  ? PATH_MAPPED
                      : edge->kind == MEMORY_PINNED ? PATH_BOUNCED
                                                    : PATH_DIRECT;
    peer->last_obstacle = reason_to_bounce(job, peer);
    tile->paths |=
        peer->last_path | (job->gpu != NULL && peer->endpoint->unmappable ? PATH_UNMAPPABLE : 0);
}

/* Points the edge at the peer's pool, if it can be read there. */
static bool map_edge(tile_t *tile, edge_state_t *edge)
{
    char *address = NULL;
    const bool ok = !tile->job->maps || mapping_resolve(endpoint_of(tile, edge), tile->job->site,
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
    return message_ask_again(message, endpoint_of(tile, edge));
}

static bool take_data(tile_t *tile, edge_state_t *edge, op_state_t *state)
{
    const message_t *message = edge->message;
    if (tile->stream == NULL) {
        edge->address = message->payload;
    } else if (edge->kind == MEMORY_PINNED) {
        memcpy(edge->address, message->payload, message->bytes);
    } else {
        state->on_stream = true;
        return stream_copy(tile->stream, edge->address, message->payload, message->bytes);
    }
    return true;
}

/* Gets the data of an edge whose message has arrived to where its combine will read it. */
static bool fetch(tile_t *tile, int edge_index)
{
    edge_state_t *edge = &tile->edges[edge_index];
    message_t *message = edge->message;
    if (message->carriage == CARRIES_SPOT && !map_edge(tile, edge)) {
        return false;
    }
    if (message->carriage == CARRIES_SPOT
            ? !edge->mapped
            : message->carriage == CARRIES_OPENING && tile->stream != NULL) {
        return may_bounce(tile->job, &tile->job->channel->peers[message->header.rank]) &&
               ask_again(tile, edge);
    }
    note_path(tile, edge);
    edge->transfer.finished = &tile->finished;
    if (message->carriage == CARRIES_OPENING) {
        const bool begun =
            halves_fetch(message, endpoint_of(tile, edge), &edge->transfer, edge->address);
        tile->fetches += edge->under_way = begun;
        return begun;
    }
    if (message->carriage == CARRIES_HANDLE) {
        edge->message = NULL;
        tile->fetches++;
        edge->under_way = true;
        message_fetch(message, &edge->transfer, edge->address, is_on_gpu(tile, edge));
        return true;
    }

    op_state_t *state = &tile->ops[tile->job->plan->edges[edge_index].op];
    if (message->carriage == CARRIES_DATA && !take_data(tile, edge, state)) {
        return false;
    }
    state->missing--;
    start_if_ready(tile, state);
    return true;
}

bool tile_accept(tile_t *tile, message_t *message)
{
    const plan_t *plan = tile->job->plan;
    const int sender = message->header.rank;
    const int index = plan_find_incoming(plan, sender, message->header.sequence);
    if (index < 0 || tile->edges[index].arrived ||
        tile->ops[plan->edges[index].op].bytes != message->bytes) {
        message_release(message, NULL);
        return FAIL("rank %d sent data that does not fit this call: do its counts differ?", sender);
    }
    edge_state_t *edge = &tile->edges[index];
    edge->arrived = true;
    edge->message = message;
    /* Scratch can be filled at once, the op's own destination only when the op may write it. */
    return (edge->in_place && tile->ops[plan->edges[index].op].waiting > 0) || fetch(tile, index);
}

static bool release_messages(tile_t *tile, slice_t edges)
{
    bool ok = true;
    for (int i = edges.first; i < edges.first + edges.count; i++) {
        message_t *message = tile->edges[i].message;
        if (message != NULL) {
            tile->edges[i].message = NULL;
            ok &=
                message_release(message, tile->job->channel->peers[message->header.rank].endpoint);
        }
    }
    return ok;
}

static bool complete(tile_t *tile, const op_t *op)
{
    const plan_t *plan = tile->job->plan;
    tile->unfinished--;
    bool ok = release_messages(tile, op->edges);
    for (int i = 0; ok && i < op->successors.count; i++) {
        const int successor = plan->successors[op->successors.first + i];
        op_state_t *state = &tile->ops[successor];
        const int edge = plan->ops[successor].edges.first;
        if (--state->waiting == 0 && tile->edges[edge].in_place &&
            tile->edges[edge].message != NULL) {
            ok = fetch(tile, edge);
        } else {
            start_if_ready(tile, state);
        }
    }
    return ok;
}

static bool send_offer(tile_t *tile, const op_t *op, const op_state_t *state)
{
    const job_t *job = tile->job;
    const edge_t *planned = &job->plan->edges[op->edges.first];
    edge_state_t *edge = &tile->edges[op->edges.first];
    edge->transfer.finished = &tile->finished;
    edge->transfer.header = (offer_header_t){.call = job->call,
                                             .tile = tile->index,
                                             .round = job->round,
                                             .rank = job->channel->rank,
                                             .sequence = planned->sequence,
                                             .signature = job->signature};
    const peer_t *peer = &job->channel->peers[planned->peer];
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
    if (is_idle && halves_pay(peer, state->bytes)) {
        return halves_offer(peer, &edge->transfer, edge->address, state->bytes);
    }
    if (edge->mapped) {
        return offer_send_spot(peer, &edge->transfer, spot, state->bytes);
    }
    offer_send(peer, &edge->transfer, edge->address, state->bytes, is_on_gpu(tile, edge));
    return true;
}

static bool is_foreign(const job_t *job, buffer_t buffer)
{
    return buffer < BUFFER_SCRATCH && job->buffers[buffer].foreign;
}

/* `done` is the run's offset in the op's packed operands and results. */
static bool combine_run(tile_t *tile, const op_t *op, op_state_t *state, run_t run, size_t done)
{
    const job_t *job = tile->job;
    const void *from[PLAN_MAX_SOURCES];
    from[0] = NULL;
    for (int i = 0; i < op->edges.count; i++) {
        const int edge = op->edges.first + i;
        from[i] = job->plan->edges[edge].peer == PEER_SELF ? tile->base[run.from] + run.from_offset
                                                           : tile->edges[edge].address + done;
    }

    void *to[1 + MEMORY_KINDS];
    fold_t fold = {.bytes = run.bytes, .to = to, .from = from, .sources = op->edges.count};
    for (int i = -1; i < MEMORY_KINDS; i++) {
        char *destination = i < 0                      ? tile->base[run.to] + run.to_offset
                            : state->packed[i] != NULL ? state->packed[i] + done
                                                       : NULL;
        if (destination != NULL && (fold.sources > 1 || destination != from[0])) {
            to[fold.destinations++] = destination;
        }
    }
    if (fold.destinations == 0) {
        return true;
    }
    state->on_stream = tile->stream != NULL;
    return is_foreign(job, run.from) || is_foreign(job, run.to)
               ? stream_copy_far(tile->stream, to[0], from[0], run.bytes)
               : fold_on(tile->stream, job->reduction, &fold);
}

static bool start(tile_t *tile, op_state_t *state)
{
    const op_t *op = op_of(tile, state);
    if (state->bytes == 0) {
        return complete(tile, op);
    }
    if (op->kind == OP_OFFER) {
        return send_offer(tile, op, state);
    }
    runs_t runs = runs_of(tile, op);
    size_t done = 0;
    for (run_t run; runs_next(&runs, &run); done += run.bytes) {
        if (!combine_run(tile, op, state, run, done)) {
            return false;
        }
    }
    if (state->on_stream) {
        enqueue(&tile->queued, state);
        return true;
    }
    return complete(tile, op);
}

/* Takes the next finished transfer off the list, and returns its edge. */
static const edge_t *take_finished(tile_t *tile, ucs_status_t *status)
{
    transfer_t *transfer = tile->finished;
    tile->finished = transfer->next;
    *status = transfer->status;
    ((edge_state_t *)transfer)->under_way = false;
    const plan_t *plan = tile->job->plan;
    const edge_t *edge = &plan->edges[(edge_state_t *)transfer - tile->edges];
    --*(plan->ops[edge->op].kind == OP_OFFER ? &tile->sends : &tile->fetches);
    return edge;
}

/* UCX would try the same IPC again. This happens to a few tiles at most, so it may block. */
static bool bounce_late(tile_t *tile, edge_state_t *edge, size_t bytes)
{
    const job_t *job = tile->job;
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

static bool finish_transfer(tile_t *tile)
{
    ucs_status_t status;
    const edge_t *edge = take_finished(tile, &status);
    const op_t *op = &tile->job->plan->ops[edge->op];
    if (!ucx_check(status, op->kind == OP_OFFER ? "ucp_am_send_nbx" : "ucp_am_recv_data_nbx")) {
        /* If the peer has given up and freed its buffer, its notice tells the true cause. */
        const job_t *job = tile->job;
        bool busy = false;
        return offers_progress(&busy) && channel_check(job->channel, job->call, job->round) &&
               FAIL("%s, with rank %d", fault_cause(), edge->peer);
    }
    edge_state_t *state = &tile->edges[edge - tile->job->plan->edges];
    if (!halves_close(&state->transfer) || !lease_return(&state->late)) {
        return false;
    }
    if (op->kind == OP_OFFER && state->transfer.asked_again) {
        const bool bounces = state->mapped && endpoint_of(tile, state)->unmappable;
        state->mapped = false;
        return (!bounces || bounce_late(tile, state, tile->ops[edge->op].bytes)) &&
               send_offer(tile, op, &tile->ops[edge->op]);
    }
    if (op->kind == OP_OFFER) {
        note_path(tile, state);
        return complete(tile, op);
    }
    tile->ops[edge->op].missing--;
    start_if_ready(tile, &tile->ops[edge->op]);
    return release_messages(tile, (slice_t){(int)(state - tile->edges), 1});
}

bool tile_progress(tile_t *tile, bool *busy)
{
    bool ok = true;
    bool batch_finished = false;
    if (tile->running.first != NULL) {
        ok = stream_poll(tile->stream, &batch_finished);
    }
    while (ok && batch_finished && tile->running.first != NULL) {
        ok = complete(tile, op_of(tile, dequeue(&tile->running)));
        *busy = true;
    }
    while (ok && (tile->finished != NULL || tile->ready.first != NULL)) {
        ok = tile->ready.first != NULL ? start(tile, dequeue(&tile->ready)) : finish_transfer(tile);
        *busy = true;
    }
    /* What became ready while a batch ran goes out together, as the next one. */
    if (ok && tile->running.first == NULL && tile->queued.first != NULL) {
        tile->running = tile->queued;
        tile->queued = (op_queue_t){0};
        ok = stream_submit(tile->stream);
    }
    return ok;
}

tile_t *tile_create(const job_t *job)
{
    const plan_t *plan = job->plan;
    const size_t ops = (size_t)plan->op_count * sizeof(op_state_t);
    const size_t edges = (size_t)plan->edge_count * sizeof(edge_state_t);
    const size_t offsets = ((size_t)plan->blocks + 1) * sizeof(size_t);
    tile_t *tile = allocate(1, sizeof *tile + ops + edges + offsets);
    if (tile == NULL) {
        return NULL;
    }
    tile->job = job;
    tile->ops = (op_state_t *)(tile + 1);
    tile->edges = (edge_state_t *)(tile->ops + plan->op_count);
    tile->block_offsets = (size_t *)(tile->edges + plan->edge_count);
    tile->stream = job->gpu != NULL ? stream_acquire(job->gpu) : NULL;
    if (job->gpu != NULL && tile->stream == NULL) {
        free(tile);
        return NULL;
    }
    return tile;
}

void tile_destroy(tile_t *tile)
{
    if (tile != NULL && tile->stream != NULL) {
        stream_release(tile->stream);
    }
    free(tile);
}

bool tile_open(tile_t *tile, size_t index, bool urgent, bool *opened)
{
    tile->index = index;
    if (!tile_place(tile, urgent, opened)) {
        return false;
    }
    tile->unfinished = *opened ? tile->job->plan->op_count : 0;
    for (int i = 0; i < tile->unfinished; i++) {
        tile->last_receives += is_batched(tile, &tile->job->plan->ops[i]);
    }
    for (int i = 0; i < tile->unfinished; i++) {
        start_if_ready(tile, &tile->ops[i]);
    }
    return true;
}

bool tile_close(tile_t *tile)
{
    bool ok =
        tile->unfinished == 0 || release_messages(tile, (slice_t){0, tile->job->plan->edge_count});
    for (memory_kind_t kind = 0; kind < MEMORY_KINDS; kind++) {
        ok &= lease_return(&tile->leases[kind]);
    }
    return ok;
}

void tile_settle(tile_t *tile)
{
    for (ucs_status_t ignored; tile->finished != NULL;) {
        transfer_t *transfer = tile->finished;
        take_finished(tile, &ignored);
        (void)halves_close(transfer); /* the first fault stands */
    }
    for (int i = 0; i < tile->job->plan->edge_count; i++) {
        tile->edges[i].transfer.data = NULL;
    }
}
