#include "routes/host_blocks.h"

#include "call/recycling.h"
#include "cuda/ordinary.h"
#include "routes/operation.h"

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

/* In a neighbourhood, a rank may have several blocks for itself, and sends them. */
static bool is_copied(const call_t *call, const call_block_t *block)
{
    return !function_is_neighbourly(call->function->id) &&
           block->rank == ompi_comm_rank(call->comm);
}

bool host_blocks_serve(const call_t *call)
{
    const module_t *module = call->module;
    const function_id_t id = call->function->id;
    /* It would post at once, so no earlier call may be waiting for its turn. */
    if (module->host_block_bytes == 0 || module->is_broken ||
        module->short_turns_taken != module->short_turns_given) {
        return false;
    }
    if (function_is_all_to_all(id) && call_is_passed_in_place(call, id)) {
        return false;
    }
    size_t own_bytes[2] = {0, 0};
    for (way_t way = INCOMING; way <= OUTGOING; way++) {
        const int count = call_block_count(call, id, way);
        for (int i = 0; i < count; i++) {
            const call_block_t block = call_block(call, id, way, i);
            if (block.bytes > module->host_block_bytes ||
                (block.bytes > 0 && !is_on_host(module, block.part))) {
                return false;
            }
            own_bytes[way] += is_copied(call, &block) ? block.bytes : 0;
        }
    }
    return own_bytes[OUTGOING] <= own_bytes[INCOMING] &&
           (own_bytes[OUTGOING] > 0) == (own_bytes[INCOMING] > 0);
}

static int list_blocks(host_exchange_t *self, const call_t *call, way_t way, call_block_t *room)
{
    const function_id_t id = call->function->id;
    const int count = call_block_count(call, id, way);
    int listed = 0;
    for (int i = 0; i < count; i++) {
        const call_block_t block = call_block(call, id, way, i);
        if (block.bytes > 0) {
            *(is_copied(call, &block) ? &self->own[way] : &room[listed++]) = block;
        }
    }
    return listed;
}

static void retain_type(ompi_datatype_t *type)
{
    OMPI_DATATYPE_RETAIN(type);
}

static void release_type(ompi_datatype_t *type)
{
    OMPI_DATATYPE_RELEASE(type);
}

static void for_each_type(const host_exchange_t *blocks, void (*visit)(ompi_datatype_t *type))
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
    const function_id_t id = call->function->id;
    const int most = call_block_count(call, id, OUTGOING) + call_block_count(call, id, INCOMING);
    self->list_bytes = (size_t)most * sizeof(call_block_t);
    block_list_t *list = &self->list;
    list->items = recycling_take(self->list_bytes);
    if (list->items == NULL) {
        return false;
    }
    list->sent = list_blocks(self, call, OUTGOING, list->items);
    list->received = list_blocks(self, call, INCOMING, &list->items[list->sent]);
    if (call->form != FORM_BLOCKING) {
        for_each_type(self, retain_type);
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
        !block_exchange_start(&self->exchange, &self->postage, &self->list)) {
        return false;
    }
    return self->own[OUTGOING].bytes == 0 || copy_block(&self->own[OUTGOING], &self->own[INCOMING]);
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
    const host_exchange_t *self = &operation->host_exchange;
    if (operation->call->form != FORM_BLOCKING) {
        for_each_type(self, release_type);
    }
    recycling_give_back(self->list.items, self->list_bytes);
    return true;
}

const route_t route_host_blocks = {"blocks",  prepare, progress,      mark_awaited,
                                   wind_down, release, .start = start};
