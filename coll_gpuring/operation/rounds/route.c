/*
 * Prepares a request's rounds. They are queued on all ranks or on none, so the ranks take two
 * ballots: on their buffers, and, once each has mapped its peers' windows, on that.
 */
#include "cuda/round_status.h"
#include "engine/paths.h"
#include "engine/rounds.h"
#include "errors/failure.h"
#include "operation/operation.h"
#include "operation/scheduled/binding.h"
#include "state/lock.h"

typedef struct {
    char obstacle[120]; /* or empty */

    /* Of an irregular call, whose sizes the ranks do not share. */
    bool needs_chain;
    uint64_t longest_block;
} ballot_t;

static bool prepare(operation_t *operation)
{
    const call_t *call = &operation->call;
    operation->rounds = (rounds_t){0};
    if (!call_is_irregular(call)) {
        return scheduled_prepare_rounds(operation, NULL);
    }
    block_list_t list;
    bool ok = blocks_list(&list, call, 0);
    /* A rank without blocks has no schedule, and only votes. */
    if (ok && list.longest > 0) {
        const bool in_place = call->in_place && function_is_all_to_all(call->function->id);
        selection_t *blocks = selection_create(call, &list, 0, in_place);
        ok = blocks != NULL && scheduled_prepare_rounds(operation, blocks);
    }
    blocks_release(&list);
    return ok;
}

static bool cast_ballot(operation_t *operation, ballot_t ballot, const string_t *obstacle)
{
    snprintf(ballot.obstacle, sizeof ballot.obstacle, "%.*s", (int)sizeof ballot.obstacle - 1,
             obstacle->text);
    return gathering_begin(&operation->rounds.ballots, operation->call.module->private_comm,
                           TAG_ROUNDS, &ballot, sizeof ballot);
}

/* Sets the obstacle, and returns the sum of the ballots. */
static ballot_t count_ballots(operation_t *operation)
{
    rounds_t *rounds = &operation->rounds;
    ballot_t sum = {0};
    for (int rank = ompi_comm_size(operation->call.comm) - 1; rank >= 0; rank--) {
        const ballot_t *ballot = gathering_item(&rounds->ballots, rank);
        if (ballot->obstacle[0] != '\0') {
            rounds->obstacle = string_of("%s", ballot->obstacle);
        }
        sum.needs_chain |= ballot->needs_chain;
        sum.longest_block = MAX(sum.longest_block, ballot->longest_block);
    }
    gathering_end(&rounds->ballots);
    return sum;
}

static bool is_wholly_on(const argument_t *argument, const gpu_t *gpu)
{
    return argument->bytes == 0 || (argument->location.gpu == gpu && !argument->scattered);
}

static string_t obstacle_in_buffers(const call_t *call)
{
    const int rank = ompi_comm_rank(call->comm);
    if (call_gpu(call) == NULL) {
        return string_of("the buffers of rank %d are on the host", rank);
    }
    if (!is_wholly_on(&call->send, call_gpu(call)) ||
        !is_wholly_on(&call->receive, call_gpu(call))) {
        return string_of("the buffers of rank %d are not all on one GPU", rank);
    }
    return (string_t){""};
}

static ballot_t describe_blocks(const selection_t *blocks)
{
    const call_t *call = &blocks->call;
    const int count = selection_count(blocks, OUTGOING) + selection_count(blocks, INCOMING);
    ballot_t ballot = {.needs_chain =
                           count > FLAGGED_ROWS || call->payload_bytes > ONE_LAUNCH_ROUND_BYTES};
    /* Each block is some rank's incoming one. */
    for (int i = 0; i < call->receive.parts; i++) {
        ballot.longest_block = MAX(ballot.longest_block, argument_part_bytes(&call->receive, i));
    }
    return ballot;
}

static bool start(operation_t *operation)
{
    if (!operation->has_schedule) {
        return cast_ballot(operation, (ballot_t){0}, &operation->rounds.obstacle);
    }
    const scheduled_t *scheduled = &operation->scheduled;
    const string_t obstacle = obstacle_in_buffers(scheduled->call);
    const ballot_t ballot =
        scheduled->blocks != NULL ? describe_blocks(scheduled->blocks) : (ballot_t){0};
    return cast_ballot(operation, ballot, &obstacle);
}

/* The tile of an irregular call is the slice of one block. */
static void fit_blocks_into_one_launch(choice_t *choice, const ballot_t *sum)
{
    const size_t forced_tile = settings.tuning.tile_bytes;
    if (!sum->needs_chain && sum->longest_block > 0 &&
        choice->schedule.algorithm == &algorithm_mesh &&
        (forced_tile == 0 || sum->longest_block <= choice->tile_bytes)) {
        choice->is_one_launch_round = true;
        choice->tile_bytes = round_up(sum->longest_block, TILING_GRAIN);
    }
}

static bool compare_buffers(operation_t *operation, bool *done)
{
    rounds_t *rounds = &operation->rounds;
    scheduled_t *scheduled = &operation->scheduled;
    const ballot_t sum = count_ballots(operation);
    *done = rounds->obstacle.text[0] != '\0';
    if (*done) {
        return true;
    }
    if (!operation->has_schedule) {
        rounds->step = ROUNDS_COMPARING_MAPPINGS;
        return cast_ballot(operation, (ballot_t){0}, &rounds->obstacle);
    }
    if (scheduled->blocks != NULL) {
        fit_blocks_into_one_launch(&scheduled->decision.choice, &sum);
    }
    rounds->gpu = call_gpu(scheduled->call);
    rounds->step = ROUNDS_MAPPING;
    if (!staging_reserve(&operation->staging, scheduled->call, STAGING_FOR_KERNELS,
                         operation->routing.reduction)) {
        return false;
    }
    return reserve_result(operation);
}

static string_t obstacle_in_mappings(const operation_t *operation)
{
    const workspace_t *workspace = operation->scheduled.workspace;
    const int rank = ompi_comm_rank(operation->call.comm);
    if (workspace->layout.window == 0) {
        return string_of("the GPU of rank %d has no room for a window", rank);
    }
    const int peer = paths_find_unmapped(&workspace->arrivals);
    if (peer < 0) {
        return (string_t){""};
    }
    return string_of("ranks %d and %d are not mapped: %s", rank, workspace->layout.peers[peer].rank,
                     paths_why_unmapped(&workspace->arrivals, peer));
}

static bool record_round(operation_t *operation)
{
    rounds_t *rounds = &operation->rounds;
    staging_t *staging = &operation->staging;
    const layout_t *layout = &operation->scheduled.workspace->layout;
    stream_t *stream =
        staging->send.stream != NULL ? staging->send.stream : staging->receive.stream;
    uint64_t status_address;
    rounds->status = round_status_create(&status_address);
    if (rounds->status == NULL || !rounds_reset(layout, stream) ||
        !stream_begin_recording(stream)) {
        return false;
    }
    if (!staging_record_load(staging) || !rounds_record(layout, status_address, stream) ||
        !staging_store(staging)) {
        return false;
    }
    rounds->recording = stream_end_recording(stream);
    if (rounds->recording == NULL) {
        return false;
    }
    rounds->watch = round_watch_open(&operation->call, &operation->scheduled.workspace->arrivals,
                                     rounds->status);
    return rounds->watch != NULL;
}

static bool map_windows(operation_t *operation, bool *busy)
{
    bool have_arrived = false;
    if (!route_scheduled.progress(operation, busy, &have_arrived)) {
        return false;
    }
    if (!have_arrived) {
        return true;
    }
    const string_t obstacle = obstacle_in_mappings(operation);
    if (obstacle.text[0] == '\0' && !IN_CONTEXT(operation->rounds.gpu, record_round(operation))) {
        return false;
    }
    operation->rounds.step = ROUNDS_COMPARING_MAPPINGS;
    return cast_ballot(operation, (ballot_t){0}, &obstacle);
}

static bool progress(operation_t *operation, bool *busy, bool *done)
{
    rounds_t *rounds = &operation->rounds;
    if (module_is_broken(operation->call.module)) {
        return fail_as_broken(operation->call.module);
    }
    if (rounds->step == ROUNDS_MAPPING) {
        return map_windows(operation, busy);
    }
    bool have_come;
    if (!gathering_progress(&rounds->ballots, &have_come)) {
        return false;
    }
    if (!have_come) {
        return true;
    }
    *busy = true;
    if (rounds->step == ROUNDS_COMPARING_BUFFERS) {
        return compare_buffers(operation, done);
    }
    (void)count_ballots(operation);
    *done = true;
    return true;
}

static void mark_awaited(const operation_t *operation, bool *awaited)
{
    oob_mark_ranks(&operation->rounds.ballots.oob, awaited);
    if (operation->rounds.step == ROUNDS_MAPPING) {
        route_scheduled.mark_awaited(operation, awaited);
    }
}

static bool wind_down(operation_t *operation, bool is_late)
{
    rounds_t *rounds = &operation->rounds;
    gathering_abandon(&rounds->ballots);
    round_watch_close(rounds->watch);
    rounds->watch = NULL;
    return !operation->has_schedule || route_scheduled.wind_down(operation, is_late);
}

static bool release(operation_t *operation)
{
    rounds_t *rounds = &operation->rounds;
    round_watch_close(rounds->watch);
    recording_destroy(rounds->recording);
    const bool ok = round_status_destroy(rounds->gpu, rounds->status);
    if (!operation->has_schedule) {
        return ok;
    }
    engine_lock();
    execution_end(&operation->scheduled.execution);
    engine_unlock();
    return route_scheduled.release(operation) && ok;
}

const route_steps_t route_rounds = {
    "rounds", prepare, start, progress, mark_awaited, .wind_down = wind_down, .release = release};
