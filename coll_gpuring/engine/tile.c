#include "engine/tile.h"

#include <stdlib.h>

#include "engine/edges.h"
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
    if (state->waiting != 0 || state->missing > 0) {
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

static void count_fetched(tile_t *tile, op_state_t *state)
{
    state->missing--;
    start_if_ready(tile, state);
}

static bool fetch(tile_t *tile, edge_state_t *edge)
{
    bool fetched;
    if (!edge_fetch(tile, edge, &fetched)) {
        return false;
    }
    if (fetched) {
        count_fetched(tile, &tile->ops[edge_op(tile, edge)]);
    }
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
    return (edge->in_place && tile->ops[plan->edges[index].op].waiting > 0) || fetch(tile, edge);
}

static bool complete(tile_t *tile, const op_t *op)
{
    const plan_t *plan = tile->job->plan;
    tile->unfinished--;
    bool ok = edges_release(tile, op->edges);
    for (int i = 0; ok && i < op->successors.count; i++) {
        const int successor = plan->successors[op->successors.first + i];
        op_state_t *state = &tile->ops[successor];
        edge_state_t *edge = &tile->edges[plan->ops[successor].edges.first];
        if (--state->waiting == 0 && edge->in_place && edge->message != NULL) {
            ok = fetch(tile, edge);
        } else {
            start_if_ready(tile, state);
        }
    }
    return ok;
}

static bool is_foreign(const job_t *job, buffer_t buffer)
{
    return buffer < BUFFER_SCRATCH && job->buffers[buffer].foreign;
}

static bool combine_run(tile_t *tile, op_state_t *state, const run_t *run, size_t done)
{
    const op_t *op = op_of(tile, state);
    const job_t *job = tile->job;
    const void *from[PLAN_MAX_SOURCES];
    from[0] = NULL;
    for (int i = 0; i < op->edges.count; i++) {
        const int edge = op->edges.first + i;
        from[i] = job->plan->edges[edge].peer == PEER_SELF
                      ? tile->base[run->from] + run->from_offset
                      : tile->edges[edge].address + done;
    }

    void *to[1 + MEMORY_KINDS];
    fold_t fold = {.bytes = run->bytes, .to = to, .from = from, .sources = op->edges.count};
    for (int i = -1; i < MEMORY_KINDS; i++) {
        char *destination = i < 0                      ? tile->base[run->to] + run->to_offset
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
    return is_foreign(job, run->from) || is_foreign(job, run->to)
               ? stream_copy_far(tile->stream, to[0], from[0], run->bytes)
               : fold_on(tile->stream, job->reduction, &fold);
}

/* On the host, a copy keeps the core busy. Offers of its source need not wait for that. */
static bool offer_ahead(tile_t *tile, const op_state_t *copy)
{
    const plan_t *plan = tile->job->plan;
    const slice_t successors = op_of(tile, copy)->successors;
    bool ok = true;
    for (int i = 0; ok && i < successors.count; i++) {
        const int index = plan->successors[successors.first + i];
        const op_t *op = &plan->ops[index];
        if (op->kind == OP_OFFER && &tile->ops[op->carrier] == copy &&
            tile->ops[index].waiting == 1 &&
            tile->edges[op->edges.first].address == copy->original) {
            tile->ops[index].waiting = 0; /* so the copy's end does not start it again */
            ok = edge_offer(tile, &tile->edges[op->edges.first]);
        }
    }
    return ok;
}

static bool start(tile_t *tile, op_state_t *state)
{
    const op_t *op = op_of(tile, state);
    if (state->bytes == 0) {
        return complete(tile, op);
    }
    if (op->kind == OP_OFFER) {
        return edge_offer(tile, &tile->edges[op->edges.first]);
    }
    if (tile->stream == NULL && state->original != NULL && !offer_ahead(tile, state)) {
        return false;
    }
    const bool is_one_run = state->first_run.bytes == state->bytes;
    if (!(is_one_run ? combine_run(tile, state, &state->first_run, 0)
                     : for_each_run(tile, state, combine_run))) {
        return false;
    }
    if (state->on_stream) {
        enqueue(&tile->queued, state);
        return true;
    }
    return complete(tile, op);
}

static bool finish_transfer(tile_t *tile)
{
    edge_state_t *edge;
    const bool ok = edge_finish(tile, &edge);
    if (!ok || edge == NULL) {
        return ok;
    }
    op_state_t *state = &tile->ops[edge_op(tile, edge)];
    if (op_of(tile, state)->kind == OP_OFFER) {
        return complete(tile, op_of(tile, state));
    }
    count_fetched(tile, state);
    return true;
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
        tile->unfinished == 0 || edges_release(tile, (slice_t){0, tile->job->plan->edge_count});
    for (memory_kind_t kind = 0; kind < MEMORY_KINDS; kind++) {
        ok &= lease_return(&tile->leases[kind]);
    }
    return ok;
}
