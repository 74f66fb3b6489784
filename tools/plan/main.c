/* gpuring-plan: what gpuring would do for a call, without a job. */
#include <errno.h>

#include "arguments.h"
#include "common/options.h"
#include "output.h"
#include "route.h"
#include "support/error.h"

enum {
    MOST_RANKS_DRAWN = 256,
    MOST_BARS = 50000
};

static bool save_timeline(const char *path, const question_t *question, const choice_t *choice,
                          const simulation_t *simulation)
{
    FILE *svg = strcmp(path, "-") == 0 ? stdout : fopen(path, "w");
    if (svg == NULL) {
        return FAIL("%s", strerror(errno));
    }
    draw_timeline(svg, question, choice, simulation);
    const bool written = !ferror(svg);
    return ((svg == stdout || fclose(svg) == 0) && written) || FAIL("%s", strerror(errno));
}

/* The file is opened last, so that a failure leaves an earlier picture as it was. */
static bool draw(const arguments_t *arguments, const question_t *question, const choice_t *choice)
{
    simulation_t simulation = {0};
    const bool drawn = (question->topology->size <= MOST_RANKS_DRAWN ||
                        FAIL("a picture can have at most %d ranks", MOST_RANKS_DRAWN)) &&
                       simulate(question, choice, arguments->root, &simulation) &&
                       (simulation.activities.count <= MOST_BARS ||
                        FAIL("the picture would have %d bars; take a smaller size or layout",
                             simulation.activities.count)) &&
                       save_timeline(arguments->svg, question, choice, &simulation);
    free(simulation.activities.items);
    return drawn || FAIL("--svg \"%s\": %s", arguments->svg, error_cause());
}

static bool print_answer(const arguments_t *arguments, const question_t *question,
                         const choice_t *choice, planned_route_t route)
{
    if (arguments->rank >= 0) {
        if (!print_listing(question, choice, arguments->rank, arguments->root)) {
            return false;
        }
    } else if (route == BY_SHORT_ROUTE && arguments->svg == NULL) {
        print_short_call(question, &arguments->settings);
        return true;
    } else {
        print_table(question, choice, route != BY_OPEN_MPI);
    }
    if (!print_counts(question, choice, arguments->rank, arguments->root,
                      arguments->settings.max_blocks)) {
        return false;
    }
    print_route_remark(route);
    return true;
}

static bool answer(const arguments_t *arguments)
{
    const settings_t *settings = &arguments->settings;
    const collective_t collective = arguments->collective;
    const bool by_block = collective_has_blocks(collective) && !collective_reduces(collective);
    const size_t blocks = by_block ? (size_t)arguments->topology->size : 1;
    const size_t payload = divide_up(arguments->bytes, blocks);
    arguments->topology->has_gpus = true;
    const question_t question = {
        arguments->topology,
        &settings->tuning,
        collective,
        arguments->bytes,
        rules_match(&settings->rules, collective, payload, arguments->topology),
        settings->reproducible && collective_reduces(collective) ? ORDER_BY_RANK : ORDER_ANY};
    const choice_t choice = choice_of_job(&question);

    if (arguments->svg != NULL && !draw(arguments, &question, &choice)) {
        return false;
    }
    if (arguments->svg != NULL && strcmp(arguments->svg, "-") == 0) {
        return true;
    }
    return print_answer(arguments, &question, &choice, planned_route(&question, settings, payload));
}

int main(int argc, char **argv)
{
    arguments_t arguments;
    if (!parse_arguments(argc, argv, &arguments)) {
        fprintf(
            stderr,
            "gpuring-plan: %s\nUsage: gpuring-plan COLLECTIVE SIZE --nodes LAYOUT; see --help\n",
            error_cause());
        return EXIT_USAGE;
    }
    const bool ok = (arguments.answered || answer(&arguments)) &&
                    (fflush(stdout) == 0 || FAIL("standard output: %s", strerror(errno)));
    topology_destroy(arguments.topology);
    if (!ok) {
        fprintf(stderr, "gpuring-plan: %s\n", error_cause());
    }
    return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
