#include "output.h"

#include "counts.h"

enum {
    MOST_RANKS_COUNTED = 32
};

string_t describe_question(const question_t *question)
{
    const topology_t *topology = question->topology;
    string_t text = {""};
    string_add(&text, "%s of %s on %d rank%s", collective_names[question->collective],
               format_bytes((double)question->bytes).text, topology->size,
               topology->size == 1 ? "" : "s");
    if (topology->nodes.clusters > 1) {
        string_add(&text, ", %d nodes", topology->nodes.clusters);
    }
    if (topology->pods.clusters > 1) {
        string_add(&text, ", %d pods", topology->pods.clusters);
    }
    return text;
}

string_t describe_schedule(const schedule_t *schedule)
{
    string_t text = schedule_name(schedule);
    if (schedule->channels > 1) {
        string_add(&text, ", %d channels", schedule->channels);
    }
    return text;
}

choice_t choice_of_job(const question_t *question)
{
    question_t rounded = *question;
    rounded.bytes = size_class(question->bytes);
    const choice_t choice = select_schedule(&rounded);
    choice_t exact = predict_schedule(question, &choice.schedule, choice.tile_bytes);
    exact.pipelining = choice.pipelining;
    exact.refused = choice.refused;
    exact.obstacle = choice.obstacle;
    return exact;
}

/* Of many ranks, the first and last seats from the root on stand for all. */
static int nth_counted_rank(const topology_t *topology, int root, int nth)
{
    const int counted = MIN(topology->size, MOST_RANKS_COUNTED);
    return topology->rank_at[wrap(topology->vrank_of[root] + nth - counted / 2, topology->size)];
}

bool print_counts(const question_t *question, const choice_t *choice, int rank, int root,
                  int max_blocks)
{
    if (!can_count(question, choice)) {
        printf("per rank: too many launches to count\n");
        return true;
    }
    const topology_t *topology = question->topology;
    const int ranks = rank >= 0 ? 1 : MIN(topology->size, MOST_RANKS_COUNTED);
    counts_t most = {0};
    for (int i = 0; i < ranks; i++) {
        counts_t counts;
        if (!count_call(question, choice, rank >= 0 ? rank : nth_counted_rank(topology, root, i),
                        root, max_blocks, &counts)) {
            return false;
        }
        most = (counts_t){MAX(most.launches, counts.launches), MAX(most.messages, counts.messages),
                          MAX(most.pool_bytes, counts.pool_bytes)};
    }
    printf("per rank: %zu launches, %zu messages and %s of the pool, for a warm call on GPUs\n",
           most.launches, most.messages, format_bytes((double)most.pool_bytes).text);
    return true;
}

static void print_row(const question_t *question, const choice_t *choice, bool chosen)
{
    const double tiles = (double)divide_up(question->bytes, choice->tile_bytes);
    printf("%c %-42s %10s %7.0f %10s %7.0f %10s\n", chosen ? '*' : ' ',
           describe_schedule(&choice->schedule).text, format_seconds(choice->seconds).text,
           choice->steps, format_bytes(choice->network_bytes).text, tiles,
           format_bytes((double)question->bytes / tiles).text);
}

void print_table(const question_t *question, const choice_t *chosen, bool by_schedule)
{
    printf("%s, as the cost model predicts it\n\n", describe_question(question).text);
    printf("  %-42s %10s %7s %10s %7s %10s\n", "algorithm", "time", "steps", "network", "tiles",
           "tile");
    for (const algorithm_t *const *row = algorithms; *row != NULL; row++) {
        if (!((*row)->collectives & SERVES(question->collective))) {
            continue;
        }
        const rule_t only = {.algorithm = *row};
        question_t forced = *question;
        forced.rule = &only;
        const bool is_chosen = *row == chosen->schedule.algorithm;
        const choice_t choice = is_chosen ? *chosen : choice_of_job(&forced);
        if (choice.refused == *row) {
            printf("  %-42s does not apply: %s\n", (*row)->name, choice.obstacle);
        } else {
            print_row(question, &choice, is_chosen);
        }
    }
    printf("\nchoice: %s", describe_schedule(&chosen->schedule).text);
    if (chosen->refused != NULL) {
        printf(" (not %s: %s)", chosen->refused->name, chosen->obstacle);
    } else if (question->rule != NULL) {
        printf(" (forced)");
    } else if (!by_schedule) {
        printf(question->collective == ALLTOALLV
                   ? " (but blocks this short go through Open MPI's point-to-point layer)"
                   : " (but this call goes to the stock components)");
    }
    if (chosen->schedule.folds_on_host) {
        printf("\non GPUs, the CPU runs the steps between nodes");
    }
    printf("\nnetwork: bytes through the busiest node's NICs, in the busier direction\n");
}
