#include "operation/scheduled/planning.h"

#include <assert.h>

#include "operation/scheduled/binding.h"
#include "state/context.h"
#include "support/float_mode.h"
#include "wireup/wireup.h"

static bool list_offsets(const call_t *call, const argument_t *argument, int blocks,
                         reusable_t *memory, size_t **list)
{
    size_t *offsets = *list = reuse(memory, (size_t)blocks + 1, sizeof *offsets);
    for (int block = 0; offsets != NULL && block < blocks; block++) {
        offsets[block + 1] = offsets[block] + call_block_bytes(call, argument, block);
    }
    return offsets != NULL;
}

/* The rank's own choice. It needs a GPU that reaches both buffers, and leave to use the host. */
bool planning_folds_on_host(const operation_t *operation)
{
    const scheduled_t *scheduled = &operation->scheduled;
    if (!scheduled->decision.choice.schedule.folds_on_host || call_gpu(scheduled->call) == NULL ||
        settings.strict) {
        return false;
    }
    const buffers_t buffers = buffers_of(operation);
    return buffers == BUFFERS_SEPARATE || buffers == BUFFERS_IN_PLACE;
}

static bool borrow_plan(operation_t *operation, const topology_t *topology,
                        const pattern_t *pattern)
{
    const call_t *call = operation->scheduled.call;
    scheduled_t *scheduled = &operation->scheduled;
    plan_request_t request = {call->function->collective, scheduled->decision.choice.schedule,
                              ompi_comm_rank(call->comm), call->root,
                              buffers_of(operation),      pattern};
    request.schedule.folds_on_host = planning_folds_on_host(operation);
    operation->signature.schedule = scheduled->decision.fingerprint;
    const plan_t *plan = scheduled->plan =
        planner_borrow(call->module->planner, topology, &request);
    if (plan == NULL) {
        return false;
    }
    if (plan->peer_count == 0) {
        return true;
    }
    return wireup_open(call->module);
}

static bool number_pairs(scheduled_t *scheduled, const module_t *module)
{
    const plan_t *plan = scheduled->plan;
    uint64_t *sequences = scheduled->pair_sequences =
        allocate((size_t)plan->peer_count, sizeof *sequences);
    for (int i = 0; sequences != NULL && i < plan->peer_count; i++) {
        peer_t *peer = team_peer(module->team, plan->peers[i]);
        if (peer == NULL) {
            return false;
        }
        sequences[i] = FIRST_PAIR_SEQUENCE + peer->irregular_calls++;
    }
    return sequences != NULL;
}

/* An irregular plan needs no topology, and so no message from any rank but its peers. */
static bool plan_long_blocks(operation_t *operation)
{
    const selection_t *blocks = operation->scheduled.blocks;
    const call_t *call = &blocks->call;
    scheduled_t *scheduled = &operation->scheduled;
    const pattern_t pattern = {ompi_comm_size(call->comm), blocks->peers[OUTGOING],
                               blocks->peers[INCOMING], selection_count(blocks, OUTGOING),
                               selection_count(blocks, INCOMING)};
    const irregular_question_t question = {pattern.ranks, call_degree(call),
                                           function_is_all_to_all(call->function->id),
                                           operation->routing.rule};
    const float_mode_t programs = float_mode_enter_default();
    const choice_t choice = select_irregular(&question, &settings.tuning);
    float_mode_restore(programs);
    scheduled->decision = decision_for(&choice);
    scheduled->is_forced = question.rule != NULL && question.rule->algorithm != NULL;
    reusable_t *lists = scheduled->workspace->offsets;
    const argument_t *input = call->in_place ? &call->receive : &call->send;
    if (!list_offsets(call, input, pattern.sent, &lists[BUFFER_INPUT], &scheduled->offsets) ||
        !list_offsets(call, &call->receive, pattern.received, &lists[BUFFER_OUTPUT],
                      &scheduled->received_offsets) ||
        !borrow_plan(operation, NULL, &pattern)) {
        return false;
    }
    return number_pairs(scheduled, call->module);
}

bool planning_begin(operation_t *operation)
{
    const call_t *call = operation->scheduled.call;
    scheduled_t *scheduled = &operation->scheduled;
    module_t *module = call->module;
    if (scheduled->blocks == NULL) {
        assert(call->number != 0);
        module->latest_sequence = MAX(module->latest_sequence, call->number);
        module->history[call->number % LENGTH(module->history)] =
            (past_call_t){call->number, operation->signature};
    }
    if (module->planner == NULL) {
        module->planner = planner_create();
    }
    if (module->planner == NULL) {
        return false;
    }
    scheduled->workspace = workspace_take(&gpuring.spare_workspaces);
    if (scheduled->workspace == NULL) {
        return false;
    }
    if (scheduled->blocks != NULL) {
        return plan_long_blocks(operation);
    }
    if (call->shares == 0 && call->receive.counts == 0) {
        return true;
    }
    return list_offsets(call, &call->receive, ompi_comm_size(call->comm),
                        &scheduled->workspace->offsets[BUFFER_OUTPUT], &scheduled->offsets);
}

static bool plan_on_topology(operation_t *operation)
{
    const call_t *call = operation->scheduled.call;
    module_t *module = call->module;
    const full_signature_t signature = operation_signature(operation);
    const topology_t *topology;
    if (!wireup_gather_latest(module, &signature, call_gpu(call), &topology)) {
        return false;
    }
    if (topology == NULL) {
        return true;
    }
    const routing_t *routing = &operation->routing;
    const collective_t collective = call->function->collective;
    const rule_t *rule = NULL;
    if (routing->rules != NULL) {
        rule = rules_match(routing->rules, collective, call->payload_bytes, topology);
    }
    operation->scheduled.is_forced = rule != NULL && rule->algorithm != NULL;
    const question_t question = {topology, &settings.tuning, collective, call->vector_bytes,
                                 rule,     routing->order};
    decision_t *decision = &operation->scheduled.decision;
    operation->scheduled.topology = topology;
    *decision = planner_decide(module->planner, question);
    if (routing->route == ROUTE_ROUNDS) {
        const choice_t choice = select_for_stream(&question, decision->choice);
        *decision = decision_for(&choice);
    }
    return borrow_plan(operation, topology, NULL);
}

/*
 * For a call on a GPU that will need it. Whether a NIC takes the call's buffers must be known when
 * they are bound, and up to 1.15 UCX chooses its NICs by the context that is current as it starts.
 */
static void start_ucx_if_needed(const plan_t *plan, const team_t *team)
{
    for (int i = 0; i < plan->peer_count; i++) {
        const peer_t *peer = team->peers[plan->peers[i]];
        if (peer->ucx == UCX_UNTRIED && (peer->link == NULL || !settings.tuning.model.mapping)) {
            (void)context_start_transport(); /* without it, the peer is relayed */
            return;
        }
    }
}

/*
 * Handshakes begin only now: a persistent call may never be started, and its peers would then never
 * answer. The call waits for its own peers alone, since those of another call may start that one
 * only when this one is complete.
 */
bool planning_progress(operation_t *operation)
{
    scheduled_t *scheduled = &operation->scheduled;
    const module_t *module = operation->call.module;
    if (scheduled->plan == NULL && !plan_on_topology(operation)) {
        return false;
    }
    const plan_t *plan = scheduled->plan;
    for (; plan != NULL && scheduled->handshakes_begun < plan->peer_count;
         scheduled->handshakes_begun++) {
        if (!handshake_begin(&module->wireup->handshakes,
                             plan->peers[scheduled->handshakes_begun])) {
            return false;
        }
    }
    if (module->wireup != NULL && !handshakes_progress(&module->wireup->handshakes)) {
        return false;
    }
    if (plan == NULL) {
        return true;
    }
    for (; scheduled->handshakes_done < plan->peer_count; scheduled->handshakes_done++) {
        if (module->team->peers[plan->peers[scheduled->handshakes_done]]->endpoint == NULL) {
            return true;
        }
    }
    scheduled->state = SCHEDULED_CONNECTED;
    if (call_gpu(scheduled->call) != NULL && operation->routing.route != ROUTE_ROUNDS) {
        start_ucx_if_needed(plan, module->team);
    }
    return true;
}

tiling_t planning_tiling(const operation_t *operation)
{
    const call_t *call = operation->scheduled.call;
    const scheduled_t *scheduled = &operation->scheduled;
    const plan_t *plan = scheduled->plan;
    const size_t tile_bytes = scheduled->decision.choice.tile_bytes;
    if (scheduled->blocks != NULL) {
        return tiling_create_irregular(plan, scheduled->offsets, scheduled->received_offsets,
                                       tile_bytes);
    }
    const int blocks = call->function->collective == ALLTOALL ? plan->ranks : plan->blocks;
    return tiling_create(blocks, call->vector_bytes, scheduled->offsets, tile_bytes);
}

void planning_release(operation_t *operation)
{
    scheduled_t *scheduled = &operation->scheduled;
    if (scheduled->plan != NULL) {
        planner_give_back(operation->call.module->planner, scheduled->plan);
    }
    if (scheduled->workspace != NULL) {
        workspace_give_back(&gpuring.spare_workspaces, scheduled->workspace);
    }
    free(scheduled->pair_sequences);
}
