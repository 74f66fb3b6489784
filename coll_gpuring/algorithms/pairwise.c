/*
 * Alltoall in batches. At distance d, every member sends to the one d places on, and each batch of
 * distances is a round. That bounds the messages that meet at one port.
 */
#include "algorithms/algorithm.h"

enum {
    /* Of grouped_mesh: enough messages to cover a link's latency, and fewer where pods share it. */
    WIDE_BATCH = 16,
    NARROW_BATCH = 4,
};

static bool is_among(slice_t members, int member)
{
    return members.first <= member && member < members.first + members.count;
}

/* Exchanges with the members, this rank among them, but not with those that are left out. */
static void run_lane(const exchange_group_t *exchange, slice_t members, slice_t left_out, int batch)
{
    const int self = exchange->self - members.first;
    for (int distance = 1; distance < members.count; distance++) {
        plan_begin_round(exchange->plan, (distance - 1) / batch);
        const int ahead = members.first + wrap(self + distance, members.count);
        const int behind = members.first + wrap(self - distance, members.count);
        if (!is_among(left_out, ahead)) {
            exchange_send(exchange, ahead);
        }
        if (!is_among(left_out, behind)) {
            exchange_receive(exchange, behind);
        }
    }
}

static void cost_of_lane(cost_t *cost, const fabric_t *fabric, round_t all, int members, int batch)
{
    const double batches = (double)divide_up((size_t)members - 1, (size_t)batch);
    all.inside /= MAX(batches, 1);
    all.outside /= MAX(batches, 1);
    cost_add_rounds(cost, fabric, batches, all);
}

static void pairwise(const exchange_group_t *exchange)
{
    run_lane(exchange, (slice_t){0, exchange->size}, (slice_t){0}, 1);
}

static void pairwise_cost(cost_t *cost, const fabric_t *fabric)
{
    cost_of_lane(cost, fabric, exchange_round(fabric), fabric->size, 1);
}

static void grouped_mesh(const exchange_group_t *exchange)
{
    run_lane(exchange, exchange->pod, (slice_t){0}, WIDE_BATCH);
    if (exchange->pod.count < exchange->size) {
        run_lane(exchange, (slice_t){0, exchange->size}, exchange->pod, NARROW_BATCH);
    }
}

/* The lanes run side by side, but on the same links, so each delays the other. */
static void grouped_mesh_cost(cost_t *cost, const fabric_t *fabric)
{
    round_t near = exchange_round(fabric);
    if (fabric->pods.count == 1) {
        cost_of_lane(cost, fabric, near, fabric->size, WIDE_BATCH);
        return;
    }
    round_t far = near;
    far.inside = far.in_pod = 0;
    near.outside *= near.in_pod;
    near.crosses_pods = false;
    far.outside -= near.outside;

    const double steps = cost->steps;
    cost_of_lane(cost, fabric, near, fabric->pods.largest, WIDE_BATCH);
    cost->steps = steps; /* the other lane has more */
    cost_of_lane(cost, fabric, far, fabric->size, NARROW_BATCH);
}

const algorithm_t algorithm_pairwise = {
    .name = "pairwise",
    .collectives = SERVES_EXCHANGES,
    .exchange = {pairwise, pairwise_cost, .batch = 1},
};

const algorithm_t algorithm_grouped_mesh = {
    .name = "grouped_mesh",
    .collectives = SERVES_EXCHANGES,
    .exchange = {grouped_mesh, grouped_mesh_cost, WIDE_BATCH},
};
