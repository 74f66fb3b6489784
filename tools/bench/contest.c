#include "contest.h"

#include <math.h>

#include "algorithms/select/rules.h"
#include "common/component.h"
#include "payload.h"
#include "support/error.h"

enum {
    MOST_RULES_FOUND = 48 /* with their conditions, more might not fit a setting's value */
};

typedef struct {
    const arguments_t *arguments;
    MPI_Comm comm;
    int ranks;
    string_t conditions; /* this job's layout and memory, as a rule gives them */
    struct found_rule {
        collective_t collective;
        const algorithm_t *algorithm;
        size_t least, most; /* payloads */
    } rules[MOST_RULES_FOUND];
    int rule_count;
} contest_t;

/* The time is infinite if the algorithm cannot run here. NULL stands for the model's choice. */
static bool measure(const contest_t *contest, trial_t trial, const algorithm_t *algorithm,
                    result_t *result)
{
    MPI_Info info;
    MPI_Info_create(&info);
    const string_t rule =
        string_of("%s%s", algorithm != NULL ? algorithm->name : "auto", contest->conditions.text);
    MPI_Info_set(info, "gpuring_algorithm", rule.text);
    MPI_Comm_set_info(contest->comm, info);
    MPI_Info_free(&info);
    if (!trial_run(&trial, result)) {
        return FAIL("%s of %zu bytes: %s", trial.subject->name, trial.bytes, error_cause());
    }
    if (result->findings.was_refused) {
        result->timing.seconds = INFINITY;
    }
    return true;
}

/* All ranks have the same times, and so find the same one. NULL if none beats the model's choice.
 */
static bool find_winner(const contest_t *contest, trial_t trial, collective_t collective,
                        const algorithm_t **winner)
{
    result_t chosen;
    result_t other;
    if (!measure(contest, trial, NULL, &chosen)) {
        return false;
    }
    *winner = NULL;
    double best = chosen.timing.seconds / LEAST_GAIN;
    for (const algorithm_t *const *row = algorithms; *row != NULL; row++) {
        if (!((*row)->collectives & SERVES(collective))) {
            continue;
        }
        if (!measure(contest, trial, *row, &other)) {
            return false;
        }
        /* Rank 0 decides, since a schedule's name may differ where ranks run it differently. */
        int is_another = strcmp(other.findings.schedule.text, chosen.findings.schedule.text) != 0;
        MPI_Bcast(&is_another, 1, MPI_INT, 0, MPI_COMM_WORLD);
        if (is_another && other.timing.seconds < best) {
            best = other.timing.seconds;
            *winner = *row;
        }
    }
    /* The best of many was partly lucky, so it must win a second time. */
    if (*winner != NULL &&
        !(measure(contest, trial, NULL, &chosen) && measure(contest, trial, *winner, &other))) {
        return false;
    }
    if (*winner != NULL && other.timing.seconds * LEAST_GAIN > chosen.timing.seconds) {
        *winner = NULL;
    }
    return true;
}

static bool add_rule(contest_t *contest, struct found_rule rule)
{
    struct found_rule *last =
        contest->rule_count > 0 ? &contest->rules[contest->rule_count - 1] : NULL;
    if (last != NULL && last->collective == rule.collective && last->algorithm == rule.algorithm &&
        last->most + 1 == rule.least) {
        last->most = rule.most;
    } else if (contest->rule_count < MOST_RULES_FOUND) {
        contest->rules[contest->rule_count++] = rule;
    } else {
        return FAIL("there would be more than %d rules; take a larger --factor", MOST_RULES_FOUND);
    }
    return true;
}

/* A size stands for those up to halfway to the next, on a logarithmic scale. */
static bool sweep(contest_t *contest, const subject_t *subject, collective_t collective)
{
    const arguments_t *arguments = contest->arguments;
    const size_t blocks = payloads_in_vector(collective, contest->ranks);
    /* Short calls have no schedule to choose. */
    const size_t least_payload = find_component()->small_bytes() + 1;
    size_t below = arguments->least_bytes / blocks;
    for (size_t bytes = arguments->least_bytes; bytes <= arguments->most_bytes;
         bytes *= (size_t)arguments->factor) {
        const size_t above = (size_t)((double)bytes * sqrt((double)arguments->factor)) / blocks;
        const trial_t trial = {subject,           contest->comm, bytes,
                               arguments->memory, BY_MPI,        .budget = arguments->budget};
        struct found_rule rule = {collective, NULL, MAX(below + 1, least_payload), above};
        if (bytes / blocks >= least_payload &&
            !(find_winner(contest, trial, collective, &rule.algorithm) &&
              (rule.algorithm == NULL || add_rule(contest, rule)))) {
            return false;
        }
        below = above;
    }
    return true;
}

static void print_rules(const contest_t *contest, FILE *settings)
{
    fputs("# These beat the model's choice, and hold only for the layout and the memory that they "
          "name.\n"
          "coll_gpuring_algorithm = ",
          settings);
    for (int i = 0; i < contest->rule_count; i++) {
        const struct found_rule *rule = &contest->rules[i];
        fprintf(settings, "%s%s:%s@%zu-%zu%s", i > 0 ? "," : "", collective_names[rule->collective],
                rule->algorithm->name, rule->least, rule->most, contest->conditions.text);
    }
    fputs("\n", settings);
}

bool hold_contests(const arguments_t *arguments, int nodes, FILE *settings)
{
    contest_t contest = {.arguments = arguments};
    MPI_Comm_dup(MPI_COMM_WORLD, &contest.comm);
    MPI_Comm_size(contest.comm, &contest.ranks);
    contest.conditions = string_of("@%dnodes@%dranks@%s", nodes, contest.ranks,
                                   arguments->memory == IN_HOST ? "host" : "device");
    unsigned done = 0;
    bool ok = true;
    for (int i = 0; ok && i < arguments->subject_count; i++) {
        collective_t collective;
        if (is_routed_by_payload(arguments->subjects[i], &collective) &&
            !(done & SERVES(collective))) {
            done |= SERVES(collective);
            ok = sweep(&contest, arguments->subjects[i], collective);
        }
    }
    MPI_Comm_free(&contest.comm);
    if (contest.rule_count > 0) {
        print_rules(&contest, settings);
    }
    return ok;
}
