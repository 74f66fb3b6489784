#include "routes/host_blocks.h"

#include <assert.h>

#include "routes/operation.h"
#include "support/error.h"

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
    if (blocks->own[INCOMING].bytes > 0) {
        visit(blocks->own[INCOMING].part.type);
        visit(blocks->own[OUTGOING].part.type);
    }
}

static bool prepare(operation_t *operation)
{
    const call_t *call = operation->call;
    host_exchange_t *self = &operation->host_exchange;
    self->postage = postage_for(call);
    staging_reserve_nothing(&operation->staging, call);
    const size_t most = (size_t)host_blocks_most(call, call->function->id);
    call_block_t *room = malloc(MAX(most, 1) * sizeof *room);
    if (room == NULL) {
        return FAIL("out of host memory for a list of blocks");
    }
    const bool is_listed =
        host_blocks_pass(&self->blocks, call, call->function->id, room, PASS_LISTS);
    assert(is_listed); /* the request has been checked */
    (void)is_listed;
    for_each_type(&self->blocks, retain_type);
    return true;
}

static bool start(operation_t *operation)
{
    host_exchange_t *self = &operation->host_exchange;
    if (operation->call->form == FORM_PERSISTENT) {
        self->postage.stamp.round++;
    }
    return module_check_unbroken(operation->call->module) &&
           host_blocks_start(&self->blocks, &self->postage, &self->exchange);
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
    const host_blocks_t *blocks = &operation->host_exchange.blocks;
    for_each_type(blocks, release_type);
    free(blocks->list.items);
    return true;
}

const route_t route_host_blocks = {"blocks",  prepare, progress, mark_awaited,
                                   wind_down, release, start};
