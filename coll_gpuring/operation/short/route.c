/* The short route as an operation sees it, and how a call leaves it for another. */
#include <assert.h>

#include "errors/failure.h"
#include "operation/log.h"
#include "operation/short/role.h"
#include "operation/short/slots.h"
#include "operation/short/steps.h"
#include "state/lock.h"
#include "support/clock.h"

/* A blocking call spins for a few microseconds, in which Open MPI's progress would delay it. */
enum {
    POLLS_OF_A_SLOT = 8192
};

/* A rank that has left a call with an error sends a notice, which says more. */
static const double notice_seconds = 1;

static size_t block_bytes_of(const short_call_t *self)
{
    const collective_t collective = short_collective(self);
    const size_t bytes = self->operands.input_bytes;
    if (collective == SCATTER || collective == ALLTOALL) {
        return bytes / (size_t)ompi_comm_size(self->call->comm);
    }
    return bytes;
}

static size_t least_room_of(const short_call_t *self)
{
    if (self->call->op != NULL) {
        return self->call->vector_bytes;
    }
    return self->call->receive.counts != 0 ? 0 : room_for_block(self, 0);
}

static size_t own_offset_of(const call_t *call)
{
    const int rank = ompi_comm_rank(call->comm);
    if (call->function->collective != REDUCE_SCATTER) {
        return 0;
    }
    if (call->shares == 0) {
        return call->receive.written.bytes * (size_t)rank;
    }
    size_t offset = 0;
    for (int before = 0; before < rank; before++) {
        offset += call_block_bytes(call, &call->receive, before);
    }
    return offset;
}

/* A persistent call's area holds two iterations, so that a root can be one ahead. */
static locality_t *locality_for(const call_t *call)
{
    module_t *module = call->module;
    if (call->form == FORM_PERSISTENT) {
        const short_shape_t shape = short_shape_of(call);
        const size_t bytes =
            short_posted_bytes(&shape, ompi_comm_size(call->comm), module->in_one_node);
        return locality_create(module, take_persistent_tag(module),
                               2 * round_up(bytes, SEGMENT_ALIGNMENT));
    }
    if (module->locality == NULL) {
        engine_lock();
        (void)locality_of(module);
        engine_unlock();
    }
    return module->locality;
}

static bool prepare(operation_t *operation)
{
    const call_t *call = &operation->call;
    short_call_t *self = &operation->short_call;
    self->call = call;
    self->step = SHORT_DONE;
    self->iterations = 0;
    self->has_role = self->has_turn = self->has_been_launched = false;
    self->signature = &operation->signature;
    self->reduction = operation->routing.reduction;
    operands_init(&self->operands, call, &operation->staging);
    self->block_bytes = block_bytes_of(self);
    self->turn.label = (slot_label_t){heading_of(&operation->signature),
                                      .block_bytes = MIN(self->block_bytes, SLOT_LONGEST_BLOCK) &
                                                     SLOT_LONGEST_BLOCK};
    self->least_room = least_room_of(self);
    self->own_offset = own_offset_of(call);
    self->locality = locality_for(call);
    if (self->locality == NULL) {
        return false;
    }
    self->board = self->locality->board;
    self->is_tentative = short_is_tentative(call);
    if (!call_check_own_room(call, SIZE_MAX)) {
        return false;
    }
    if (self->is_tentative) {
        if (module_is_broken(call->module)) {
            return fail_as_broken(call->module);
        }
        return true;
    }
    return operands_reserve(&self->operands, self->reduction);
}

static bool start(operation_t *operation)
{
    short_call_t *self = &operation->short_call;
    const call_t *call = &operation->call;
    operation->has_schedule = false; /* the iteration before may have been launched */
    self->step = self->has_role ? SHORT_CLAIMING : SHORT_CONNECTING;
    self->patience = call->form == FORM_BLOCKING && !progress_yields() ? POLLS_OF_A_SLOT : 0;
    self->bytes_read = 0;
    self->oldest_turn_seen = 0;
    slots_await(self, 0, 0, STAGE_NONE);
    board_begin_turn(self->board, &self->turn,
                     call->form == FORM_PERSISTENT ? ++self->iterations : call->number);
    self->has_turn = true;
    return true;
}

/* The call keeps its turn on the board meanwhile, which bounds how many such calls run at once. */
static bool hand_to_one_launch(operation_t *operation)
{
    short_call_t *self = &operation->short_call;
    self->step = SHORT_LAUNCHED;
    operation->has_schedule = true;
    if (self->has_been_launched) {
        return true;
    }
    self->has_been_launched = true;
    return scheduled_adopt(operation);
}

static bool progress_one_launch(operation_t *operation, bool *busy, bool *done)
{
    if (!route_scheduled.progress(operation, busy, done)) {
        return false;
    }
    if (*done) {
        /* Through UCX, a short call takes longer than across a bridge. */
        if ((operation->scheduled.execution.paths & ~(unsigned)PATH_MAPPED) != 0) {
            operation->call.module->lacks_mapping = true;
        }
        short_end_iteration(&operation->short_call);
    }
    return true;
}

static bool progress(operation_t *operation, bool *busy, bool *done)
{
    short_call_t *self = &operation->short_call;
    if (self->step == SHORT_LAUNCHED) {
        return progress_one_launch(operation, busy, done);
    }
    switch (short_advance(self, busy)) {
    case SHORT_WAITS:
        return true;
    case SHORT_HAS_FAILED:
        return false;
    case SHORT_IS_FOR_ONE_LAUNCH:
        *busy = true;
        return hand_to_one_launch(operation);
    case SHORT_IS_DONE:
        *done = true;
        if (log_is_on(VERBOSE_CALLS)) {
            log_short_call(operation);
        }
        break;
    case SHORT_IS_FOR_OPEN_MPI:
        operation->routing.route = ROUTE_UNDERLYING;
        operation->routing.fallback = reason_for_short(&operation->call);
        break;
    case SHORT_IS_LONG:
        operation->routing.route = ROUTE_SCHEDULED;
        break;
    }
    short_end_iteration(self);
    return true;
}

static void mark_awaited(const operation_t *operation, bool *awaited)
{
    const short_call_t *self = &operation->short_call;
    if (self->step == SHORT_LAUNCHED) {
        route_scheduled.mark_awaited(operation, awaited);
        return;
    }
    if (self->step == SHORT_CONNECTING) {
        engine_lock();
        locality_mark_awaited(self->locality, awaited);
        engine_unlock();
        return;
    }
    if (self->step == SHORT_ON_NETWORK) {
        oob_mark_ranks(&self->network.messages, awaited);
    }
    for (int member = 0; member < self->board->member_count; member++) {
        const bool holds_slot = self->step == SHORT_CLAIMING && member != self->locality->member &&
                                board_member_holds_up(self->board, member);
        if (holds_slot || slots_lack(self, member)) {
            awaited[locality_rank_of(self->locality, member)] = true;
        }
    }
}

static bool check_wait(operation_t *operation)
{
    short_call_t *self = &operation->short_call;
    module_t *module = operation->call.module;
    if (self->step == SHORT_LAUNCHED) {
        return true;
    }
    if (module->failure.breaking.number == operation->call.number) {
        return fail_as_told(&module->failure.breaking);
    }
    if (self->is_tentative && module_is_broken(module)) {
        return fail_as_broken(module);
    }
    /* Earlier calls that end are progress too. */
    const uint64_t oldest = atomic_load_explicit(&self->board->oldest_turn, memory_order_relaxed);
    if (self->oldest_turn_seen != 0 && self->oldest_turn_seen != oldest) {
        module->last_progress = clock_coarse_seconds();
    }
    self->oldest_turn_seen = oldest;
    for (int member = self->next_member; member < self->end_member; member++) {
        if (operation->watch.idle > notice_seconds &&
            board_member_has_ended(self->board, member, self->turn.number) &&
            slots_lack(self, member)) {
            return FAIL("%s has gone on without this call: it has failed there, or their calls or "
                        "counts differ",
                        describe_rank(module->comm, locality_rank_of(self->locality, member)).text);
        }
    }
    return true;
}

static bool wind_down(operation_t *operation, bool is_late)
{
    if (operation->has_schedule && !route_scheduled.wind_down(operation, is_late)) {
        return false;
    }
    staging_drain(&operation->staging);
    short_end_iteration(&operation->short_call);
    return true;
}

static bool release(operation_t *operation)
{
    short_call_t *self = &operation->short_call;
    assert(!self->has_turn);
    if (operation->call.form == FORM_PERSISTENT && self->locality != NULL) {
        engine_lock();
        operation->call.module->may_get_strays |= locality_abandon(self->locality);
        locality_destroy(self->locality);
        engine_unlock();
    }
    if (!self->has_been_launched) {
        return true;
    }
    return route_scheduled.release(operation);
}

const route_steps_t route_short = {"short",      prepare,    start,     progress,
                                   mark_awaited, check_wait, wind_down, release};
