#include "operation/short/steps.h"

#include <assert.h>

#include "algorithms/one_launch.h"
#include "errors/failure.h"
#include "operation/short/combine.h"
#include "operation/short/role.h"
#include "operation/short/slots.h"
#include "settings/current.h"
#include "state/lock.h"

/* Each step returns SHORT_IS_DONE when it has set the next one. */
static short_result_t go_to(short_call_t *self, short_step_t step)
{
    self->step = step;
    return SHORT_IS_DONE;
}

static bool exceeds_small_bytes(const short_call_t *self)
{
    return self->call->payload_bytes > settings.small_bytes;
}

bool short_is_tentative(const call_t *call)
{
    if (call->payload_bytes <= settings.small_bytes) {
        return false;
    }
    if (call->function->collective == BCAST && call->root != ompi_comm_rank(call->comm)) {
        return true;
    }
    return call_gpu(call) != NULL || call->payload_bytes > short_host_bytes(settings.small_bytes);
}

/* The root of a Bcast decides alone, so that it need not wait for its receivers. */
static bool root_decides(const short_call_t *self)
{
    return self->is_tentative && short_collective(self) == BCAST;
}

static short_result_t connect_ranks(short_call_t *self)
{
    if (!locality_is_known(self->locality)) {
        engine_lock();
        const bool ok = locality_progress(self->locality);
        engine_unlock();
        if (!ok) {
            return SHORT_HAS_FAILED;
        }
        if (!locality_is_known(self->locality)) {
            return SHORT_WAITS;
        }
    }
    if (locality_is_scattered(self->locality) && exceeds_small_bytes(self)) {
        return SHORT_IS_LONG;
    }
    if (short_is_declined(self->locality, self->call, self->reduction)) {
        return SHORT_IS_FOR_OPEN_MPI;
    }
    self->role = role_of(self);
    self->has_role = true;
    if (root_decides(self)) {
        self->role.posted_bytes = 0;
    }
    /* Gathered inputs have no slots that could say how long their blocks are. */
    if (self->role.gathers && short_collective(self) != ALLGATHER &&
        !call_check_own_block(self->call)) {
        return SHORT_HAS_FAILED;
    }
    return go_to(self, SHORT_CLAIMING);
}

static bool may_launch(const short_call_t *self)
{
    if (self->is_tentative) {
        return call_gpu(self->call) != NULL && !self->role.fetches;
    }
    if (self->operands.place != OPERANDS_ON_ONE_GPU) {
        return false;
    }
    const call_t *call = self->call;
    const module_t *module = call->module;
    const bool has_spare_room =
        short_collective(self) == ALLGATHER &&
        self->block_bytes < room_for_block(self, ompi_comm_rank(call->comm));
    return self->locality->nodes == 1 && self->board->member_count <= ONE_LAUNCH_MOST_RANKS &&
           collective_is_of_the_five(short_collective(self)) && settings.tuning.model.mapping &&
           !module->lacks_mapping && !module_is_broken(module) && !has_spare_room;
}

/* Without MPS, a peer on the same GPU cannot bring its input while this rank's kernel waits. */
static uint32_t budget_of(const short_call_t *self)
{
    const board_t *board = self->board;
    const uint64_t gpu = gpu_identity(call_gpu(self->call));
    atomic_store_explicit(&board->own->gpu, gpu, memory_order_relaxed);
    const bool takes_turns = !gpu_has_mps(call_gpu(self->call));
    for (int member = 0; takes_turns && member < board->member_count; member++) {
        const board_part_t *part = board->members[member].part;
        if (part != board->own && atomic_load_explicit(&part->gpu, memory_order_relaxed) == gpu) {
            return 0;
        }
    }
    return (uint32_t)settings.spin_us * 1000;
}

static short_result_t post_input(short_call_t *self);

static short_result_t open_operands(short_call_t *self)
{
    const bool crosses_bridge = self->operands.place == OPERANDS_ON_ONE_GPU;
    if (!operands_open(&self->operands, crosses_bridge ? budget_of(self) : 0)) {
        return SHORT_HAS_FAILED;
    }
    self->result_bytes = self->operands.output_bytes;
    self->step = SHORT_POSTING;
    return post_input(self);
}

static short_result_t claim_slot(short_call_t *self)
{
    const bool has_root = collective_has_root(short_collective(self));
    if (!board_claim(self->board, &self->turn, self->role.posted_bytes,
                     has_root ? self->call->root : -1)) {
        return SHORT_WAITS;
    }
    const bool launches = may_launch(self);
    self->turn.label.may_launch = launches;
    /* A rank on the host publishes its heading together with its input. */
    if (call_gpu(self->call) != NULL || self->is_tentative) {
        turn_publish(&self->turn, STAGE_HEADING);
    }
    if (root_decides(self)) {
        slots_await(self, self->role.leader, self->role.leader + 1, STAGE_HEADING);
        return self->role.fetches ? go_to(self, SHORT_ASKING_ROOT) : SHORT_IS_LONG;
    }
    if (launches) {
        slots_await(self, 0, self->board->member_count, STAGE_HEADING);
        return go_to(self, SHORT_CHOOSING);
    }
    return open_operands(self);
}

/* A tentative call is blocking, so its staging may begin this late. */
static short_result_t stay_short(short_call_t *self)
{
    operands_t *operands = &self->operands;
    if (!operands_reserve(operands, self->reduction)) {
        return SHORT_HAS_FAILED;
    }
    if (staging_is_used(operands->staging) && !staging_load(operands->staging)) {
        return SHORT_HAS_FAILED;
    }
    return open_operands(self);
}

static short_result_t ask_root(short_call_t *self)
{
    const slot_label_t *label = &slot_of(self, self->role.leader)->label;
    self->operands.output_bytes = label->block_bytes;
    const size_t most =
        label->may_launch ? settings.small_bytes : short_host_bytes(settings.small_bytes);
    return label->block_bytes > most ? SHORT_IS_LONG : stay_short(self);
}

static short_result_t choose(short_call_t *self)
{
    switch (slots_judge_launch(self)) {
    case LAUNCH_UNDECIDED:
        return SHORT_WAITS;
    case LAUNCH_ON_ALL:
        return self->is_tentative ? SHORT_IS_LONG : SHORT_IS_FOR_ONE_LAUNCH;
    default:
        slots_await(self, 0, 0, STAGE_NONE);
        return self->is_tentative ? stay_short(self) : open_operands(self);
    }
}

static void end_turn(short_call_t *self)
{
    if (self->has_turn) {
        board_end_turn(self->board, &self->turn);
    }
    self->has_turn = false;
}

static short_result_t deliver(short_call_t *self)
{
    end_turn(self);
    if (!operands_deliver(&self->operands, self->result_bytes)) {
        return SHORT_HAS_FAILED;
    }
    return go_to(self, self->operands.place == OPERANDS_ON_ONE_GPU ? SHORT_DELIVERING : SHORT_DONE);
}

static short_result_t enter_network(short_call_t *self)
{
    const call_t *call = self->call;
    const uint64_t turn = self->turn.number;
    const int tag = call->form == FORM_PERSISTENT ? self->locality->tag
                                                  : TAG_SHORT_CALLS - (int)(turn % BOARD_SLOTS);
    self->network =
        (network_t){call, self->signature, self->locality, self->reduction, self->role.gathers,
                    tag,  .turn = turn};
    if (!network_open(&self->network)) {
        return SHORT_HAS_FAILED;
    }
    combine_for_network(self);
    return go_to(self, SHORT_ON_NETWORK);
}

/* Once this rank has posted all that its peers need before the result. */
static short_result_t turn_to_result(short_call_t *self)
{
    const role_t *role = &self->role;
    if (role->collects) {
        slots_await(self, 0, role->members_needed, role->by_shares ? STAGE_SHARE : STAGE_INPUT);
        return go_to(self, SHORT_COLLECTING);
    }
    if (role->fetches) {
        slots_await(self, role->leader, role->leader + 1, STAGE_RESULT);
        return go_to(self, SHORT_FETCHING);
    }
    if (role->uses_network) {
        return enter_network(self);
    }
    if (short_collective(self) == SCATTER) {
        take_own_part(self, self->operands.input, self->block_bytes);
    }
    return deliver(self);
}

/* Only this rank reads the block that it has for itself, and finds it in the input. */
static void copy_input_to_board(const short_call_t *self)
{
    const byte_range_t own = self->role.unposted;
    const size_t rest = own.first + own.bytes;
    if (own.first > 0) {
        memcpy(self->turn.payload, self->operands.input, own.first);
    }
    if (rest < self->operands.input_bytes) {
        memcpy(self->turn.payload + rest, self->operands.input + rest,
               self->operands.input_bytes - rest);
    }
}

static short_result_t post_input(short_call_t *self)
{
    bool has_come;
    if (!operands_read(&self->operands, &has_come)) {
        return SHORT_HAS_FAILED;
    }
    if (!has_come) {
        return SHORT_WAITS;
    }
    const role_t *role = &self->role;
    if (role->posts_input) {
        copy_input_to_board(self);
    }
    const collective_t collective = short_collective(self);
    const bool is_result = role->posts_input && (collective == BCAST || collective == SCATTER);
    turn_publish(&self->turn, is_result ? STAGE_RESULT : STAGE_INPUT);
    /* Programs repeat a barrier to let their other messages move, however soon it ends. */
    if (collective == NO_SCHEDULE && self->call->form == FORM_BLOCKING) {
        opal_progress();
    }
    if (role->by_shares) {
        slots_await(self, 0, self->board->member_count, STAGE_INPUT);
        return go_to(self, SHORT_SHARING);
    }
    return turn_to_result(self);
}

static short_result_t post_share(short_call_t *self)
{
    combine_share(self);
    turn_publish(&self->turn, STAGE_SHARE);
    return turn_to_result(self);
}

static short_result_t collect(short_call_t *self)
{
    if (self->role.uses_network) {
        return enter_network(self);
    }
    combine_output(self, self->operands.output);
    return deliver(self);
}

static void post_result(short_call_t *self, const char *result, size_t bytes)
{
    if (bytes > 0) {
        memcpy(self->turn.payload + self->role.result_offset, result, bytes);
    }
    if (short_collective(self) == BCAST) {
        self->turn.slot->label.block_bytes = (uint32_t)bytes & SLOT_LONGEST_BLOCK;
    }
    turn_publish(&self->turn, STAGE_RESULT);
}

static short_result_t cross_network(short_call_t *self, bool *busy)
{
    network_t *network = &self->network;
    bool is_done = false;
    if (!network_progress(network, busy, &is_done)) {
        return SHORT_HAS_FAILED;
    }
    if (!is_done) {
        return SHORT_WAITS;
    }
    const char *result = network->data;
    if (self->role.gathers) {
        combine_output(self, self->operands.output);
        result = self->operands.output;
    } else {
        take_own_part(self, result, network->data_bytes);
    }
    if (self->role.posts_result) {
        post_result(self, result, network->data_bytes);
    }
    network_close(network);
    return deliver(self);
}

static short_result_t fetch(short_call_t *self)
{
    const slot_t *slot = slot_of(self, self->role.leader);
    const char *posted = board_payload(self->board, self->role.leader, slot);
    take_own_part(self, posted + self->role.result_offset, slot->label.block_bytes);
    self->bytes_read += self->result_bytes;
    return deliver(self);
}

static short_result_t await_delivery(short_call_t *self)
{
    bool is_delivered;
    if (!operands_poll_delivery(&self->operands, &is_delivered)) {
        return SHORT_HAS_FAILED;
    }
    return is_delivered ? go_to(self, SHORT_DONE) : SHORT_WAITS;
}

static short_result_t take_step(short_call_t *self, bool *busy)
{
    /* A step that reads slots begins when they have come. Only the choice can do with fewer. */
    bool have_come = true;
    if (self->next_member < self->end_member && self->step != SHORT_CHOOSING &&
        !slots_poll(self, &have_come)) {
        return SHORT_HAS_FAILED;
    }
    if (!have_come) {
        return SHORT_WAITS;
    }
    switch (self->step) {
    case SHORT_CONNECTING:
        return connect_ranks(self);
    case SHORT_CLAIMING:
        return claim_slot(self);
    case SHORT_ASKING_ROOT:
        return ask_root(self);
    case SHORT_CHOOSING:
        return choose(self);
    case SHORT_POSTING:
        return post_input(self);
    case SHORT_SHARING:
        return post_share(self);
    case SHORT_COLLECTING:
        return collect(self);
    case SHORT_ON_NETWORK:
        return cross_network(self, busy);
    case SHORT_FETCHING:
        return fetch(self);
    default:
        assert(self->step == SHORT_DELIVERING);
        return await_delivery(self);
    }
}

short_result_t short_advance(short_call_t *self, bool *busy)
{
    while (self->step != SHORT_DONE) {
        const short_result_t result = take_step(self, busy);
        if (result != SHORT_IS_DONE) {
            return result;
        }
        *busy = true;
    }
    return SHORT_IS_DONE;
}

void short_end_iteration(short_call_t *self)
{
    if (self->step == SHORT_ON_NETWORK) {
        network_close(&self->network);
    }
    operands_close(&self->operands);
    end_turn(self);
    self->step = SHORT_DONE;
}
