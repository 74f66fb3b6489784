#include "routes/host_blocks.h"

#include <assert.h>

#include "routes/operation.h"
#include "routes/short_blocks.h"
#include "support/error.h"

static bool prepare(operation_t *operation)
{
    const call_t *call = operation->call;
    host_exchange_t *exchange = &operation->host_exchange;
    exchange->tag = short_blocks_take_tag(call);
    staging_reserve_nothing(&operation->staging, call);
    const size_t most = (size_t)host_blocks_most_messages(call, call->function->id);
    /* For the list, and for its copy. */
    oob_message_t *room = malloc(MAX(2 * most, 1) * sizeof *room);
    if (room == NULL) {
        return FAIL("out of host memory for a list of blocks");
    }
    exchange->under_way.messages.items = room + most;
    const bool is_listed =
        host_blocks_pass(&exchange->listed, call, call->function->id, room, PASS_LISTS);
    assert(is_listed); /* the request has been checked */
    (void)is_listed;
    return true;
}

static bool start(operation_t *operation)
{
    host_exchange_t *exchange = &operation->host_exchange;
    if (!module_check_unbroken(operation->call->module)) {
        return false;
    }
    const oob_messages_t *listed = &exchange->listed.messages;
    oob_message_t *room = exchange->under_way.messages.items;
    memcpy(room, listed->items, (size_t)listed->count * sizeof *room);
    exchange->under_way = exchange->listed;
    exchange->under_way.messages.items = room;
    return host_blocks_post(&exchange->under_way, operation->call->comm, exchange->tag);
}

static bool progress(operation_t *operation, bool *busy, bool *done)
{
    oob_messages_t *messages = &operation->host_exchange.under_way.messages;
    const int under_way = messages->count;
    const bool ok =
        oob_collect(messages, NULL, NULL) && module_check_unbroken(operation->call->module);
    *busy |= messages->count < under_way;
    *done = messages->count == 0;
    return ok;
}

static void mark_awaited(const operation_t *operation, bool *awaited)
{
    oob_mark_ranks(&operation->host_exchange.under_way.messages, awaited);
}

/* A receive that has been matched cannot be cancelled, and writes to the program's buffer. */
static bool wind_down(operation_t *operation, bool is_late)
{
    (void)is_late;
    oob_messages_t *messages = &operation->host_exchange.under_way.messages;
    if (!oob_cancel_receives(messages)) {
        return false;
    }
    (void)oob_give_up(messages); /* a send only reads */
    return true;
}

static bool release(operation_t *operation)
{
    free(operation->host_exchange.listed.messages.items);
    return true;
}

const route_t route_host_blocks = {"blocks",  prepare, progress, mark_awaited,
                                   wind_down, release, start};
