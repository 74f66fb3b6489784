#include "routes/host_blocks.h"

#include "cuda/ordinary.h"
#include "routes/operation.h"
#include "support/recycling.h"

/* After a call on a GPU the next is likely to be too, and would only ask the driver twice. */
static bool is_on_host(const module_t *module, part_t part)
{
    if (part.address == MPI_BOTTOM) {
        return false;
    }
    if (memory_is_ordinary(part_first_byte(part))) {
        return true;
    }
    location_t location;
    return !module->last_call_was_on_gpu && gpu_locate(part_first_byte(part), &location) &&
           location.gpu == NULL;
}

ALWAYS_INLINE bool list_way(host_blocks_t *blocks, const call_t *call, function_id_t id, way_t way)
{
    block_list_t *list = &blocks->list;
    const int count = call_block_count(call, id, way);
    for (int i = 0; i < count; i++) {
        const call_block_t block = call_block(call, id, way, i);
        if (block.bytes == 0) {
            continue;
        }
        if (block.bytes > call->module->host_block_bytes || !is_on_host(call->module, block.part)) {
            return false;
        }
        /* In a neighbourhood, a rank may have several blocks for itself, and sends them. */
        if (!function_is_neighbourly(id) && block.rank == ompi_comm_rank(call->comm)) {
            blocks->own[way] = block;
        } else {
            list->items[list->sent + list->received] = block;
            ++*(way == OUTGOING ? &list->sent : &list->received);
        }
    }
    return true;
}

bool host_blocks_list(host_blocks_t *blocks, const call_t *call)
{
    const module_t *module = call->module;
    const function_id_t id = call->function->id;
    blocks->list = (block_list_t){0};
    blocks->list_bytes = blocks->own[INCOMING].bytes = blocks->own[OUTGOING].bytes = 0;
    /* It would post at once, so no earlier call may be waiting for its turn. */
    if (module->host_block_bytes == 0 || module->is_broken ||
        module->short_turns_taken != module->short_turns_given) {
        return false;
    }
    if (function_is_all_to_all(id) && call_is_passed_in_place(call, id)) {
        return false;
    }
    const int most = call_block_count(call, id, OUTGOING) + call_block_count(call, id, INCOMING);
    blocks->list_bytes = (size_t)most * sizeof(call_block_t);
    blocks->list.items = recycling_take(blocks->list_bytes);
    if (blocks->list.items == NULL || !list_way(blocks, call, id, OUTGOING) ||
        !list_way(blocks, call, id, INCOMING)) {
        return false;
    }
    const size_t sent = blocks->own[OUTGOING].bytes;
    const size_t room = blocks->own[INCOMING].bytes;
    return sent == room || (sent > 0 && sent < room);
}

void host_blocks_release(host_blocks_t *blocks)
{
    recycling_give_back(blocks->list.items, blocks->list_bytes);
}

static void retain_type(ompi_datatype_t *type)
{
    OMPI_DATATYPE_RETAIN(type);
}

static void release_type(ompi_datatype_t *type)
{
    OMPI_DATATYPE_RELEASE(type);
}

static void for_each_type(const host_blocks_t *blocks, void (*visit)(ompi_datatype_t *type))
{
    for (int i = 0; i < blocks->list.sent + blocks->list.received; i++) {
        visit(blocks->list.items[i].part.type);
    }
    if (blocks->own[OUTGOING].bytes > 0) {
        visit(blocks->own[INCOMING].part.type);
        visit(blocks->own[OUTGOING].part.type);
    }
}

static bool prepare(operation_t *operation)
{
    const call_t *call = operation->call;
    host_exchange_t *self = &operation->host_exchange;
    self->postage = postage_for(call);
    self->blocks = *operation->routing.blocks;
    operation->routing.blocks->list.items = NULL;
    operation->routing.blocks = NULL;
    if (call->form != FORM_BLOCKING) {
        for_each_type(&self->blocks, retain_type);
    }
    return true;
}

static bool start(operation_t *operation)
{
    host_exchange_t *self = &operation->host_exchange;
    if (operation->call->form == FORM_PERSISTENT) {
        self->postage.stamp.round++;
    }
    if (!module_check_unbroken(operation->call->module) ||
        !block_exchange_start(&self->exchange, &self->postage, &self->blocks.list)) {
        return false;
    }
    const call_block_t *own = self->blocks.own;
    return own[OUTGOING].bytes == 0 || copy_block(&own[OUTGOING], &own[INCOMING]);
}

static bool progress(operation_t *operation, bool *busy, bool *done)
{
    block_exchange_t *exchange = &operation->host_exchange.exchange;
    if (!block_exchange_progress(exchange, busy, done) ||
        !module_check_unbroken(operation->call->module)) {
        return false;
    }
    if (*done) {
        block_exchange_end(exchange);
    }
    return true;
}

static void mark_awaited(const operation_t *operation, bool *awaited)
{
    oob_mark_ranks(&operation->host_exchange.exchange.messages, awaited);
}

static bool wind_down(operation_t *operation, bool is_late)
{
    (void)is_late;
    block_exchange_end(&operation->host_exchange.exchange);
    return true;
}

static bool release(operation_t *operation)
{
    host_exchange_t *self = &operation->host_exchange;
    if (operation->call->form != FORM_BLOCKING) {
        for_each_type(&self->blocks, release_type);
    }
    host_blocks_release(&self->blocks);
    return true;
}

const route_t route_host_blocks = {"blocks",  prepare, progress,      mark_awaited,
                                   wind_down, release, .start = start};
