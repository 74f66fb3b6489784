#include "algorithms/cost.h"

#include "support/array.h"

link_t model_link(const model_t *model, const topology_t *topology, reach_t reach)
{
    if (reach == SAME_NODE) {
        return model->links[topology->split_nodes ? LINK_HOST : LINK_PEER];
    }
    link_t link = model->links[topology->sockets ? LINK_SOCKET : LINK_RDMA];
    if (reach == OTHER_POD) {
        link.latency = GREATER(link.latency, model->links[LINK_POD].latency);
        link.bandwidth = LESSER(link.bandwidth, model->links[LINK_POD].bandwidth);
    }
    return link;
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
    return !spans_nodes(fabric) || distance < fabric->nodes.alignment ? SAME_NODE
           : !spans_pods(fabric) || distance < fabric->pods.alignment ? SAME_POD
                                                                      : OTHER_POD;
}

round_t shift_round(const fabric_t *fabric, int distance, double share)
{
    const int nearest = LESSER(distance, fabric->size - distance);
    const int leaving = spans_nodes(fabric) ? LESSER(nearest, fabric->nodes.largest) : 0;
    return (round_t){.share = share,
                     .inside = leaving < fabric->nodes.largest,
                     .outside = leaving,
                     .ranks = leaving,
                     .crosses_pods = spans_pods(fabric),
                     .reduced = 1};
}

round_t pair_round(const fabric_t *fabric, int distance, double share)
{
    if (fabric_reach(fabric, distance) == SAME_NODE) {
        return (round_t){.share = share, .inside = 1, .reduced = 1};
    }
    round_t round = shift_round(fabric, distance, share);
    round.crosses_pods = fabric_reach(fabric, distance) == OTHER_POD;
    return round;
}

round_t star_round(const fabric_t *fabric, double share)
{
    return (round_t){.share = share,
                     .inside = fabric->nodes.largest - 1,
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
    double until_arrival, flight;
    double operand_bytes;
} demand_t;

static demand_t demand_of(const fabric_t *fabric, round_t round)
{
    const double bytes = round.share * fabric->bytes;
    const double gap = fabric->model->gap * 1e-6;
    demand_t demand = {0};
    if (round.inside > 0) {
        const link_t link = model_link(fabric->model, fabric->topology, SAME_NODE);
        demand.link =
            round.inside * fabric->groups_per_rank * (gap + seconds_for(bytes, link.bandwidth));
        demand.flight = GREATER(link.latency * 1e-6 - gap, 0);
        demand.until_arrival = demand.link + demand.flight;
    }
    if (round.outside > 0) {
        const link_t link =
            model_link(fabric->model, fabric->topology, round.crosses_pods ? OTHER_POD : SAME_POD);
        const double owners = round.ranks * fabric->groups_per_node / fabric->groups_per_rank;
        /* Over TCP, UCX spreads a long message over the NICs, and sends all others on the first. */
        const double usable = !fabric->topology->sockets      ? owners
                              : bytes >= SOCKET_SEGMENT_BYTES ? fabric->topology->nics
                                                              : 1;
        const double nics = LESSER(fabric->topology->nics, usable);
        const link_t near = model_link(fabric->model, fabric->topology, SAME_POD);
        const double seconds = seconds_for(bytes * (1 - round.in_pod), link.bandwidth) +
                               seconds_for(bytes * round.in_pod, near.bandwidth);
        demand.nic = round.outside * fabric->groups_per_node / nics * (gap + seconds);
        demand.flight = GREATER(link.latency * 1e-6 - gap, 0);
        demand.until_arrival = GREATER(demand.until_arrival, demand.nic + demand.flight);
    }
    if (!fabric->mirrored) {
        demand.operand_bytes = round.reduced * fabric->groups_per_rank * bytes;
        demand.reducer = seconds_for(demand.operand_bytes, fabric->model->reduce_bandwidth);
    }
    return demand;
}

void cost_add_path(cost_t *cost, const fabric_t *fabric, double count, round_t round)
{
    const demand_t demand = demand_of(fabric, round);
    cost->steps += round.inside + round.outside > 0 ? count : 0;
    cost->path += count * (demand.until_arrival + demand.reducer);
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
    cost->flight = GREATER(cost->flight, count > 0 ? demand.flight : 0);
    if (count * round.outside > 0) {
        cost->longest_network_message =
            GREATER(cost->longest_network_message, round.share * fabric->bytes);
    }
    cost->reduce_load += count * demand.reducer;
    cost->operand_bytes += count * demand.operand_bytes;
}

void cost_add_rounds(cost_t *cost, const fabric_t *fabric, double count, round_t round)
{
    cost_add_path(cost, fabric, count, round);
    cost_add_load(cost, fabric, count, round);
}

double cost_period(const cost_t *cost)
{
    double period = cost->reduce_load;
    for (int direction = INBOUND; direction <= OUTBOUND; direction++) {
        period = GREATER(period, GREATER(cost->link_load[direction], cost->nic_load[direction]));
    }
    return period;
}

double cost_seconds(const cost_t *cost, double tiles)
{
    const double period = cost_period(cost);
    return GREATER(cost->path, period + cost->flight) + (tiles - 1) * period;
}
