/* Rings and chains. They visit one node after the other, whatever the ranks' numbers. */
#include "algorithms/stage.h"

typedef struct {
    group_t group;
    int channel; /* the local index at which it enters the first node */
} ring_t;

/*
 * The member at a place on the ring. Channel c passes through a node from local index c, and
 * through odd nodes backwards. So channels leave a node at different ranks, and neighbouring nodes
 * meet at equal local indices, which share a rail.
 */
static int member_at(ring_t ring, int place)
{
    place = wrap(place, ring.group.size);
    const tier_t *nodes = ring.group.nodes;
    if (nodes == NULL) {
        return place;
    }
    const int node = tier_cluster_of(nodes, place);
    const int along = place - nodes->start[node];
    const int local = node % 2 == 0 ? ring.channel + along : ring.channel - 1 - along;
    return nodes->start[node] + wrap(local, tier_size(nodes, node));
}

static int own_place(ring_t ring)
{
    const tier_t *nodes = ring.group.nodes;
    int place =
        nodes == NULL ? ring.group.self : nodes->start[tier_cluster_of(nodes, ring.group.self)];
    while (member_at(ring, place) != ring.group.self) {
        place++;
    }
    return place;
}

/* One of several rings that run side by side, each with its part of every block. */
typedef struct {
    ring_t ring;
    int direction;
    int self;
    int weight; /* of the partial result that it receives next */
} lane_t;

/* After size - 1 steps, member r holds block r reduced over the group. */
static void run_rings(plan_builder_t *plan, group_t group, blocks_t blocks, int directions)
{
    const int count = group.channels * directions;
    lane_t *lanes = plan_temporary(plan, count, sizeof *lanes);
    if (lanes == NULL) {
        return;
    }
    for (int i = 0; i < count; i++) {
        const ring_t ring = {group, i / directions};
        lanes[i] = (lane_t){ring, i % directions == 0 ? +1 : -1, own_place(ring), 0};
    }
    for (int step = 0; step < group.size - 1; step++) {
        plan_begin_round(plan, step);
        for (int i = 0; i < count; i++) {
            const lane_t lane = lanes[i];
            const int next = member_at(lane.ring, lane.self + lane.direction);
            const int previous = member_at(lane.ring, lane.self - lane.direction);
            const int sent = member_at(lane.ring, lane.self - lane.direction * (step + 1));
            const int reduced = member_at(lane.ring, lane.self - lane.direction * (step + 2));
            plan_offer(plan, member(group, next), part(block(blocks, sent), i, count));
            /* The block that comes now began with the owner of the one that leaves. */
            lanes[i].weight += weight_of(group, sent, 1);
            plan_reduce_from(plan, weight_of(group, group.self, 1),
                             (party_t){member(group, previous), lanes[i].weight},
                             part(block(blocks, reduced), i, count));
        }
    }
}

/*
 * Adds a walk through all members to the critical path; each hop is a round of `lanes` messages. A
 * walk that starts anywhere on a ring may cross every boundary, and one along a chain all but one.
 * Lanes share their launches, so with several, the slowest link can hold up every step.
 */
static void cost_of_walk(cost_t *cost, const fabric_t *fabric, double share, int lanes, bool ring)
{
    const int most = fabric->size - 1;
    const int crossings = lanes > 1 ? most : MIN(fabric->nodes.count - !ring, most);
    const int nodes = fabric->nodes.count > 1 ? crossings : 0;
    const int pods = fabric->pods.count > 1 ? MIN(fabric->pods.count - !ring, nodes) : 0;
    const int hops[] = {[SAME_NODE] = most - nodes, [SAME_POD] = nodes - pods, [OTHER_POD] = pods};
    for (reach_t reach = SAME_NODE; reach <= OTHER_POD; reach++) {
        round_t hop = hop_round(fabric, reach, share);
        hop.inside *= lanes;
        hop.outside *= lanes;
        hop.reduced *= lanes;
        hop.ranks = MIN(lanes, fabric->nodes.largest);
        cost_add_path(cost, fabric, hops[reach], hop);
    }
}

static void cost_of_rings(cost_t *cost, const fabric_t *fabric, int directions)
{
    const int lanes = fabric->channels * directions;
    round_t step = shift_round(fabric, 1, 1.0 / fabric->size / lanes);
    step.inside *= lanes;
    step.outside *= lanes;
    step.reduced *= lanes;
    step.ranks = MIN(lanes, fabric->nodes.largest);
    cost_add_load(cost, fabric, fabric->size - 1, step);
    cost_of_walk(cost, fabric, step.share, lanes, true);
}

static void ring_reduce_scatter(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    run_rings(plan, group, blocks, 1);
}

static void ring_cost(cost_t *cost, const fabric_t *fabric)
{
    cost_of_rings(cost, fabric, 1);
}

static void double_ring_reduce_scatter(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    run_rings(plan, group, blocks, 2);
}

static void double_ring_cost(cost_t *cost, const fabric_t *fabric)
{
    cost_of_rings(cost, fabric, 2);
}

static void chain_reduce(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    const int behind = group.size - 1 - group.self; /* members */
    if (behind > 0) {
        plan_begin_round(plan, behind - 1);
        plan_reduce_from(plan, weight_of(group, group.self, 1),
                         holder_of(group, group.self + 1, group.self + 1, behind), blocks.whole);
    }
    if (group.self > 0) {
        plan_begin_round(plan, behind);
        plan_offer(plan, neighbour(group, -1), blocks.whole);
    }
}

static void chain_cost(cost_t *cost, const fabric_t *fabric)
{
    cost_add_load(cost, fabric, 1, shift_round(fabric, 1, 1));
    cost_of_walk(cost, fabric, 1, 1, false);
}

/* Each block travels by itself, the nearest first, so that the root's link is never idle. */
static void chain_gather(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    for (int owner = group.self; owner < group.size; owner++) {
        if (owner > group.self) {
            plan_begin_round(plan, owner - group.self - 1);
            plan_receive(plan, neighbour(group, +1), block(blocks, owner));
        }
        if (group.self > 0) {
            plan_begin_round(plan, owner - group.self);
            plan_offer(plan, neighbour(group, -1), block(blocks, owner));
        }
    }
}

static void chain_gather_cost(cost_t *cost, const fabric_t *fabric)
{
    round_t load = gather_round(fabric);
    load.inside = load.inside > 0 ? fabric->size - 1 : 0;
    cost_add_load(cost, fabric, 1, load);
    const fabric_t copies = fabric->mirrored ? *fabric : fabric_mirrored(fabric);
    cost_of_walk(cost, &copies, load.share, 1, false);
}

const algorithm_t algorithm_ring = {
    .name = "ring",
    .collectives = SERVES_UNROOTED | SERVES_ROOTED,
    .reduce_scatter = {ring_reduce_scatter, linear_rounds, ring_cost},
    .reduce = {chain_reduce, linear_rounds, chain_cost},
    .gather = {chain_gather, linear_rounds, chain_gather_cost},
    .has_channels = true,
};

const algorithm_t algorithm_double_ring = {
    .name = "double_ring",
    .collectives = SERVES_UNROOTED,
    .reduce_scatter = {double_ring_reduce_scatter, linear_rounds, double_ring_cost},
};
