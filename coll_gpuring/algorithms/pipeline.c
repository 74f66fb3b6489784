/* A ring between the nodes, whose every step overlaps a mesh inside them. */
#include "algorithms/stage.h"

static const char *pipeline_obstacle(const topology_t *topology)
{
    if (topology->nodes.smallest != topology->nodes.largest) {
        return "the nodes differ in size";
    }
    if (topology->nodes.largest > PLAN_MAX_SOURCES) {
        return "a node has too many ranks";
    }
    return NULL;
}

static void pipeline_reduce_scatter(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    const int nodes = group.nodes->clusters;
    const int width = group.size / nodes;
    const int node = group.self / width;
    const int local = group.self % width;
    const group_t neighbours = {
        .size = width, .self = local, .ranks = &group.ranks[group.self - local]};

    position_t cuts[PLAN_MAX_SOURCES + 1] = {0};
    for (int round = 0; round < nodes; round++) {
        const int row = wrap(node - round - 1, nodes) * width;
        for (int i = 0; i <= width; i++) {
            cuts[i] = block_run(blocks, row, row + i).end;
        }
        const blocks_t row_blocks = {{cuts[0], cuts[width]}, width, cuts, NULL};
        plan_begin_round(plan, round);
        algorithm_mesh.reduce_scatter.build(plan, neighbours, row_blocks);
        if (round > 0) {
            plan_offer(plan, neighbour(group, +width), block(blocks, row + width + local));
            const party_t earlier_nodes = {neighbour(group, -width), .weight = round * width};
            plan_reduce_from(plan, width, earlier_nodes, block(blocks, row + local));
        }
    }
}

static int pipeline_rounds(group_t group)
{
    return group.nodes->clusters;
}

static void pipeline_cost(cost_t *cost, const fabric_t *fabric)
{
    const int nodes = fabric->nodes.count;
    round_t mesh = mesh_round(fabric, 1.0 / fabric->size);
    mesh.outside = 0;
    mesh.reduced = fabric->nodes.largest - 1;
    cost_add_path(cost, fabric, 1, mesh);
    cost_add_load(cost, fabric, nodes, mesh);

    round_t ring = shift_round(fabric, fabric->nodes.largest, mesh.share);
    cost_add_load(cost, fabric, nodes - 1, ring);
    ring.inside = mesh.inside;
    cost_add_path(cost, fabric, nodes - 1, ring);
}

const algorithm_t algorithm_pipeline = {
    .name = "pipeline",
    .collectives = SERVES_UNROOTED,
    .obstacle = pipeline_obstacle,
    .reduce_scatter = {pipeline_reduce_scatter, pipeline_rounds, pipeline_cost},
    .needs_nodes = true,
};
