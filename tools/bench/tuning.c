/*
 * A broadcast between two ranks is one message, whatever the algorithm. So such broadcasts measure
 * the links as gpuring uses them, with its own overhead.
 */
#include "tuning.h"

#include <errno.h>
#include <libgen.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/component.h"
#include "contest.h"
#include "crossover.h"
#include "support/array.h"
#include "support/error.h"
#include "support/text.h"

enum {
    SHORT_BYTES = 512,
    BURST = 32
};

typedef struct {
    MPI_Comm pair;
    char *buffer;
    size_t bytes;
} link_t;

static bool there_and_back(void *context)
{
    const link_t *link = context;
    MPI_Bcast(link->buffer, (int)link->bytes, MPI_BYTE, 0, link->pair);
    MPI_Bcast(link->buffer, (int)link->bytes, MPI_BYTE, 1, link->pair);
    return true;
}

static bool burst(void *context)
{
    const link_t *link = context;
    MPI_Request requests[BURST];
    for (size_t i = 0; i < BURST; i++) {
        MPI_Ibcast(link->buffer + i * SHORT_BYTES, SHORT_BYTES, MPI_BYTE, 0, link->pair,
                   &requests[i]);
    }
    MPI_Waitall(BURST, requests, MPI_STATUSES_IGNORE);
    return true;
}

/* In microseconds and GB/s. */
typedef struct {
    double latency, bandwidth, gap;
} fit_t;

typedef struct {
    fit_t inside, halves, between; /* zero if the job has no such pair of ranks */
    double launch_latency, reduce_bandwidth;
} machine_fit_t;

/* The ranks that give the same number form a pair. All pairs work at once, as in a collective. */
static bool fit_pairs(const arguments_t *arguments, int pair, fit_t *fit)
{
    MPI_Comm pairs;
    MPI_Comm_split(MPI_COMM_WORLD, pair == MPI_UNDEFINED ? MPI_UNDEFINED : 0, 0, &pairs);
    if (pairs == MPI_COMM_NULL) {
        return true;
    }
    link_t link = {.bytes = SHORT_BYTES};
    MPI_Comm_split(pairs, pair, 0, &link.pair);
    const size_t long_bytes = MIN(MAX(arguments->most_bytes, 1 << 20), 1 << 30);
    timing_t short_trip;
    timing_t long_trip;
    timing_t many;
    if (!memory_allocate(arguments->memory, long_bytes, (void **)&link.buffer) ||
        !time_step(pairs, arguments->budget, there_and_back, &link, &short_trip) ||
        !time_step(pairs, arguments->budget, burst, &link, &many)) {
        return false;
    }
    link.bytes = long_bytes;
    if (!time_step(pairs, arguments->budget, there_and_back, &link, &long_trip)) {
        return false;
    }
    /* Noise must not make a long message seem free. */
    const double transfer = MAX(long_trip.seconds - short_trip.seconds, long_trip.seconds / 2);
    *fit = (fit_t){short_trip.seconds / 2 * 1e6, 2 * (double)long_bytes / transfer * 1e-9,
                   MIN(many.seconds / BURST, short_trip.seconds / 2) * 1e6};
    MPI_Comm_free(&link.pair);
    MPI_Comm_free(&pairs);
    return memory_free(arguments->memory, link.buffer);
}

/* The contests then run against the choices that a job with this file would make. */
static bool adopt(FILE *settings, const char *name, double value)
{
    const string_t text = string_of("%.4g", value);
    fprintf(settings, "coll_gpuring_%s = %s\n", name, text.text);
    const char *flaw = find_component()->change_setting(name, text.text);
    return flaw == NULL || FAIL("%s", flaw);
}

static bool adopt_link(FILE *settings, const char *kind, fit_t fit)
{
    return fit.latency == 0 ||
           (adopt(settings, string_of("%s_latency", kind).text, fit.latency) &&
            adopt(settings, string_of("%s_bandwidth", kind).text, fit.bandwidth));
}

/* Of each two kinds of link a machine has one, and gpuring tells which. So both get the figures. */
static bool adopt_all(FILE *settings, const machine_fit_t *fit)
{
    return adopt_link(settings, "peer", fit->inside) && adopt_link(settings, "host", fit->inside) &&
           adopt_link(settings, "rdma", fit->between) &&
           adopt_link(settings, "socket", fit->between) &&
           adopt(settings, "message_gap",
                 fit->inside.gap > 0 ? fit->inside.gap : fit->between.gap) &&
           (fit->halves.bandwidth == 0 ||
            adopt(settings, "bridge_bandwidth", fit->halves.bandwidth)) &&
           adopt(settings, "launch_latency", fit->launch_latency) &&
           adopt(settings, "reduce_bandwidth", fit->reduce_bandwidth);
}

/* An earlier file stays whole until the new one is. */
static bool save(const char *path, const char *text)
{
    fputs(text, stdout);
    char *draft;
    if (asprintf(&draft, "%s.XXXXXX", path) < 0) {
        return FAIL("out of host memory");
    }
    const mode_t mask = umask(0);
    umask(mask);
    const int file = mkstemp(draft);
    const bool is_written =
        file >= 0 && fchmod(file, 0666 & ~mask) == 0 && dprintf(file, "%s", text) >= 0;
    const bool saved = (file >= 0 && close(file) == 0 && is_written && rename(draft, path) == 0) ||
                       FAIL("--tune \"%s\": %s", path, strerror(errno));
    if (!saved && file >= 0) {
        (void)remove(draft);
    }
    free(draft);
    return saved;
}

static bool may_write(const arguments_t *arguments)
{
    const char *path = arguments->tuning_file;
    if (!arguments->overwrites && access(path, F_OK) == 0) {
        return FAIL("--tune \"%s\": it exists; add --force to overwrite it", path);
    }
    char *copy = strdup(path);
    const bool may = (copy != NULL && access(dirname(copy), W_OK) == 0) ||
                     FAIL("--tune \"%s\": %s", path, strerror(errno));
    free(copy);
    return may;
}

bool may_tune(const arguments_t *arguments)
{
    int rank;
    int ranks;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    int may = rank > 0 ||
              ((find_component() != NULL ||
                FAIL("--tune measures gpuring, which this job has not selected. Run eval "
                     "\"$(gpuring-env)\", and add --mca coll gpuring")) &&
               (ranks > 1 || FAIL("--tune needs at least two ranks")) && may_write(arguments));
    MPI_Bcast(&may, 1, MPI_INT, 0, MPI_COMM_WORLD);
    return may;
}

/* Nodes are numbered in the order of their first ranks. */
static int node_number(MPI_Comm node, int seat)
{
    const int leads = seat == 0;
    int number;
    MPI_Scan(&leads, &number, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Bcast(&number, 1, MPI_INT, 0, node);
    return number - 1;
}

static int count_nodes(MPI_Comm node)
{
    int seat;
    MPI_Comm_rank(node, &seat);
    int nodes = seat == 0;
    MPI_Allreduce(MPI_IN_PLACE, &nodes, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    return nodes;
}

/* Only rank 0 gets all of it. */
static bool fit_machine(const arguments_t *arguments, MPI_Comm node, machine_fit_t *fit)
{
    int seat;
    int seats;
    MPI_Comm_rank(node, &seat);
    MPI_Comm_size(node, &seats);
    const int number = node_number(node, seat);
    int sizes[2] = {number == 0 ? seats : 0, number == 1 ? seats : 0};
    MPI_Allreduce(MPI_IN_PLACE, sizes, 2, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    const int crossing = MIN(sizes[0], sizes[1]);
    const bool has_neighbour = number == 0 && (seat ^ 1) < seats;
    if (!fit_pairs(arguments, has_neighbour ? seat / 2 : MPI_UNDEFINED, &fit->inside) ||
        !fit_pairs(arguments, number < 2 && seat < crossing ? seat : MPI_UNDEFINED,
                   &fit->between)) {
        return false;
    }
    /* If the node has two host bridges, its halves lie under different ones. */
    const int half = sizes[0] / 2;
    const bool has_opposite = number == 0 && half > 1 && seat < 2 * half;
    if (!fit_pairs(arguments, has_opposite ? seat % half : MPI_UNDEFINED, &fit->halves)) {
        return false;
    }
    if (number > 0 || seat > 0) {
        return true;
    }
    fit->halves.bandwidth *= half;
    fit->between.bandwidth *= (double)crossing / (double)arguments->nics;
    const trial_t fold = {&subject_kernel,   MPI_COMM_SELF, MAX(arguments->most_bytes, 1 << 20),
                          arguments->memory, BY_MPI,        .budget = arguments->budget};
    trial_t launch = fold;
    launch.bytes = SHORT_BYTES;
    result_t folded;
    result_t launched;
    if (!trial_run(&fold, &folded) || !trial_run(&launch, &launched)) {
        return false;
    }
    fit->launch_latency = launched.timing.seconds * 1e6;
    fit->reduce_bandwidth = folded.algorithm_bandwidth;
    return true;
}

bool tune(const arguments_t *arguments, MPI_Comm node, const char *remark)
{
    machine_fit_t fit = {0};
    if (!fit_machine(arguments, node, &fit)) {
        return false;
    }
    MPI_Bcast(&fit, sizeof fit, MPI_BYTE, 0, MPI_COMM_WORLD);
    char *text = NULL;
    size_t bytes;
    FILE *settings = open_memstream(&text, &bytes);
    if (settings == NULL) {
        return FAIL("out of host memory");
    }
    fprintf(settings,
            "# gpuring's cost model, in microseconds and GB/s, from gpuring-bench --tune\n%s",
            remark);
    bool ok = adopt_all(settings, &fit) && fit_small_bytes(arguments, settings) &&
              hold_contests(arguments, count_nodes(node), settings);
    ok = (fclose(settings) == 0 || FAIL("out of host memory")) && ok;
    int rank;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    ok = ok && (rank > 0 || save(arguments->tuning_file, text));
    free(text);
    return ok;
}
