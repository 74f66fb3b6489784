#include "algorithms/selection.h"

#include <math.h>

#include "algorithms/stage.h"
#include "algorithms/tiling.h"

enum {
    LEAST_TILE_BYTES = 16 << 10,
    LEAST_WINDOW = 4,
    /* TCP copies a message at both ends, which overlaps the link only if it is short. */
    LONGEST_SOCKET_MESSAGE = 32 << 10,
};

/* Costs that are equal on paper differ in rounding; the registry's order must still decide. */
static bool beats(const choice_t *a, const choice_t *b)
{
    return a->seconds < b->seconds * (1 - 1e-9);
}

static void keep_better(choice_t *best, choice_t candidate)
{
    if (beats(&candidate, best)) {
        *best = candidate;
    }
}

static choice_t with_tiles(const question_t *question, const schedule_t *schedule,
                           size_t tile_bytes, bool *fits)
{
    const double tiles = (double)divide_up(question->bytes, tile_bytes);
    const double bytes = (double)question->bytes / tiles;
    const cost_t cost = schedule_cost(question->topology, &question->tuning->model, schedule,
                                      question->collective, bytes);

    /* A tile needs room for partial results, for packed offers, and for the operands it fetches. */
    const double scratch = 2 * bytes + cost.operand_bytes;
    *fits = LEAST_WINDOW * scratch <= (double)question->tuning->scratch_bytes &&
            !(question->topology->sockets && cost.longest_network_message > LONGEST_SOCKET_MESSAGE);

    /* Without a root, a tile keeps its place in every rank's window for the whole critical path. */
    const double windows = collective_has_root(question->collective) ? 0 : tiles / MAX_WINDOW;
    const double seconds = cost_seconds(&cost, tiles);

    /* Twice the tiles that cover the critical path, since real links jitter. */
    const double period = cost_period(&cost);
    const double window = period > 0 ? 2 * cost.path / period + 2 : LEAST_WINDOW;
    return (choice_t){
        .schedule = *schedule,
        .tile_bytes = tile_bytes,
        .window = (int)LESSER(GREATER(window, LEAST_WINDOW), MAX_WINDOW),
        .seconds = GREATER(seconds, windows * cost.path),
        .steps = cost.steps,
        .network_bytes = tiles * GREATER(cost.network_bytes[INBOUND], cost.network_bytes[OUTBOUND]),
    };
}

choice_t predict_schedule(const question_t *question, const schedule_t *schedule, size_t tile_bytes)
{
    bool fits;
    return with_tiles(question, schedule, tile_bytes, &fits);
}

static choice_t with_best_tiles(const question_t *question, const schedule_t *schedule)
{
    const size_t blocks =
        collective_has_blocks(question->collective) ? (size_t)question->topology->size : 1;
    const size_t forced = question->tuning->tile_bytes;
    size_t tile_bytes = GREATER(forced > 0 ? forced : LEAST_TILE_BYTES, blocks * TILING_GRAIN);
    bool fits;
    choice_t best = with_tiles(question, schedule, tile_bytes, &fits);
    while (forced == 0 && fits && tile_bytes < question->bytes) {
        tile_bytes *= 2;
        const choice_t larger = with_tiles(question, schedule, tile_bytes, &fits);
        /* Of equal times, take the fewer tiles. */
        if (fits && !beats(&best, &larger)) {
            best = larger;
        }
    }
    return best;
}

static const char *size_obstacle(const algorithm_t *algorithm, int members)
{
    return algorithm->most_members > 0 && members > algorithm->most_members
               ? "it would fold too many ranks in one kernel"
               : NULL;
}

static const char *level_obstacle(const question_t *question, const hierarchy_t *hierarchy,
                                  int level, const algorithm_t *algorithm)
{
    const bool top = level == hierarchy->levels - 1;
    if (!stage_exists(algorithm,
                      top ? collective_forwards(question->collective) : REDUCE_SCATTER)) {
        return "it serves only the top level of an allreduce";
    }
    return size_obstacle(algorithm, schedule_group_size(question->topology, hierarchy, level));
}

static choice_t best_flat(const question_t *question, const algorithm_t *algorithm)
{
    const topology_t *topology = question->topology;
    schedule_t schedule = {algorithm, {.levels = 1}, {algorithm}, .channels = 1};
    if (!algorithm->has_channels || collective_has_root(question->collective)) {
        return with_best_tiles(question, &schedule);
    }
    const int forced = question->tuning->channels;
    const int useful =
        topology->nodes.clusters > 1 ? LESSER(topology->nics, topology->nodes.smallest) : 1;
    choice_t best = {.seconds = INFINITY};
    for (schedule.channels = GREATER(forced, 1);
         schedule.channels <= (forced > 0 ? forced : useful); schedule.channels++) {
        keep_better(&best, with_best_tiles(question, &schedule));
    }
    return best;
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
        schedule.levels[level] = is_free[level] ? &algorithm_rhd : wanted;
    }

    for (int level = hierarchy.levels - 1; level >= 0; level--) {
        choice_t best = {.schedule = schedule, .seconds = INFINITY};
        for (const algorithm_t *const *row = algorithms; is_free[level] && *row != NULL; row++) {
            if (level_obstacle(question, &hierarchy, level, *row) == NULL) {
                schedule.levels[level] = *row;
                keep_better(&best, with_best_tiles(question, &schedule));
            }
        }
        schedule = best.schedule;
    }
    choice_t choice = with_best_tiles(question, &schedule);
    choice.refused = refusal.refused;
    choice.obstacle = refusal.obstacle;
    return choice;
}

static choice_t best_composite(const question_t *question, const algorithm_t *algorithm)
{
    const topology_t *topology = question->topology;
    const int named = question->rule != NULL ? question->rule->level_count : 0;
    const int least = GREATER(named, 2);
    const int most = named < 2 && topology->pods.clusters > 1 ? MAX_LEVELS : least;
    choice_t best = {.seconds = INFINITY};
    for (int levels = least; levels <= most; levels++) {
        keep_better(&best,
                    best_levels(question, algorithm, algorithm->hierarchy(topology, levels)));
    }
    return best;
}

static const char *obstacle_to(const algorithm_t *algorithm, const topology_t *topology)
{
    const char *obstacle = algorithm->obstacle != NULL ? algorithm->obstacle(topology) : NULL;
    return obstacle != NULL ? obstacle : size_obstacle(algorithm, topology->size);
}

static choice_t best_of(const question_t *question, const algorithm_t *algorithm)
{
    return algorithm_is_flat(algorithm) ? best_flat(question, algorithm)
                                        : best_composite(question, algorithm);
}

choice_t select_schedule(const question_t *question)
{
    const topology_t *topology = question->topology;
    const algorithm_t *forced = question->rule != NULL ? question->rule->algorithm : NULL;
    const char *obstacle = forced != NULL ? obstacle_to(forced, topology) : NULL;
    if (forced != NULL && obstacle == NULL) {
        return best_of(question, forced);
    }

    /* On one node, or with one rank on each, a hierarchy would only repeat a flat algorithm. */
    const bool layered = topology->nodes.clusters > 1 &&
                         (topology->nodes.largest > 1 || topology->pods.clusters > 1);
    question_t open = *question;
    open.rule = NULL;
    choice_t best = {.seconds = INFINITY};
    for (const algorithm_t *const *row = algorithms; *row != NULL; row++) {
        if (((*row)->collectives & SERVES(question->collective)) &&
            (layered || algorithm_is_flat(*row)) && obstacle_to(*row, topology) == NULL) {
            keep_better(&best, best_of(&open, *row));
        }
    }
    best.refused = forced;
    best.obstacle = obstacle;
    return best;
}
