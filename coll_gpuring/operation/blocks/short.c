#include "operation/blocks/short.h"

#include <assert.h>

#include "operation/operation.h"
#include "state/lock.h"
#include "support/float_mode.h"
#include "wireup/wireup.h"

/* Parcels pass through ranks that have no block of their own. */
static bool takes_part(const short_blocks_t *self)
{
    return self->in_parcels || self->list.count[INCOMING] + self->list.count[OUTGOING] > 0;
}

static void point_to_copies(block_list_t *list, way_t way, const staging_buffer_t *buffer)
{
    char *copy = buffer->address;
    for (int i = 0; i < list->count[way]; i++) {
        call_block_t *block = &list->of[way][i];
        block->part = (part_t){copy, block->bytes, .type = MPI_BYTE};
        copy += block->bytes;
    }
}

static bool stage(short_blocks_t *self, const call_t *call)
{
    staged_blocks_t *staged = self->staged = allocate(1, sizeof *staged);
    if (staged == NULL) {
        return false;
    }
    staged->blocks = selection_create(call, &self->list, 0, false);
    if (staged->blocks == NULL || !staging_reserve(&staged->staging, &staged->blocks->call,
                                                   STAGING_FOR_MESSAGES, REDUCTION_NONE)) {
        return false;
    }
    point_to_copies(&self->list, OUTGOING, &staged->staging.send);
    point_to_copies(&self->list, INCOMING, &staged->staging.receive);
    return true;
}

bool short_blocks_prepare(short_blocks_t *self, const call_t *call, const routing_t *routing)
{
    module_t *module = call->module;
    module->has_exchanged_blocks = true;
    self->in_parcels = routing->rule != NULL && routing->rule->algorithm == &algorithm_hierarchical;
    self->postage =
        (postage_t){module, TAG_SHORT_BLOCKS, {call->ordinal, (uint32_t)module->identity, 0}};
    if (call->form == FORM_PERSISTENT) {
        self->postage.tag = take_persistent_tag(module);
    } else if (takes_part(self)) {
        self->takes_turn = true;
        self->turn = module->block_turns_given++;
    }
    if (self->in_parcels || (takes_part(self) && call_gpu(call) != NULL)) {
        return stage(self, call);
    }
    return true;
}

bool short_blocks_release(short_blocks_t *self)
{
    blocks_release(&self->list);
    if (self->staged == NULL) {
        return true;
    }
    const bool released = staging_release(&self->staged->staging);
    selection_destroy(self->staged->blocks);
    parcels_release(&self->staged->parcels);
    free(self->staged);
    return released;
}

bool short_blocks_start(short_blocks_t *self)
{
    self->postage.stamp.iteration += self->postage.tag != TAG_SHORT_BLOCKS;
    self->state = takes_part(self) ? SHORT_BLOCKS_LOADING : SHORT_BLOCKS_DONE;
    if (self->staged == NULL) {
        return true;
    }
    return staging_load(&self->staged->staging);
}

static void end_turn(const short_blocks_t *self)
{
    if (self->takes_turn) {
        self->postage.module->block_turns_taken = self->turn + 1;
    }
}

/* Parcels need the topology, and wait for the wire-up if it has yet to be found. */
static bool send_parcels(operation_t *operation)
{
    short_blocks_t *self = &operation->short_blocks;
    assert(self->staged != NULL);
    module_t *module = operation->call.module;
    gpu_t *gpu = call_gpu(&self->staged->blocks->call);
    const full_signature_t signature = operation_signature(operation);
    const float_mode_t programs = float_mode_enter_default();
    engine_lock();
    const topology_t *topology = NULL;
    const bool ok = IN_CONTEXT(gpu, wireup_gather(module, &signature, gpu, &topology));
    engine_unlock();
    float_mode_restore(programs);
    if (topology == NULL) {
        return ok;
    }
    self->state = SHORT_BLOCKS_UNDER_WAY;
    return parcels_start(&self->staged->parcels, &self->list, topology, &self->postage);
}

static bool send_off(operation_t *operation)
{
    short_blocks_t *self = &operation->short_blocks;
    bool is_ready = !self->takes_turn || self->postage.module->block_turns_taken == self->turn;
    if (is_ready && self->staged != NULL && !staging_poll(&self->staged->staging, &is_ready)) {
        return false;
    }
    if (!is_ready) {
        return true;
    }
    if (self->in_parcels) {
        return send_parcels(operation);
    }
    self->state = SHORT_BLOCKS_UNDER_WAY;
    const bool has_left = block_exchange_start(&self->exchange, &self->postage, &self->list);
    end_turn(self);
    return has_left;
}

/* Stores the staged blocks in as few pieces as leave alone the room that a block has not filled. */
static bool store(const block_list_t *list, staging_t *staging)
{
    size_t first = 0;
    size_t end = 0;
    for (int i = 0; i < list->count[INCOMING]; i++) {
        const call_block_t *block = &list->of[INCOMING][i];
        end += block->bytes;
        if (block->spare_bytes > 0 || i == list->count[INCOMING] - 1) {
            staging->receive.written = (byte_range_t){first, end - block->spare_bytes - first};
            if (!staging_store(staging)) {
                return false;
            }
            first = end;
        }
    }
    return true;
}

static bool await_blocks(short_blocks_t *self, bool *busy)
{
    bool have_come = false;
    if (self->in_parcels) {
        if (!parcels_progress(&self->staged->parcels, busy, &have_come)) {
            return false;
        }
    } else if (!block_exchange_progress(&self->exchange, busy, &have_come)) {
        return false;
    }
    if (!have_come) {
        return true;
    }
    if (self->in_parcels) {
        end_turn(self); /* all of their hops use the one tag */
    }
    block_exchange_end(&self->exchange);
    self->state = self->staged != NULL ? SHORT_BLOCKS_STORING : SHORT_BLOCKS_DONE;
    if (self->staged == NULL) {
        return true;
    }
    return store(&self->list, &self->staged->staging);
}

bool short_blocks_progress(operation_t *operation, bool *busy)
{
    short_blocks_t *self = &operation->short_blocks;
    const unsigned state = self->state;
    if (self->state == SHORT_BLOCKS_LOADING && !send_off(operation)) {
        return false;
    }
    if (self->state == SHORT_BLOCKS_UNDER_WAY && !await_blocks(self, busy)) {
        return false;
    }
    if (self->state == SHORT_BLOCKS_STORING) {
        bool is_stored;
        assert(self->staged != NULL);
        if (!staging_poll(&self->staged->staging, &is_stored)) {
            return false;
        }
        if (is_stored) {
            self->state = SHORT_BLOCKS_DONE;
        }
    }
    *busy |= self->state != state;
    return true;
}

void short_blocks_mark_awaited(const short_blocks_t *self, bool *awaited)
{
    if (!self->in_parcels) {
        oob_mark_ranks(&self->exchange.messages, awaited);
    } else if (self->state != SHORT_BLOCKS_LOADING) {
        parcels_mark_awaited(&self->staged->parcels, awaited);
    } else {
        engine_lock();
        wireup_mark_awaited(self->postage.module, awaited);
        engine_unlock();
    }
}

void short_blocks_abandon(short_blocks_t *self)
{
    if (self->staged != NULL) {
        staging_drain(&self->staged->staging);
        parcels_abandon(&self->staged->parcels);
    }
    block_exchange_end(&self->exchange);
    self->state = SHORT_BLOCKS_DONE;
}
