#include "engine/messages.h"

#include "support/error.h"
#include "transport/halves.h"

static region_t region_of(const pipeline_t *pipeline, int edge, size_t tile, portion_t portion)
{
    const layout_t *layout = pipeline->layout;
    const memory_kind_t kind =
        layout->edges[edge].area == AREA_PINNED ? MEMORY_PINNED : MEMORY_NEAR;
    const uintptr_t address = layout_edge_address(layout, edge, tile) + portion.offset;
    const bool in_pool =
        address - layout->memory[kind] < pipeline->reservation->lease->memory[kind].bytes;
    const bool is_for_nic = in_pool && !layout_partner(layout, edge)->in_node;
    const bool on_gpu = in_pool
                            ? allocation_is_on_device(&pipeline->reservation->lease->memory[kind])
                            : layout->task->gpu != NULL;
    return (region_t){(char *)address, portion.bytes, on_gpu, in_pool,
                      is_for_nic ? pipeline->reservation->registrations[kind] : NULL};
}

static int *sends_of(pipeline_t *pipeline, const transfer_t *transfer)
{
    const task_t *task = task_of(pipeline);
    const int step = task->plan->ops[task->plan->edges[transfer->edge].op].step;
    return &pipeline->sends[cycle_of(&task->pipelining, transfer->header.offer.tile, step) % 2];
}

static bool send_message(pipeline_t *pipeline, int edge, offer_header_t header, region_t region,
                         bool in_halves)
{
    const peer_t *peer = peer_of(task_of(pipeline), layout_partner(pipeline->layout, edge));
    transfer_t *transfer = transfer_create(&pipeline->transfers, peer->endpoint);
    if (transfer == NULL) {
        return false;
    }
    transfer->is_send = true;
    transfer->edge = edge;
    transfer->header = header;
    transfer->region = region;
    ++*sends_of(pipeline, transfer);
    if (in_halves) {
        return halves_offer(transfer);
    }
    offer_send(peer, transfer);
    return true;
}

bool messages_go_in_halves(const pipeline_t *pipeline, const work_t *work)
{
    const task_t *task = task_of(pipeline);
    return task->gpu == NULL && task->plan->incoming_count == 0 && task->plan->peer_count == 1 &&
           halves_pay(peer_of(task, &pipeline->layout->partners[0]), work->bytes,
                      task->reduction != REDUCTION_NONE);
}

static envelope_t envelope_for(const task_t *task, const partner_t *partner)
{
    return (envelope_t){task->team->worker->process,
                        peer_of(task, partner)->team,
                        task_sequence_with(task, partner->rank),
                        task->position,
                        task->round,
                        task->team->rank,
                        task->signature};
}

static bool send_along(pipeline_t *pipeline, int edge, const work_t *work, portion_t portion)
{
    const task_t *task = task_of(pipeline);
    const partner_t *partner = layout_partner(pipeline->layout, edge);
    const bool in_halves = messages_go_in_halves(pipeline, work);
    const size_t most =
        in_halves ? work->bytes : layout_message_bytes(pipeline->layout, partner, work->bytes);
    offer_header_t header = {envelope_for(task, partner),
                             {work->tile, work->bytes, portion.offset,
                              task->plan->edges[edge].sequence, task->gpu == NULL}};
    const size_t end = portion.offset + portion.bytes;
    for (offer_t *offer = &header.offer; offer->offset < end; offer->offset += most) {
        const portion_t message = {offer->offset, MIN(most, end - offer->offset)};
        if (!send_message(pipeline, edge, header, region_of(pipeline, edge, work->tile, message),
                          in_halves)) {
            return false;
        }
    }
    return true;
}

bool messages_send(pipeline_t *pipeline, const work_t *work, portion_t portion)
{
    const plan_t *plan = task_of(pipeline)->plan;
    FOR_EACH_OFFER (offer, plan, work->op) {
        const int edge = plan->ops[offer].edges.first;
        if (!layout_is_mapped(pipeline->layout, edge) &&
            !send_along(pipeline, edge, work, portion)) {
            return false;
        }
    }
    return true;
}

int messages_find_edge(const pipeline_t *pipeline, const message_t *message)
{
    const task_t *task = task_of(pipeline);
    const offer_t *offer = &message->offer;
    const int edge = plan_find_incoming(task->plan, message->envelope.rank, offer->sequence);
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

static bool land(pipeline_t *pipeline, const cycle_runner_t *runner, int edge, portion_t portion,
                 message_t *eager)
{
    pipeline->missing[edge] -= portion.bytes;
    pipeline->missing_bytes -= portion.bytes;
    return runner->land(pipeline, edge, portion, eager);
}

/* Takes over the message. */
static bool fetch(pipeline_t *pipeline, const cycle_runner_t *runner, int edge, message_t *message)
{
    const portion_t portion = {message->offer.offset, message->bytes};
    if (portion.bytes > pipeline->missing[edge]) {
        fail_for_misfit(message->envelope.rank);
        message_release(message);
        return false;
    }
    if (message->kind == MESSAGE_EAGER) {
        return land(pipeline, runner, edge, portion, message);
    }
    if (message->kind == MESSAGE_HALVES && task_of(pipeline)->gpu != NULL) {
        return halves_answer(message, true);
    }
    const peer_t *peer = peer_of(task_of(pipeline), layout_partner(pipeline->layout, edge));
    transfer_t *transfer = transfer_create(&pipeline->transfers, peer->endpoint);
    if (transfer == NULL) {
        message_release(message);
        return false;
    }
    transfer->edge = edge;
    transfer->header.offer = message->offer;
    transfer->region = region_of(pipeline, edge, message->offer.tile, portion);
    if (message->kind == MESSAGE_HALVES) {
        return halves_fetch(message, transfer);
    }
    message_fetch(message, transfer);
    return true;
}

static bool is_due(const pipeline_t *pipeline, int edge, const message_t *message)
{
    const task_t *task = task_of(pipeline);
    const work_t *work = work_of_edge(pipeline, edge);
    return work != NULL && work->tile == message->offer.tile &&
           (task->gpu != NULL || task->plan->ops[work->op].wave <= pipeline->wave);
}

bool messages_fetch(pipeline_t *pipeline, const cycle_runner_t *runner, bool *busy)
{
    const plan_t *plan = task_of(pipeline)->plan;
    pipeline->has_news = false;
    FOR_EACH_MESSAGE (message, &pipeline->offers) {
        const int edge = plan_find_incoming(plan, message->envelope.rank, message->offer.sequence);
        if (!is_due(pipeline, edge, message)) {
            continue;
        }
        *busy = true;
        TAILQ_REMOVE(&pipeline->offers, message, link);
        /* A fetch may finish at once, and its data is then best folded while it is in the cache. */
        if (!fetch(pipeline, runner, edge, message) || !messages_collect(pipeline, runner, busy)) {
            return false;
        }
    }
    return true;
}

static bool finish(pipeline_t *pipeline, const cycle_runner_t *runner, transfer_t *transfer)
{
    const char *function = transfer->is_send ? "ucp_am_send_nbx" : "ucp_am_recv_data_nbx";
    if (!ucx_check(transfer->status, function)) {
        const int rank = layout_partner(pipeline->layout, transfer->edge)->rank;
        return FAIL("%s, with rank %d", error_cause(), rank);
    }
    if (!transfer->is_send) {
        const portion_t portion = {transfer->header.offer.offset, transfer->region.bytes};
        return land(pipeline, runner, transfer->edge, portion, NULL);
    }
    --*sends_of(pipeline, transfer);
    return !transfer->asked_again ||
           send_message(pipeline, transfer->edge, transfer->header, transfer->region, false);
}

bool messages_collect(pipeline_t *pipeline, const cycle_runner_t *runner, bool *busy)
{
    bool ok = true;
    for (transfer_t *transfer;
         ok && (transfer = transfers_take_finished(&pipeline->transfers)) != NULL;) {
        *busy = true;
        ok = finish(pipeline, runner, transfer);
        ok &= transfer_destroy(transfer);
    }
    return ok;
}
