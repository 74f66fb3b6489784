#include "engine/messages.h"

#include "engine/paths.h"
#include "engine/shared_path.h"
#include "support/error.h"

static region_t region_of(const pipeline_t *pipeline, int edge, size_t tile, byte_range_t fragment)
{
    const layout_t *layout = pipeline->layout;
    const memory_kind_t kind =
        layout->edges[edge].area == AREA_PINNED ? MEMORY_PINNED : MEMORY_LOCAL;
    const uintptr_t address = layout_edge_address(layout, edge, tile) + fragment.first;
    const bool in_pool =
        address - layout->memory[kind] < pipeline->reservation->lease->memory[kind].bytes;
    const bool is_for_nic = in_pool && !layout_peer(layout, edge)->in_node;
    const bool on_gpu = in_pool
                            ? allocation_is_on_device(&pipeline->reservation->lease->memory[kind])
                            : layout->task->gpu != NULL;
    return (region_t){(char *)address, fragment.bytes, on_gpu, in_pool,
                      is_for_nic ? pipeline->reservation->registrations[kind] : NULL};
}

static int *sends_of(pipeline_t *pipeline, const transfer_t *transfer)
{
    const task_t *task = task_of(pipeline);
    const int step = task->plan->ops[task->plan->edges[transfer->edge].op].step;
    return &pipeline->sends[cycle_of(&task->pipelining, transfer->header.offer.tile, step) % 2];
}

static bool send_message(pipeline_t *pipeline, int edge, const offer_header_t *header,
                         region_t region)
{
    const task_t *task = task_of(pipeline);
    task_peer_t *peer = layout_peer(pipeline->layout, edge);
    const peer_t *member = team_member(task, peer);
    transfer_t *transfer = transfer_create(&pipeline->transfers, member->endpoint);
    if (transfer == NULL) {
        return false;
    }
    transfer->is_send = true;
    transfer->edge = edge;
    transfer->rank = member->rank;
    transfer->header = *header;
    transfer->region = region;
    ++*sends_of(pipeline, transfer);
    peer->paths_taken |= path_through(peer->carrier, peer->outbound);
    if (peer->carrier == CARRIER_SHARED) {
        shared_path_queue(pipeline, task->plan->edges[edge].peer_index, transfer);
    } else if (peer->carrier == CARRIER_RELAY) {
        offer_through_relay(task->team, transfer);
    } else {
        offer_through_ucx(member, transfer);
    }
    return true;
}

static envelope_t envelope_for(const task_t *task, const task_peer_t *peer)
{
    return (envelope_t){task->team->worker->process,
                        team_member(task, peer)->team,
                        task_sequence_with(task, peer->rank),
                        task->place_in_line,
                        task->iteration,
                        task->team->rank,
                        task->signature};
}

static bool send_along(pipeline_t *pipeline, int edge, const work_t *work, byte_range_t fragment)
{
    const task_t *task = task_of(pipeline);
    const task_peer_t *peer = layout_peer(pipeline->layout, edge);
    /* The shared path cuts a send into cells by itself. */
    const size_t most =
        peer->carrier == CARRIER_SHARED ? fragment.bytes : MIN(peer->message_bytes, fragment.bytes);
    offer_header_t header = {
        envelope_for(task, peer),
        {work->tile, work->bytes, fragment.first, task->plan->edges[edge].serial}};
    const size_t end = fragment.first + fragment.bytes;
    for (offer_t *offer = &header.offer; offer->offset < end; offer->offset += most) {
        const byte_range_t message = {offer->offset, MIN(most, end - offer->offset)};
        if (!send_message(pipeline, edge, &header,
                          region_of(pipeline, edge, work->tile, message))) {
            return false;
        }
    }
    return true;
}

bool messages_send(pipeline_t *pipeline, const work_t *work, byte_range_t fragment)
{
    const plan_t *plan = task_of(pipeline)->plan;
    FOR_EACH_OFFER (offer, plan, work->op) {
        const int edge = plan->ops[offer].edges.first;
        if (!layout_is_mapped(pipeline->layout, edge) &&
            !send_along(pipeline, edge, work, fragment)) {
            return false;
        }
    }
    return true;
}

int messages_find_edge(const pipeline_t *pipeline, const message_t *message)
{
    const task_t *task = task_of(pipeline);
    const offer_t *offer = &message->offer;
    const int edge = plan_find_incoming(task->plan, message->envelope.rank, (int)offer->serial);
    const op_t *op = edge >= 0 ? &task->plan->ops[task->plan->edges[edge].op] : NULL;
    if (op == NULL || offer->tile >= task->tiling.tiles ||
        cycle_of(&task->pipelining, offer->tile, op->step) < pipeline->cycle ||
        offer->span_bytes != tiling_op_bytes(&task->tiling, task->plan, offer->tile, op) ||
        offer->offset + message->bytes > offer->span_bytes) {
        fail_for_misfit(message->envelope.rank);
        return -1;
    }
    return edge;
}

static bool land(pipeline_t *pipeline, const cycle_runner_t *runner, int edge,
                 byte_range_t fragment, message_t *eager)
{
    pipeline->missing[edge] -= fragment.bytes;
    pipeline->missing_bytes -= fragment.bytes;
    return runner->land(pipeline, edge, fragment, eager);
}

/* A rank that only reads from a peer chooses where the data lands before it knows the carrier. */
static bool may_fetch_to_gpu(const pipeline_t *pipeline, const peer_t *member,
                             const message_t *message)
{
    return message->carrier == CARRIER_UCX && paths_may_give_gpu_memory(task_of(pipeline), member);
}

/* Takes over the message. */
static bool fetch(pipeline_t *pipeline, const cycle_runner_t *runner, message_t *message)
{
    const int edge = message->edge;
    const byte_range_t fragment = {message->offer.offset, message->bytes};
    if (fragment.bytes > pipeline->missing[edge]) {
        fail_for_misfit(message->envelope.rank);
        message_release(message);
        return false;
    }
    task_peer_t *peer = layout_peer(pipeline->layout, edge);
    const peer_t *member = team_member(task_of(pipeline), peer);
    peer->paths_taken |= path_through(message->carrier, peer->inbound);
    if (message->place != DATA_AT_SENDER) {
        return land(pipeline, runner, edge, fragment, message);
    }
    transfer_t *transfer = transfer_create(&pipeline->transfers, member->endpoint);
    if (transfer == NULL) {
        message_release(message);
        return false;
    }
    transfer->edge = edge;
    transfer->rank = peer->rank;
    transfer->header.offer = message->offer;
    transfer->region = region_of(pipeline, edge, message->offer.tile, fragment);
    if (transfer->region.on_gpu && !may_fetch_to_gpu(pipeline, member, message) &&
        !transfer_take_buffer(transfer)) {
        transfer_finish(transfer, UCS_OK);
        message_release(message);
        return false;
    }
    message_fetch(message, transfer);
    return true;
}

static bool is_due(const pipeline_t *pipeline, const message_t *message)
{
    const task_t *task = task_of(pipeline);
    const work_t *work = work_of_edge(pipeline, message->edge);
    return work != NULL && work->tile == message->offer.tile &&
           (task->gpu != NULL || task->plan->ops[work->op].wave <= pipeline->wave);
}

bool messages_fetch(pipeline_t *pipeline, const cycle_runner_t *runner, bool *busy)
{
    pipeline->has_news = false;
    FOR_EACH_MESSAGE (message, &pipeline->offers) {
        if (!is_due(pipeline, message)) {
            continue;
        }
        *busy = true;
        TAILQ_REMOVE(&pipeline->offers, message, link);
        /* A fetch may finish at once, and its data is then best folded while it is in the cache. */
        if (!fetch(pipeline, runner, message) || !messages_collect(pipeline, runner, busy)) {
            return false;
        }
    }
    return true;
}

static bool finish(pipeline_t *pipeline, const cycle_runner_t *runner, transfer_t *transfer)
{
    const char *function = transfer->is_send ? "ucp_am_send_nbx" : "ucp_am_recv_data_nbx";
    if (!ucx_check(transfer->status, function)) {
        return FAIL("%s, with rank %d", error_cause(), transfer->rank);
    }
    if (!transfer->is_send) {
        const byte_range_t fragment = {transfer->header.offer.offset, transfer->region.bytes};
        message_t *buffered = NULL;
        if (transfer->buffer != NULL && (buffered = transfer_give_buffer(transfer)) == NULL) {
            return false;
        }
        return land(pipeline, runner, transfer->edge, fragment, buffered);
    }
    --*sends_of(pipeline, transfer);
    return true;
}

bool messages_collect(pipeline_t *pipeline, const cycle_runner_t *runner, bool *busy)
{
    bool ok = true;
    for (transfer_t *transfer;
         ok && (transfer = transfers_take_finished(&pipeline->transfers)) != NULL;) {
        *busy = true;
        ok = finish(pipeline, runner, transfer);
        transfer_destroy(transfer);
    }
    return ok;
}
