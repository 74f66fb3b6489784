/* Makes a plan of a schedule: composes its steps, says what the rank gives and gets, and lowers. */
#include "algorithms/composition.h"

#include "algorithms/irregular.h"
#include "support/error.h"

/* What a rank holds where the others hold the whole vector: its block, or as the root all of it. */
static range_t own_part(const plan_t *plan, const plan_request_t *request)
{
    if (!collective_has_blocks(request->collective)) {
        bool has_all = !collective_has_root(request->collective) || request->rank == request->root;
        has_all &= request->collective != EXSCAN || request->rank > 0;
        return plan_block_range(plan, 0, has_all);
    }
    int own = 0;
    while (plan->block_owner[own] != request->rank) {
        own++;
    }
    return plan_block_range(plan, own, own + 1);
}

static contract_t contract_of(const plan_t *plan, const plan_request_t *request)
{
    const collective_t collective = request->collective;
    contract_t contract = {.buffers = request->buffers,
                           .source = collective == BCAST ? request->root : -1};
    if (collective_is_exchange(collective)) {
        contract.input = plan_block_range(plan, 0, plan->inputs);
        contract.output =
            plan_block_range(plan, plan->outputs.first, plan->outputs.first + plan->outputs.count);
        contract.overwrites_input = request->buffers == BUFFERS_IN_PLACE;
        contract.whole_blocks = true;
        return contract;
    }
    const bool gathers = collective_forwards(collective) == GATHER;
    const bool has_whole = !gathers || request->rank == request->root;
    const range_t whole = plan_block_range(plan, 0, has_whole ? plan->blocks : 0);
    const range_t own = own_part(plan, request);
    const bool narrows = collective_reduces(collective) || collective == SCATTER;
    contract.input = narrows ? whole : own;
    contract.output = narrows ? own : whole;
    if (collective == SCATTER && has_whole && request->buffers == BUFFERS_IN_PLACE) {
        contract.output = (range_t){0, 0};
    }
    return contract;
}

static bool assemble(plan_builder_t *builder, const topology_t *topology,
                     const plan_request_t *request, plan_t *plan)
{
    const collective_t forwards = collective_forwards(request->collective);
    plan->ranks = request->pattern != NULL ? request->pattern->ranks : topology->size;
    if (forwards == ALLTOALLV) {
        compose_irregular(builder, request, plan);
    } else if (forwards == ALLTOALL) {
        compose_exchange(builder, topology, request, plan);
    } else if (forwards == GATHER) {
        compose_gather(builder, topology, request, plan);
    } else if (collective_is_scan(forwards)) {
        compose_scan(builder, topology, request, plan);
    } else {
        compose_reduction(builder, topology, request, plan);
    }
    if (builder->failed) {
        return FAIL("out of host memory for a plan");
    }
    if (forwards != request->collective) {
        plan_reverse(builder, 0, schedule_rounds_from(topology, &request->schedule, forwards, 0));
    }
    contract_t contract = contract_of(plan, request);
    contract.host_network = request->schedule.folds_on_host ? topology : NULL;
    return plan_lower(builder, &contract, plan);
}

plan_t *schedule_plan(const topology_t *topology, const plan_request_t *request)
{
    plan_builder_t builder = {.rank = request->rank};
    plan_t *plan = allocate(1, sizeof *plan);
    if (plan != NULL && !assemble(&builder, topology, request, plan)) {
        plan_destroy(plan);
        plan = NULL;
    }
    plan_builder_release(&builder);
    return plan;
}
