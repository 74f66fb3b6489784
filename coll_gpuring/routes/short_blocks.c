#include "routes/short_blocks.h"

#include "comm/context.h"
#include "support/error.h"

static const call_t *call_of(const short_blocks_t *self)
{
    return &self->blocks.call;
}

/* Parcels pass through ranks that have no block of their own. */
static bool takes_part(const short_blocks_t *self)
{
    return self->in_parcels || !selection_is_empty(&self->blocks);
}

static bool takes_turns(const short_blocks_t *self)
{
    return call_of(self)->form != FORM_PERSISTENT;
}

static int list_staged(short_blocks_t *self, way_t way, call_block_t *room)
{
    const staging_buffer_t *buffer = way == OUTGOING ? &self->staging.send : &self->staging.receive;
    parts_t parts = parts_of(buffer->argument);
    int count = 0;
    for (part_t part; parts_next(&parts, &part);) {
        const size_t bytes = argument_part_bytes(buffer->argument, part.index);
        room[count++] = (call_block_t){self->blocks.peers[way][part.index],
                                       {buffer->address + part.offset, bytes, .type = MPI_BYTE},
                                       .bytes = bytes};
    }
    return count;
}

static bool list_blocks(short_blocks_t *self)
{
    block_list_t *list = &self->list;
    const int count = call_of(self)->send.parts + call_of(self)->receive.parts;
    list->items = allocate((size_t)count, sizeof *list->items);
    if (list->items == NULL) {
        return false;
    }
    list->sent = list_staged(self, OUTGOING, list->items);
    list->received = list_staged(self, INCOMING, &list->items[list->sent]);
    return true;
}

bool short_blocks_prepare(short_blocks_t *self, const routing_t *routing)
{
    const call_t *call = call_of(self);
    self->in_parcels = routing->rule != NULL && routing->rule->algorithm == &algorithm_hierarchical;
    self->postage = postage_for(call);
    if (takes_part(self) && takes_turns(self)) {
        self->turn = call->module->short_turns_given++;
    }
    if (!staging_reserve_for_messages(&self->staging, call)) {
        return false;
    }
    return self->in_parcels || !takes_part(self) || list_blocks(self);
}

bool short_blocks_release(short_blocks_t *self)
{
    const bool released = staging_release(&self->staging);
    selection_release(&self->blocks);
    parcels_release(&self->parcels);
    free(self->list.items);
    return released;
}

bool short_blocks_start(short_blocks_t *self)
{
    if (call_of(self)->form == FORM_PERSISTENT) {
        self->postage.stamp.round++;
    }
    self->stage = takes_part(self) ? SHORT_BLOCKS_LOADING : SHORT_BLOCKS_DONE;
    return staging_load(&self->staging);
}

static void end_turn(const short_blocks_t *self)
{
    if (takes_turns(self)) {
        call_of(self)->module->short_turns_taken++;
    }
}

/* Leaves it NULL while the wire-up goes on. */
static bool find_topology(const call_t *call, const claim_t *claim, const topology_t **topology)
{
    engine_lock();
    const bool ok =
        IN_CONTEXT(call_gpu(call), module_gather_topology(call->module, claim, call_gpu(call)));
    *topology = ok ? call->module->wireup->topology : NULL;
    engine_unlock();
    return ok;
}

static bool send_off(short_blocks_t *self, const claim_t *claim, bool *has_left)
{
    if (!self->in_parcels) {
        *has_left = block_exchange_start(&self->exchange, &self->postage, &self->list);
        end_turn(self);
        return *has_left;
    }
    const topology_t *topology;
    if (!find_topology(call_of(self), claim, &topology)) {
        return false;
    }
    *has_left = topology != NULL;
    return !*has_left || parcels_start(&self->parcels, &self->blocks, topology, &self->postage,
                                       self->staging.send.address, self->staging.receive.address);
}

static bool await_blocks(short_blocks_t *self, bool *busy, bool *have_come)
{
    if (!self->in_parcels) {
        const bool ok = block_exchange_progress(&self->exchange, busy, have_come);
        if (ok && *have_come) {
            block_exchange_end(&self->exchange);
        }
        return ok;
    }
    if (!parcels_progress(&self->parcels, busy, have_come)) {
        return false;
    }
    if (*have_come) {
        end_turn(self);
    }
    return true;
}

/* In as few pieces as leave alone the room that a block has not filled. */
static bool store(short_blocks_t *self)
{
    staging_buffer_t *receive = &self->staging.receive;
    size_t first = 0;
    size_t end = 0;
    for (int i = 0; i < self->list.received; i++) {
        const call_block_t *block = &self->list.items[self->list.sent + i];
        end += block->bytes;
        if (block->spare_bytes > 0) {
            receive->written = (stretch_t){first, end - block->spare_bytes - first};
            if (!staging_store(&self->staging)) {
                return false;
            }
            first = end;
        }
    }
    receive->written = (stretch_t){first, receive->argument->written.bytes - first};
    return staging_store(&self->staging);
}

/* Sets `finished` at the end of the present stage. */
static bool advance(short_blocks_t *self, const claim_t *claim, bool *busy, bool *finished)
{
    switch (self->stage) {
    case SHORT_BLOCKS_LOADING:
        if (takes_turns(self) && call_of(self)->module->short_turns_taken != self->turn) {
            return true;
        }
        return staging_poll(&self->staging, finished) &&
               (!*finished || send_off(self, claim, finished));
    case SHORT_BLOCKS_UNDER_WAY:
        return await_blocks(self, busy, finished) && (!*finished || store(self));
    default:
        return staging_poll(&self->staging, finished);
    }
}

bool short_blocks_progress(short_blocks_t *self, const claim_t *claim, bool *busy, bool *done)
{
    for (bool finished = true; finished && self->stage != SHORT_BLOCKS_DONE;) {
        finished = false;
        if (!advance(self, claim, busy, &finished)) {
            return false;
        }
        if (finished) {
            *busy = true;
            self->stage = self->stage == SHORT_BLOCKS_STORING ? SHORT_BLOCKS_DONE : self->stage + 1;
        }
    }
    *done = self->stage == SHORT_BLOCKS_DONE;
    return true;
}

void short_blocks_mark_awaited(const short_blocks_t *self, bool *awaited)
{
    oob_mark_ranks(&self->exchange.messages, awaited);
    parcels_mark_awaited(&self->parcels, awaited);
    if (self->in_parcels && self->stage == SHORT_BLOCKS_LOADING) {
        engine_lock();
        if (call_of(self)->module->wireup != NULL) {
            wireup_mark_awaited(call_of(self)->module->wireup, awaited);
        }
        engine_unlock();
    }
}

void short_blocks_abandon(short_blocks_t *self)
{
    staging_drain(&self->staging);
    parcels_abandon(&self->parcels);
    block_exchange_end(&self->exchange);
    self->stage = SHORT_BLOCKS_DONE;
}
