#include "crossover.h"

#include <math.h>

#include "common/component.h"
#include "payload.h"
#include "support/error.h"

enum {
    LEAST_SMALL_BYTES = 256,
    MOST_SMALL_BYTES = 256 << 10 /* that the short route holds */
};

static bool change_setting(const char *name, const char *text)
{
    const char *flaw = find_component()->change_setting(name, text);
    return flaw == NULL || FAIL("%s", flaw);
}

static bool set_small_bytes(size_t bytes)
{
    return change_setting("small_bytes", string_of("%zu", bytes).text);
}

/* On a fresh communicator, since a shared area is sized at its communicator's first short call. */
static bool measure(trial_t trial, size_t small_bytes, result_t *result)
{
    if (!set_small_bytes(small_bytes)) {
        return false;
    }
    MPI_Comm_dup(MPI_COMM_WORLD, &trial.comm);
    if (!trial_run(&trial, result)) {
        return FAIL("%s of %zu bytes: %s", trial.subject->name, trial.bytes, error_cause());
    }
    MPI_Comm_free(&trial.comm);
    return true;
}

/* How much faster calls are if small_bytes includes their payload, as a geometric mean. It is 0 if
 * that changes no route. */
static bool measure_gain(const arguments_t *arguments, size_t payload, double *gain)
{
    int ranks;
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    double logarithms = 0;
    int compared = 0;
    for (int i = 0; i < arguments->subject_count; i++) {
        collective_t collective;
        if (!is_routed_by_payload(arguments->subjects[i], &collective)) {
            continue;
        }
        const trial_t trial = {arguments->subjects[i],
                               .bytes = payload * payloads_in_vector(collective, ranks),
                               .memory = arguments->memory, .budget = arguments->budget};
        result_t as_short;
        result_t scheduled;
        if (!measure(trial, payload, &as_short) || !measure(trial, payload / 2, &scheduled)) {
            return false;
        }
        /* Where both ran the same schedule, their difference is noise. */
        if (strcmp(as_short.findings.schedule.text, scheduled.findings.schedule.text) != 0) {
            logarithms += log(scheduled.timing.seconds / as_short.timing.seconds);
            compared++;
        }
    }
    *gain = compared > 0 ? exp(logarithms / compared) : 0;
    /* Rank 0 decides, since a schedule's name may differ between ranks. */
    MPI_Bcast(gain, 1, MPI_DOUBLE, 0, MPI_COMM_WORLD);
    return true;
}

static bool raise_while_short_wins(const arguments_t *arguments, size_t *bytes)
{
    for (size_t larger = *bytes; larger < MOST_SMALL_BYTES;) {
        larger = MIN(2 * larger, MOST_SMALL_BYTES);
        double gain;
        if (!measure_gain(arguments, larger, &gain)) {
            return false;
        }
        if (gain >= LEAST_GAIN) {
            *bytes = larger;
        } else if (gain > 0) {
            break;
        }
    }
    return true;
}

static bool lower_while_schedules_win(const arguments_t *arguments, size_t *bytes)
{
    while (*bytes > LEAST_SMALL_BYTES) {
        double gain;
        if (!measure_gain(arguments, *bytes, &gain)) {
            return false;
        }
        if (gain == 0 || gain * LEAST_GAIN > 1) {
            break;
        }
        *bytes = MAX(*bytes / 2, LEAST_SMALL_BYTES);
    }
    return true;
}

bool fit_small_bytes(const arguments_t *arguments, FILE *settings)
{
    const size_t of_job = find_component()->small_bytes();
    const size_t first = MIN(MAX(of_job, LEAST_SMALL_BYTES), MOST_SMALL_BYTES);
    size_t bytes = first;
    if (!change_setting("route", "auto")) {
        return false;
    }
    if (!raise_while_short_wins(arguments, &bytes)) {
        return false;
    }
    if (bytes == first && !lower_while_schedules_win(arguments, &bytes)) {
        return false;
    }
    fprintf(settings, "coll_gpuring_small_bytes = %zu\n", bytes);
    return set_small_bytes(bytes);
}
