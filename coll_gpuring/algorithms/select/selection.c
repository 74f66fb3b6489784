#include "algorithms/select/selection.h"

#include <math.h>

#include "algorithms/irregular.h"
#include "algorithms/one_launch.h"
#include "algorithms/plan/tiling.h"
#include "algorithms/stage.h"
#include "cuda/flagged.h"

enum {
    LEAST_TILE_BYTES = 16 << 10,
    MOST_TILES_PER_PIPELINE = 32,  /* that hold scratch at once */
    SOCKET_BLOCK_BYTES = 32 << 10, /* of a tile, per rank: below this, messages cost too much */
    SOCKET_TILES = 16,
    /*
     * An irregular call's tile has four slots, and as much again in place or where it bounces. So
     * tiles of a sixteenth take half of the pool.
     */
    IRREGULAR_TILES_PER_POOL = 16,
    /* A rank with more long blocks takes more memory, or else all ranks would need short slices. */
    MOST_SLICES_PER_TILE = 32,
    /* Of a rank's share of the vector. A longer one gains too little to be taken off the GPU. */
    MOST_HOST_SHARE_BYTES = 32 << 10,
};

/* The model is too rough for a gain below this to be worth a further pipeline's memory. */
static const double LEAST_GAIN = 1.02;

/* Costs that are equal on paper differ in rounding; the registry's order must still decide. */
static bool beats(const choice_t *a, const choice_t *b)
{
    return a->price < b->price * (1 - 1e-9);
}

static void keep_better(choice_t *best, choice_t candidate)
{
    if (beats(&candidate, best)) {
        *best = candidate;
    }
}

/*
 * TCP serves the connections that share a NIC in bursts, and a cycle waits for the last of them. So
 * such a call needs enough tiles. Where nodes forward the data, every hop waits anew, which
 * bench/network finds to cost this much.
 */
static const double FORWARDING_IN_BURSTS = 1.2;

static bool shares_sockets(const topology_t *topology, const schedule_t *schedule)
{
    return topology->sockets && topology->nodes.clusters > 1 &&
           topology->nodes.largest > topology->nics &&
           (schedule->hierarchy.levels > 1 || schedule->algorithm->needs_nodes);
}

static size_t longest_tile(const question_t *question, const schedule_t *schedule)
{
    if (!shares_sockets(question->topology, schedule)) {
        return SIZE_MAX;
    }
    const size_t share = question->bytes / SOCKET_TILES;
    const size_t least = (size_t)question->topology->size * SOCKET_BLOCK_BYTES;
    return MAX(share, least);
}

static int stride_for(collective_t collective, const cost_t *cost)
{
    /* An exchange's rounds exist to bound the messages under way, so they must not overlap. */
    if (collective_is_exchange(collective) && cost->steps > 1) {
        return (int)cost->steps + 1;
    }
    return cost->scratch_bytes > 0 ? (int)cost->steps / MOST_TILES_PER_PIPELINE + 1 : 1;
}

/* A call takes at most half of the pool, so that the next one can start beside it. */
static bool fits_pool(const question_t *question, const cost_t *cost,
                      const pipelining_t *pipelining, size_t tiles)
{
    const double alignment_margin = 1.01;
    return alignment_margin * cost_pool_bytes(cost, pipelining, tiles) <=
           (double)question->tuning->scratch_bytes / 2;
}

static choice_t with_tiles(const question_t *question, const schedule_t *schedule,
                           size_t tile_bytes, bool *fits)
{
    const size_t tiles = divide_up(question->bytes, tile_bytes);
    const cost_t cost =
        schedule_cost(question->topology, &question->tuning->model, schedule, question->collective,
                      (double)question->bytes / (double)tiles);
    pipelining_t pipelining = {USUAL_PIPELINES, stride_for(question->collective, &cost)};
    /* A user's tile size may leave room for just one. */
    if (question->tuning->tile_bytes > 0 && !fits_pool(question, &cost, &pipelining, tiles)) {
        pipelining.pipelines = 1;
    }
    const double network_bytes = MAX(cost.network_bytes[INBOUND], cost.network_bytes[OUTBOUND]);
    choice_t choice = {.schedule = *schedule,
                       .tile_bytes = tile_bytes,
                       .pipelining = pipelining,
                       .seconds = cost_seconds(&cost, &pipelining, tiles),
                       .steps = cost.steps,
                       .network_bytes = (double)tiles * network_bytes};
    *fits = fits_pool(question, &cost, &pipelining, tiles);

    while (++pipelining.pipelines <= MOST_PIPELINES &&
           fits_pool(question, &cost, &pipelining, tiles)) {
        const double seconds = cost_seconds(&cost, &pipelining, tiles);
        if (seconds * LEAST_GAIN < choice.seconds) {
            choice.pipelining = pipelining;
            choice.seconds = seconds;
        }
    }
    /* Not cost.launch: waiting for a shared GPU takes time, but none of the host's. */
    const double issuing = question->tuning->model.launch * 1e-6 / 2;
    choice.price = choice.seconds + (double)(tiles - 1) * pipelining.stride * issuing;
    if (shares_sockets(question->topology, schedule) && question->topology->nodes.clusters > 2 &&
        collective_has_root(question->collective) && tiles > 1) {
        choice.price *= FORWARDING_IN_BURSTS;
    }
    return choice;
}

choice_t predict_schedule(const question_t *question, const schedule_t *schedule, size_t tile_bytes)
{
    bool fits;
    return with_tiles(question, schedule, tile_bytes, &fits);
}

static bool may_fold_on_host(const question_t *question)
{
    const tier_t *nodes = &question->topology->nodes;
    return nodes->clusters > 1 && collective_is_of_the_five(question->collective) &&
           question->bytes <= (size_t)nodes->smallest * MOST_HOST_SHARE_BYTES;
}

static choice_t with_best_tiles(const question_t *question, schedule_t schedule)
{
    schedule.folds_on_host = false;
    const size_t blocks =
        collective_has_blocks(question->collective) ? (size_t)question->topology->size : 1;
    const size_t forced = question->tuning->tile_bytes;
    size_t tile_bytes = MAX(forced > 0 ? forced : LEAST_TILE_BYTES, blocks * TILING_GRAIN);
    bool fits;
    choice_t best = with_tiles(question, &schedule, tile_bytes, &fits);
    while (forced == 0 && fits && tile_bytes < question->bytes &&
           2 * tile_bytes <= longest_tile(question, &schedule)) {
        tile_bytes *= 2;
        const choice_t larger = with_tiles(question, &schedule, tile_bytes, &fits);
        /* Of equal prices, take the fewer tiles. */
        if (fits && !beats(&best, &larger)) {
            best = larger;
        }
    }
    if (fits && tile_bytes >= question->bytes && may_fold_on_host(question)) {
        schedule.folds_on_host = true;
        keep_better(&best, predict_schedule(question, &schedule, tile_bytes));
    }
    return best;
}

static bool is_too_large(const algorithm_t *algorithm, int members)
{
    return algorithm->most_members > 0 && members > algorithm->most_members;
}

static const char *size_obstacle(const question_t *question, const algorithm_t *algorithm,
                                 int members)
{
    return collective_reduces(collective_forwards(question->collective)) &&
                   is_too_large(algorithm, members)
               ? "it would fold too many ranks in one kernel"
               : NULL;
}

/* The model knows no congestion, so it must not be left to choose thousands of messages at once. */
static bool floods(const question_t *question, const algorithm_t *algorithm, int members)
{
    return collective_is_exchange(question->collective) && is_too_large(algorithm, members);
}

static const char *level_obstacle(const question_t *question, const hierarchy_t *hierarchy,
                                  int level, const algorithm_t *algorithm)
{
    const collective_t forwards = collective_forwards(question->collective);
    const bool reduces = collective_reduces(forwards);
    const bool top = level == hierarchy->levels - 1;
    if (!stage_exists(algorithm, top || !reduces ? forwards : REDUCE_SCATTER)) {
        return reduces && stage_exists(algorithm, ALLREDUCE)
                   ? "it serves only the top level of an allreduce"
                   : "it does not serve this collective";
    }
    return size_obstacle(question, algorithm,
                         schedule_group_size(question->topology, hierarchy, level));
}

/* An exchange routes by the digits of a virtual rank, so all clusters of a tier must have the same
 * size. */
static const char *tier_obstacle(const question_t *question, hierarchy_t hierarchy)
{
    for (int level = 0; level < hierarchy.levels - 1; level++) {
        const tier_t *tier = hierarchy.tiers[level];
        if (collective_is_exchange(question->collective) && tier->smallest != tier->largest) {
            return level == 0 ? "the nodes differ in size" : "the pods differ in size";
        }
    }
    return NULL;
}

static choice_t best_flat(const question_t *question, const algorithm_t *algorithm)
{
    const topology_t *topology = question->topology;
    schedule_t schedule = {algorithm, {.levels = 1}, {algorithm}, .channels = 1};
    if (!algorithm->has_channels || collective_has_root(question->collective)) {
        return with_best_tiles(question, schedule);
    }
    const int forced = question->tuning->channels;
    const int useful =
        topology->nodes.clusters > 1 ? MIN(topology->nics, topology->nodes.smallest) : 1;
    choice_t best = {.price = INFINITY};
    for (schedule.channels = MAX(forced, 1); schedule.channels <= (forced > 0 ? forced : useful);
         schedule.channels++) {
        keep_better(&best, with_best_tiles(question, schedule));
    }
    return best;
}

/* What a free level runs until it is settled: something in few steps, for groups of any size. */
static const algorithm_t *provisional_algorithm(collective_t collective)
{
    if (collective_is_exchange(collective)) {
        return &algorithm_grouped_mesh;
    }
    if (collective_forwards(collective) == GATHER) {
        return &algorithm_binomial;
    }
    return &algorithm_rhd;
}

/* The levels' costs nearly add up, so each free level is settled by itself, from the top down. */
static choice_t best_levels(const question_t *question, const algorithm_t *algorithm,
                            hierarchy_t hierarchy)
{
    schedule_t schedule = {algorithm, hierarchy, .channels = 1};
    const rule_t *rule = question->rule;
    choice_t refusal = {0};
    bool is_free[MAX_LEVELS] = {false};
    for (int level = 0; level < hierarchy.levels; level++) {
        const algorithm_t *wanted = rule != NULL && rule->levels[level] != NULL
                                        ? rule->levels[level]
                                        : algorithm->fixed_levels[level];
        const char *obstacle =
            wanted != NULL ? level_obstacle(question, &hierarchy, level, wanted) : NULL;
        if (obstacle != NULL) {
            refusal = (choice_t){.refused = wanted, .obstacle = obstacle};
        }
        is_free[level] = wanted == NULL || obstacle != NULL;
        schedule.levels[level] =
            is_free[level] ? provisional_algorithm(question->collective) : wanted;
    }

    for (int level = hierarchy.levels - 1; level >= 0; level--) {
        choice_t best = {.schedule = schedule, .price = INFINITY};
        for (const algorithm_t *const *row = algorithms; is_free[level] && *row != NULL; row++) {
            if (level_obstacle(question, &hierarchy, level, *row) == NULL &&
                !floods(question, *row,
                        schedule_group_size(question->topology, &hierarchy, level))) {
                schedule.levels[level] = *row;
                keep_better(&best, with_best_tiles(question, schedule));
            }
        }
        schedule = best.schedule;
    }
    choice_t choice = with_best_tiles(question, schedule);
    choice.refused = refusal.refused;
    choice.obstacle = refusal.obstacle;
    return choice;
}

static int named_levels(const question_t *question)
{
    return question->rule != NULL ? question->rule->level_count : 0;
}

static choice_t best_composite(const question_t *question, const algorithm_t *algorithm)
{
    const topology_t *topology = question->topology;
    const int least = MAX(named_levels(question), 2);
    const int most = named_levels(question) < 2 && topology->pods.clusters > 1 ? MAX_LEVELS : least;
    choice_t best = {.price = INFINITY};
    for (int levels = least; levels <= most; levels++) {
        const hierarchy_t hierarchy = algorithm->hierarchy(topology, levels);
        if (tier_obstacle(question, hierarchy) == NULL) {
            keep_better(&best, best_levels(question, algorithm, hierarchy));
        }
    }
    return best;
}

/* A shape also runs cycle by cycle, as on the host, where a further step costs far more. */
static const double LEAST_GAIN_OF_A_STEP = 1.1;

/* The price is infinite if the words of no shape fit half of their pool. */
static choice_t best_shape(const question_t *question)
{
    const algorithm_t *named = question->rule != NULL ? question->rule->levels[0] : NULL;
    const size_t tile_bytes = MAX(question->bytes, TILING_GRAIN);
    choice_t best = {.price = INFINITY};
    for (const algorithm_t *const *shape = one_launch_shapes; *shape != NULL; shape++) {
        if (!((*shape)->collectives & SERVES(question->collective)) ||
            (named != NULL && named != *shape)) {
            continue;
        }
        const schedule_t schedule = {&algorithm_one_launch, {.levels = 1}, {*shape}, .channels = 1};
        const cost_t cost = schedule_cost(question->topology, &question->tuning->model, &schedule,
                                          question->collective, (double)question->bytes);
        const bool fits = cost.edge_bytes * FLAGGED_EXPANSION <=
                          (double)flagged_pool_bytes(question->tuning->scratch_bytes) / 2;
        const choice_t choice = predict_schedule(question, &schedule, tile_bytes);
        if (fits && choice.price * LEAST_GAIN_OF_A_STEP < best.price) {
            best = choice;
        }
    }
    return best;
}

static const char *one_launch_obstacle(const question_t *question)
{
    if (!question->tuning->model.mapping) {
        return "coll_gpuring_mapping is 0";
    }
    if (question->tuning->tile_bytes > 0 && question->tuning->tile_bytes < question->bytes) {
        return "the vector is longer than coll_gpuring_tile_bytes";
    }
    return isinf(best_shape(question).price) ? "the vector is too long" : NULL;
}

static const char *obstacle_to(const question_t *question, const algorithm_t *algorithm)
{
    const topology_t *topology = question->topology;
    if (algorithm->order < question->order) {
        return "it is not reproducible";
    }
    const char *obstacle = algorithm->obstacle != NULL ? algorithm->obstacle(topology) : NULL;
    if (obstacle != NULL) {
        return obstacle;
    }
    if (algorithm == &algorithm_one_launch) {
        return one_launch_obstacle(question);
    }
    const int levels = MAX(named_levels(question), 2);
    return algorithm_is_flat(algorithm)
               ? size_obstacle(question, algorithm, topology->size)
               : tier_obstacle(question, algorithm->hierarchy(topology, levels));
}

static choice_t best_of(const question_t *question, const algorithm_t *algorithm)
{
    if (algorithm == &algorithm_one_launch) {
        return best_shape(question);
    }
    return algorithm_is_flat(algorithm) ? best_flat(question, algorithm)
                                        : best_composite(question, algorithm);
}

static bool is_only_for_its_order(const question_t *question, const algorithm_t *algorithm)
{
    return algorithm->order == ORDER_BY_RANK_ROUNDING_EACH && question->order == ORDER_ANY &&
           !collective_is_scan(question->collective);
}

/* A stricter order of the caller's goes first, and one combine folds only so many ranks. */
static bool keeps_bits_of_short_calls(const question_t *question)
{
    if (!collective_reduces(question->collective) || collective_is_scan(question->collective)) {
        return false;
    }
    if (question->order == ORDER_BY_RANK_ROUNDING_EACH) {
        return false;
    }
    const topology_t *topology = question->topology;
    return topology->nodes.clusters == 1 && topology->size <= PLAN_MAX_SOURCES &&
           question->bytes <= SAME_BITS_BYTES;
}

/* On one node, or with one rank on each, a hierarchy of nodes would only repeat a flat algorithm.
 */
static bool repeats_flat_algorithm(const topology_t *topology, const algorithm_t *algorithm)
{
    if (algorithm_is_flat(algorithm) || algorithm == &algorithm_one_launch ||
        algorithm == &algorithm_paired) {
        return false;
    }
    return topology->nodes.clusters == 1 ||
           (topology->nodes.largest == 1 && topology->pods.clusters == 1);
}

static choice_t best_of_all(question_t question)
{
    const topology_t *topology = question.topology;
    const bool keeps_bits = keeps_bits_of_short_calls(&question);
    question.rule = NULL;
    choice_t best = {.price = INFINITY};
    for (const algorithm_t *const *row = algorithms; *row != NULL; row++) {
        if (keeps_bits && (*row)->order != ORDER_BY_RANK) {
            continue;
        }
        if (((*row)->collectives & SERVES(question.collective)) &&
            !repeats_flat_algorithm(topology, *row) && obstacle_to(&question, *row) == NULL &&
            !floods(&question, *row, topology->size) && !is_only_for_its_order(&question, *row)) {
            keep_better(&best, best_of(&question, *row));
        }
    }
    return best;
}

static bool mesh_may_replace(const question_t *question, const choice_t *blocking)
{
    const algorithm_t *algorithm = blocking->schedule.algorithm;
    const bool is_forced = question->rule != NULL && question->rule->algorithm == algorithm;
    if (!(algorithm_mesh.collectives & SERVES(question->collective)) ||
        (is_forced && algorithm != &algorithm_mesh)) {
        return false;
    }
    return !collective_reduces(question->collective) || algorithm->order == ORDER_BY_RANK;
}

choice_t select_for_stream(const question_t *question, choice_t blocking)
{
    blocking.is_one_launch_round = schedule_is_one_launch(&blocking.schedule);
    const size_t forced_tile = question->tuning->tile_bytes;
    if (blocking.is_one_launch_round || question->bytes > ONE_LAUNCH_ROUND_BYTES ||
        question->topology->size > ONE_LAUNCH_MOST_RANKS ||
        (forced_tile > 0 && forced_tile < question->bytes) ||
        !mesh_may_replace(question, &blocking)) {
        return blocking;
    }
    const schedule_t mesh = {&algorithm_mesh, {.levels = 1}, {&algorithm_mesh}, .channels = 1};
    choice_t choice = predict_schedule(question, &mesh, MAX(question->bytes, TILING_GRAIN));
    if (question->rule == NULL && collective_is_of_the_five(question->collective) &&
        obstacle_to(question, &algorithm_one_launch) == NULL) {
        choice = best_shape(question);
    }
    choice.is_one_launch_round = true;
    return choice;
}

choice_t select_irregular(const irregular_question_t *question, const tuning_t *tuning)
{
    const algorithm_t *forced = question->rule != NULL ? question->rule->algorithm : NULL;
    const algorithm_t *algorithm = &algorithm_mesh;
    if (forced != NULL && algorithm_is_flat(forced)) {
        algorithm = forced;
    } else if (question->may_be_dense && is_too_large(algorithm, question->ranks)) {
        algorithm = &algorithm_grouped_mesh;
    }
    const size_t tile_bytes = tuning->tile_bytes > 0
                                  ? tuning->tile_bytes
                                  : tuning->scratch_bytes / IRREGULAR_TILES_PER_POOL;
    const size_t slices = (size_t)MIN(MAX(question->degree, 1), MOST_SLICES_PER_TILE);
    const cost_t cost = {.steps = irregular_rounds(algorithm, question->ranks)};
    return (choice_t){.schedule = {algorithm, {.levels = 1}, {algorithm}, .channels = 1},
                      .tile_bytes = MAX(tile_bytes / slices / TILING_GRAIN, 1) * TILING_GRAIN,
                      .pipelining = {USUAL_PIPELINES, .stride = stride_for(ALLTOALLV, &cost)}};
}

static choice_t predict_alltoallv(const question_t *question)
{
    const int ranks = question->topology->size;
    const choice_t chosen = select_irregular(
        &(irregular_question_t){ranks, ranks, true, question->rule}, question->tuning);
    question_t filled = *question;
    filled.bytes = MAX(question->bytes, (size_t)ranks);
    choice_t choice =
        predict_schedule(&filled, &chosen.schedule, chosen.tile_bytes * (size_t)ranks);
    choice.pipelining.pipelines = chosen.pipelining.pipelines;
    choice.pipelining.stride = chosen.pipelining.stride;
    if (question->rule != NULL && question->rule->algorithm == &algorithm_hierarchical) {
        choice.refused = &algorithm_hierarchical;
        choice.obstacle = "it gathers only short blocks, which the model does not cover";
    }
    return choice;
}

choice_t select_schedule(const question_t *question)
{
    if (question->collective == ALLTOALLV) {
        return predict_alltoallv(question);
    }
    const algorithm_t *forced = question->rule != NULL ? question->rule->algorithm : NULL;
    const char *obstacle = forced != NULL ? obstacle_to(question, forced) : NULL;
    if (forced != NULL && obstacle == NULL) {
        return best_of(question, forced);
    }
    choice_t best = best_of_all(*question);
    best.refused = forced;
    best.obstacle = obstacle;
    return best;
}
