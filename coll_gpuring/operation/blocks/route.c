/*
 * The route of an irregular call (call/blocks.h). The two ends of a block choose its way by its
 * size. The long ones take a schedule, as a call of their own, and the short ones Open MPI's PML.
 */
#include "errors/failure.h"
#include "operation/operation.h"

/* For a long block, before the call asks whether a short one has come in its place. */
static const double patience_seconds = 1;

static bool prepare(operation_t *operation)
{
    const call_t *call = &operation->call;
    const size_t short_bytes = operation->routing.short_block_bytes;
    short_blocks_t *self = &operation->short_blocks;
    *self = (short_blocks_t){0};
    if (!blocks_list(&self->list, call, short_bytes)) {
        return false;
    }
    if (self->list.longest > short_bytes) {
        const bool in_place = call->in_place && function_is_all_to_all(call->function->id);
        selection_t *long_blocks = selection_create(call, &self->list, short_bytes, in_place);
        if (long_blocks == NULL || !scheduled_prepare_blocks(operation, long_blocks)) {
            return false;
        }
        blocks_drop_long(&self->list, short_bytes);
    }
    return short_blocks_prepare(self, call, &operation->routing);
}

static bool start(operation_t *operation)
{
    operation->short_blocks.awaits_long_blocks = operation->has_schedule;
    return short_blocks_start(&operation->short_blocks);
}

static bool progress(operation_t *operation, bool *busy, bool *done)
{
    short_blocks_t *self = &operation->short_blocks;
    if (module_is_broken(operation->call.module)) {
        return fail_as_broken(operation->call.module);
    }
    if (!short_blocks_progress(operation, busy)) {
        return false;
    }
    if (self->awaits_long_blocks) {
        bool have_come = false;
        if (!route_scheduled.progress(operation, busy, &have_come)) {
            return false;
        }
        self->awaits_long_blocks = !have_come;
    }
    *done = self->state == SHORT_BLOCKS_DONE && !self->awaits_long_blocks;
    return true;
}

static void mark_awaited(const operation_t *operation, bool *awaited)
{
    short_blocks_mark_awaited(&operation->short_blocks, awaited);
    if (operation->short_blocks.awaits_long_blocks) {
        route_scheduled.mark_awaited(operation, awaited);
    }
}

static bool is_connected_to(const team_t *team, int rank)
{
    return team != NULL && team->peers[rank] != NULL && team->peers[rank]->endpoint != NULL;
}

static bool check_for_short_block(const call_t *call, int rank, size_t expected_bytes)
{
    bool has_come;
    size_t bytes;
    if (!oob_probe(call->module->private_comm, TAG_SHORT_BLOCKS, rank, &has_come, &bytes)) {
        return false;
    }
    if (has_come && bytes - sizeof(stamp_t) == expected_bytes) {
        return FAIL("%s sends a block as short that rank %d awaits in tiles: they differ in the "
                    "info key gpuring_algorithm, or in a setting",
                    describe_rank(call->comm, rank).text, ompi_comm_rank(call->comm));
    }
    if (has_come) {
        return fail_for_count(call->comm, rank, bytes - sizeof(stamp_t), ompi_comm_rank(call->comm),
                              expected_bytes);
    }
    return true;
}

/*
 * A receiver's room may be long where the block is short, and then waits for tiles in vain. The
 * sender of a blocking call cannot be at a later one, unless a network still holds its tiles.
 */
static bool check_wait(operation_t *operation)
{
    const call_t *call = &operation->call;
    const module_t *module = call->module;
    if (call->form != FORM_BLOCKING || !operation->short_blocks.awaits_long_blocks ||
        operation->watch.idle < patience_seconds ||
        module->block_turns_taken != module->block_turns_given) {
        return true;
    }
    bool *awaited = allocate((size_t)ompi_comm_size(call->comm), sizeof *awaited);
    if (awaited == NULL) {
        return false;
    }
    route_scheduled.mark_awaited(operation, awaited);
    const selection_t *blocks = operation->scheduled.blocks;
    bool ok = true;
    for (int i = 0; ok && i < selection_count(blocks, INCOMING); i++) {
        const int rank = blocks->peers[INCOMING][i];
        if (awaited[rank] && (module->in_one_node || !is_connected_to(module->team, rank))) {
            ok = check_for_short_block(call, rank, argument_part_bytes(&blocks->call.receive, i));
        }
    }
    free(awaited);
    return ok;
}

static bool wind_down(operation_t *operation, bool is_late)
{
    short_blocks_abandon(&operation->short_blocks);
    if (!operation->has_schedule) {
        return true;
    }
    return route_scheduled.wind_down(operation, is_late);
}

static bool release(operation_t *operation)
{
    bool ok = short_blocks_release(&operation->short_blocks);
    if (operation->has_schedule) {
        ok &= route_scheduled.release(operation);
    }
    return ok;
}

const route_steps_t route_blocks = {"blocks",     prepare,    start,     progress,
                                    mark_awaited, check_wait, wind_down, release};
