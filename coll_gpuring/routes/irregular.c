#include "routes/irregular.h"

#include "routes/operation.h"
#include "support/error.h"

/* For a long block, before the call asks whether a short one has come in its place. */
static const double patience_seconds = 1;

static bool has_long_blocks(const operation_t *operation)
{
    return operation->scheduled.sequence != 0;
}

static bool prepare(operation_t *operation)
{
    const call_t *call = operation->call;
    const routing_t *routing = &operation->routing;
    irregular_t *irregular = operation->irregular = allocate(1, sizeof *irregular);
    if (irregular == NULL) {
        return false;
    }
    /* A short block may leave room to spare, but tiles are cut alike at both ends. */
    if (!call_check_own_room(call, routing->short_block_bytes)) {
        return false;
    }
    block_lists_t lists;
    const size_t short_bytes = routing->short_block_bytes;
    const bool is_split =
        blocks_list(&lists, call) &&
        select_long_blocks(&irregular->long_blocks, call, &lists, short_bytes) &&
        select_short_blocks(&irregular->short_blocks.blocks, call, &lists, short_bytes);
    block_lists_release(&lists);
    if (!is_split || !short_blocks_prepare(&irregular->short_blocks, routing)) {
        return false;
    }
    operation->tiled = &irregular->long_blocks.call;
    return selection_is_empty(&irregular->long_blocks)
               ? staging_reserve_packed(&operation->staging, operation->tiled, REDUCTION_NONE)
               : route_scheduled.prepare(operation);
}

static bool start(operation_t *operation)
{
    operation->irregular->long_blocks_are_done = !has_long_blocks(operation);
    return short_blocks_start(&operation->irregular->short_blocks);
}

static bool progress(operation_t *operation, bool *busy, bool *done)
{
    irregular_t *irregular = operation->irregular;
    const claim_t claim = operation_claim(operation);
    bool short_blocks_are_done = false;
    if (!module_check_unbroken(operation->call->module) ||
        !short_blocks_progress(&irregular->short_blocks, &claim, busy, &short_blocks_are_done) ||
        (!irregular->long_blocks_are_done &&
         !route_scheduled.progress(operation, busy, &irregular->long_blocks_are_done))) {
        return false;
    }
    *done = short_blocks_are_done && irregular->long_blocks_are_done;
    return true;
}

static void mark_awaited(const operation_t *operation, bool *awaited)
{
    short_blocks_mark_awaited(&operation->irregular->short_blocks, awaited);
    if (!operation->irregular->long_blocks_are_done) {
        route_scheduled.mark_awaited(operation, awaited);
    }
}

static bool has_met(const module_t *module, int rank)
{
    const team_t *team = module_team(module);
    return team != NULL && team->peers[rank] != NULL && team->peers[rank]->endpoint != NULL;
}

static bool check_for_short_block(const call_t *call, int rank, size_t expected_bytes)
{
    bool has_come;
    size_t bytes;
    if (!oob_probe(call->module->private_comm, TAG_SHORT_BLOCKS, rank, &has_come, &bytes)) {
        return false;
    }
    return !has_come || FAIL("%s sends %zu bytes to rank %d, which expects %zu",
                             describe_rank(call->comm, rank).text, bytes - sizeof(stamp_t),
                             ompi_comm_rank(call->comm), expected_bytes);
}

/*
 * A receiver's room may be long where the block is short, and then waits for tiles in vain. The
 * sender of a blocking call cannot be at a later one, unless a network still holds its tiles.
 */
static bool look(operation_t *operation)
{
    const call_t *call = operation->call;
    const module_t *module = call->module;
    const irregular_t *irregular = operation->irregular;
    if (call->form != FORM_BLOCKING || irregular->long_blocks_are_done ||
        operation->watch.idle < patience_seconds ||
        module->short_turns_taken != module->short_turns_given) {
        return true;
    }
    bool *awaited = allocate((size_t)ompi_comm_size(call->comm), sizeof *awaited);
    if (awaited == NULL) {
        return false;
    }
    route_scheduled.mark_awaited(operation, awaited);
    const selection_t *blocks = &irregular->long_blocks;
    bool ok = true;
    for (int i = 0; ok && i < selection_count(blocks, INCOMING); i++) {
        const int rank = blocks->peers[INCOMING][i];
        if (awaited[rank] && (module->in_one_node || !has_met(module, rank))) {
            ok = check_for_short_block(call, rank, argument_part_bytes(&blocks->call.receive, i));
        }
    }
    free(awaited);
    return ok;
}

static bool wind_down(operation_t *operation, bool is_late)
{
    if (operation->irregular != NULL) {
        short_blocks_abandon(&operation->irregular->short_blocks);
    }
    return route_scheduled.wind_down(operation, is_late);
}

static bool release(operation_t *operation)
{
    const bool released =
        operation->irregular == NULL || short_blocks_release(&operation->irregular->short_blocks);
    return (!has_long_blocks(operation) || route_scheduled.release(operation)) && released;
}

void irregular_destroy(irregular_t *irregular)
{
    if (irregular != NULL) {
        selection_release(&irregular->long_blocks);
        free(irregular);
    }
}

const route_t route_irregular = {"blocks",  prepare, progress, mark_awaited,
                                 wind_down, release, start,    look};
