#include "algorithms/select/cost.h"

#include "support/array.h"

/* What `auto` stands for, in microseconds and GB/s. docs/settings.md has their sources. */
enum {
    SIGNAL_LATENCY = 2,
    NVLINK_BANDWIDTH = 370,
    PCIE_BANDWIDTH = 24,
    OWN_GPU_BANDWIDTH = 1400,
    CONTEXT_SWITCH_LATENCY = 50,
    CPU_BANDWIDTH = 10, /* of one core, as it folds or copies */
};

double model_launch(const model_t *model, const topology_t *topology)
{
    if (!topology_takes_turns(topology)) {
        return model->launch * 1e-6;
    }
    return topology->ranks_per_gpu * (model->launch + CONTEXT_SWITCH_LATENCY) * 1e-6;
}

double model_reduction(const model_t *model, const topology_t *topology, double operand_bytes)
{
    return seconds_for(operand_bytes, model->reduce_bandwidth / topology->ranks_per_gpu);
}

double model_host_reduction(double operand_bytes)
{
    return seconds_for(operand_bytes, CPU_BANDWIDTH);
}

double model_network_seconds(const model_t *model, const topology_t *topology, double bytes,
                             double bandwidth)
{
    const double messages = topology->sockets ? bytes / SOCKET_SEGMENT_BYTES : 1;
    return MAX(messages, 1) * model->gap * 1e-6 + seconds_for(bytes, bandwidth);
}

static double usual_peer_bandwidth(const model_t *model, const topology_t *topology, bool is_pcie)
{
    /* Data for TCP passes through the host, and the work in a node should overlap with it there. */
    if (topology->sockets && topology->nodes.clusters > 1) {
        return model->links[LINK_HOST].bandwidth;
    }
    const int sharers = topology->ranks_per_gpu;
    if (sharers >= topology->nodes.largest && sharers > 1) {
        return (double)OWN_GPU_BANDWIDTH / sharers;
    }
    return (double)(is_pcie ? PCIE_BANDWIDTH : NVLINK_BANDWIDTH) / sharers;
}

static link_t peer_link(const model_t *model, const topology_t *topology, bool is_pcie)
{
    link_t link = model->links[LINK_PEER];
    if (link.latency == 0) {
        link.latency = model_launch(model, topology) * 1e6 + SIGNAL_LATENCY;
    }
    if (link.bandwidth == 0) {
        link.bandwidth = usual_peer_bandwidth(model, topology, is_pcie);
    }
    return link;
}

link_t model_link(const model_t *model, const topology_t *topology, reach_t reach)
{
    if (reach == SAME_NODE) {
        return topology->split_nodes ? model->links[LINK_HOST]
                                     : peer_link(model, topology, topology->pcie);
    }
    link_t link = model->links[topology->sockets ? LINK_SOCKET : LINK_RDMA];
    if (reach == OTHER_POD) {
        link.latency = MAX(link.latency, model->links[LINK_POD].latency);
        link.bandwidth = MIN(link.bandwidth, model->links[LINK_POD].bandwidth);
    }
    return link;
}

link_t model_clique_link(const model_t *model, const topology_t *topology)
{
    return peer_link(model, topology, false);
}

/* The way through the host has a copy by the CPU at each end. */
static double detour_bandwidth(const model_t *model)
{
    return MIN(model->links[LINK_HOST].bandwidth, CPU_BANDWIDTH);
}

bool model_avoids_bridges(const model_t *model, const topology_t *topology)
{
    return topology->has_bridges && detour_bandwidth(model) > model->bridge_bandwidth;
}

double model_trunk_bandwidth(const model_t *model, const topology_t *topology)
{
    const double of_gpu =
        model_link(model, topology, SAME_NODE).bandwidth * topology->ranks_per_gpu;
    if (!topology->has_bridges) {
        return of_gpu;
    }
    return MIN(of_gpu, MAX(model->bridge_bandwidth, detour_bandwidth(model)));
}

/* Of a node's other members, the share that lies beyond the trunk. */
static double beyond_trunk(const fabric_t *fabric)
{
    const int members = fabric->nodes.largest;
    return fabric->branch > 0 ? (double)(members - fabric->branch) / (members - 1) : 0;
}

static bool spans_nodes(const fabric_t *fabric)
{
    return fabric->nodes.count > 1;
}

static bool spans_pods(const fabric_t *fabric)
{
    return fabric->pods.count > 1;
}

reach_t fabric_reach(const fabric_t *fabric, int distance)
{
    if (!spans_nodes(fabric) || distance < fabric->nodes.alignment) {
        return SAME_NODE;
    }
    if (!spans_pods(fabric) || distance < fabric->pods.alignment) {
        return SAME_POD;
    }
    return OTHER_POD;
}

round_t shift_round(const fabric_t *fabric, int distance, double share)
{
    const int nearest = MIN(distance, fabric->size - distance);
    const int leaving = spans_nodes(fabric) ? MIN(nearest, fabric->nodes.largest) : 0;
    return (round_t){.share = share,
                     .inside = leaving < fabric->nodes.largest,
                     .on_trunk = MIN(nearest, fabric->branch),
                     .outside = leaving,
                     .ranks = leaving,
                     .crosses_pods = spans_pods(fabric),
                     .reduced = 1};
}

round_t pair_round(const fabric_t *fabric, int distance, double share)
{
    if (fabric_reach(fabric, distance) == SAME_NODE) {
        const bool stays_in_branch = fabric->branch % (2 * distance) == 0;
        return (round_t){.share = share,
                         .inside = 1,
                         .on_trunk = stays_in_branch ? 0 : MIN(distance, fabric->branch),
                         .reduced = 1};
    }
    round_t round = shift_round(fabric, distance, share);
    round.crosses_pods = fabric_reach(fabric, distance) == OTHER_POD;
    return round;
}

round_t star_round(const fabric_t *fabric, double share)
{
    return (round_t){.share = share,
                     .inside = fabric->nodes.largest - 1,
                     .on_trunk = beyond_trunk(fabric),
                     .outside = fabric->size - fabric->nodes.smallest, /* the root may be there */
                     .ranks = 1,
                     .crosses_pods = spans_pods(fabric),
                     .inward = true,
                     .reduced = fabric->size - 1};
}

round_t mesh_round(const fabric_t *fabric, double share)
{
    round_t round = star_round(fabric, share);
    round.ranks = fabric->nodes.largest;
    round.outside = round.ranks * (fabric->size - round.ranks);
    round.on_trunk *= fabric->branch;
    round.inward = false;
    return round;
}

static round_t of_blocks(const fabric_t *fabric, round_t round)
{
    const int others = fabric->size - fabric->nodes.largest;
    const int near = fabric->pods.smallest - fabric->nodes.largest;
    round.in_pod = spans_pods(fabric) && near > 0 ? (double)near / others : 0;
    return copying(round);
}

round_t exchange_round(const fabric_t *fabric)
{
    return of_blocks(fabric, mesh_round(fabric, 1.0 / fabric->size));
}

round_t gather_round(const fabric_t *fabric)
{
    return of_blocks(fabric, star_round(fabric, 1.0 / fabric->size));
}

round_t hop_round(const fabric_t *fabric, reach_t reach, double share)
{
    return (round_t){.share = share,
                     .inside = reach == SAME_NODE,
                     .on_trunk = fabric->branch > 0,
                     .outside = reach != SAME_NODE,
                     .ranks = 1,
                     .crosses_pods = reach == OTHER_POD && spans_pods(fabric),
                     .inward = true,
                     .reduced = 1};
}

round_t copying(round_t round)
{
    round.reduced = 0;
    return round;
}

fabric_t fabric_mirrored(const fabric_t *fabric)
{
    fabric_t mirrored = *fabric;
    mirrored.mirrored = !fabric->mirrored;
    return mirrored;
}

/* What one round asks of each resource, in seconds. */
typedef struct {
    double link, nic, reducer;
    double launch_gap, flight;
} demand_t;

/* Of the busiest rank's link, or its share of the trunk if that is less. */
static link_t link_in_node(const fabric_t *fabric, round_t round)
{
    if (fabric->is_clique) {
        return model_clique_link(fabric->model, fabric->topology);
    }
    link_t link = model_link(fabric->model, fabric->topology, SAME_NODE);
    if (round.on_trunk > 0) {
        const double trunk = model_trunk_bandwidth(fabric->model, fabric->topology);
        link.bandwidth = MIN(link.bandwidth, trunk / (round.on_trunk * fabric->groups_per_trunk));
    }
    return link;
}

static demand_t demand_of(const fabric_t *fabric, round_t round)
{
    const double bytes = round.share * fabric->bytes;
    const double gap = fabric->model->gap * 1e-6;
    demand_t demand = {0};
    if (round.inside > 0) {
        const link_t link = link_in_node(fabric, round);
        const double spans = round.inside * fabric->groups_per_rank;
        demand.launch_gap = fabric->model->mapping ? gap : 0;
        demand.link = spans * (gap - demand.launch_gap + seconds_for(bytes, link.bandwidth));
        demand.flight = MAX(link.latency * 1e-6 - gap, 0);
    }
    if (round.outside > 0) {
        const link_t link =
            model_link(fabric->model, fabric->topology, round.crosses_pods ? OTHER_POD : SAME_POD);
        const double owners = round.ranks * fabric->groups_per_node / fabric->groups_per_rank;
        /* Over TCP, UCX spreads a long message over the NICs, and sends all others on the first. */
        double usable = owners;
        if (fabric->topology->sockets) {
            usable = bytes >= SOCKET_SEGMENT_BYTES ? fabric->topology->nics : 1;
        }
        const double nics = MIN(fabric->topology->nics, usable);
        const link_t near = model_link(fabric->model, fabric->topology, SAME_POD);
        const double bandwidth =
            1 / ((1 - round.in_pod) / link.bandwidth + round.in_pod / near.bandwidth);
        demand.nic = round.outside * fabric->groups_per_node / nics *
                     model_network_seconds(fabric->model, fabric->topology, bytes, bandwidth);
        const double saved = fabric->folds_on_host ? fabric->model->launch : 0;
        demand.flight = MAX((link.latency - saved) * 1e-6 - gap, 0);
    }
    if (!fabric->mirrored) {
        const double operand_bytes = round.reduced * fabric->groups_per_rank * bytes;
        demand.reducer = fabric->folds_on_host
                             ? model_host_reduction(operand_bytes)
                             : model_reduction(fabric->model, fabric->topology, operand_bytes);
    }
    return demand;
}

void cost_add_path(cost_t *cost, const fabric_t *fabric, double count, round_t round)
{
    const demand_t demand = demand_of(fabric, round);
    cost->steps += round.inside + round.outside > 0 ? count : 0;
    cost->path +=
        count * (demand.reducer + demand.launch_gap + demand.link + demand.nic + demand.flight);
}

void cost_add_load(cost_t *cost, const fabric_t *fabric, double count, round_t round)
{
    const demand_t demand = demand_of(fabric, round);
    for (int direction = INBOUND; direction <= OUTBOUND; direction++) {
        if (!round.inward || direction == (fabric->mirrored ? OUTBOUND : INBOUND)) {
            cost->link_load[direction] += count * demand.link;
            cost->nic_load[direction] += count * demand.nic;
            cost->network_bytes[direction] +=
                count * round.outside * fabric->groups_per_node * round.share * fabric->bytes;
        }
    }
    cost->flight = MAX(cost->flight, count > 0 ? demand.flight : 0);
    cost->launch_gap = MAX(cost->launch_gap, count > 0 ? demand.launch_gap : 0);
    cost->reduce_load += count * demand.reducer;

    /* A span from the node lands in the window. One for the network may need room at both ends. */
    const double spans = round.inside + (round.outside > 0 ? 2 * round.outside / round.ranks : 0);
    cost->edge_bytes += count * spans * fabric->groups_per_rank * round.share * fabric->bytes;
}

void cost_add_rounds(cost_t *cost, const fabric_t *fabric, double count, round_t round)
{
    cost_add_path(cost, fabric, count, round);
    cost_add_load(cost, fabric, count, round);
}

double cost_seconds(const cost_t *cost, const pipelining_t *pipelining, size_t tiles)
{
    const double launches = pipelining->stride; /* that a further tile adds */
    const double link =
        MAX(cost->link_load[INBOUND], cost->link_load[OUTBOUND]) + launches * cost->launch_gap;
    const double nic = MAX(cost->nic_load[INBOUND], cost->nic_load[OUTBOUND]);
    const double load = MAX(MAX(link, nic), cost->reduce_load);
    const double first =
        MAX(cost->path, cost->reduce_load + MAX(link, nic) + cost->flight) + cost->launch;

    /* The pipelines share the resources, and each uses them one after the other. */
    const size_t later_in_pipeline = (tiles - 1) / (size_t)pipelining->pipelines;
    const double cycles = cost->reduce_load + link + nic + launches * cost->flight;
    const double by_resources = (double)(tiles - 1) * MAX(load, launches * cost->launch);
    const double by_pipelines = (double)later_in_pipeline * cycles;
    return first + MAX(by_resources, by_pipelines);
}

double cost_pool_bytes(const cost_t *cost, const pipelining_t *pipelining, size_t tiles)
{
    const size_t slots = pipelining_slots(pipelining);
    const size_t depth = pipelining_depth(pipelining, (int)cost->steps + 1);
    return (double)MIN(tiles, slots) * cost->edge_bytes +
           (double)MIN(tiles, depth) * cost->scratch_bytes;
}
