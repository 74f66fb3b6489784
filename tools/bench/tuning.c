/*
 * A broadcast between two ranks is one message, whatever the algorithm. So such broadcasts measure
 * the links as gpuring uses them, with its own overhead.
 */
#include "tuning.h"

#include <errno.h>
#include <stdio.h>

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
    double launch_latency, reduce_bandwidth;
} gpu_fit_t;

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

/* A machine has only one of the two kinds, and gpuring tells which. So both get the figures. */
static void print_link(FILE *file, const char *kind, const char *other_kind, fit_t fit)
{
    for (int i = 0; i < 2 && fit.latency > 0; i++) {
        fprintf(file, "coll_gpuring_%s_latency = %.4g\n", i == 0 ? kind : other_kind, fit.latency);
        fprintf(file, "coll_gpuring_%s_bandwidth = %.4g\n", i == 0 ? kind : other_kind,
                fit.bandwidth);
    }
}

static void print_settings(FILE *file, const char *remark, fit_t inside, fit_t between,
                           gpu_fit_t own)
{
    fprintf(file, "# gpuring's cost model, in microseconds and GB/s, from gpuring-bench --tune\n%s",
            remark);
    print_link(file, "peer", "host", inside);
    print_link(file, "rdma", "socket", between);
    fprintf(file, "coll_gpuring_message_gap = %.4g\n", inside.gap > 0 ? inside.gap : between.gap);
    fprintf(file, "coll_gpuring_launch_latency = %.4g\n", own.launch_latency);
    fprintf(file, "coll_gpuring_reduce_bandwidth = %.4g\n", own.reduce_bandwidth);
}

/* An earlier file stays whole until the new one is. */
static bool save(const char *path, const char *remark, fit_t inside, fit_t between, gpu_fit_t own)
{
    print_settings(stdout, remark, inside, between, own);
    char *draft;
    if (asprintf(&draft, "%s.new", path) < 0) {
        return FAIL("out of host memory");
    }
    FILE *file = fopen(draft, "w");
    if (file != NULL) {
        print_settings(file, remark, inside, between, own);
    }
    const bool saved = (file != NULL && fclose(file) == 0 && rename(draft, path) == 0) ||
                       FAIL("--tune \"%s\": %s", path, strerror(errno));
    (void)remove(draft); /* if it is still there */
    free(draft);
    return saved;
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

bool tune(const arguments_t *arguments, MPI_Comm node, const char *remark)
{
    int seat;
    int seats;
    MPI_Comm_rank(node, &seat);
    MPI_Comm_size(node, &seats);
    const int number = node_number(node, seat);
    int sizes[2] = {number == 0 ? seats : 0, number == 1 ? seats : 0};
    MPI_Allreduce(MPI_IN_PLACE, sizes, 2, MPI_INT, MPI_MAX, MPI_COMM_WORLD);
    const int crossing = MIN(sizes[0], sizes[1]);
    if (sizes[0] + sizes[1] == 1) {
        return FAIL("--tune needs at least two ranks");
    }

    fit_t inside = {0};
    fit_t between = {0};
    const bool has_neighbour = number == 0 && (seat ^ 1) < seats;
    if (!fit_pairs(arguments, has_neighbour ? seat / 2 : MPI_UNDEFINED, &inside) ||
        !fit_pairs(arguments, number < 2 && seat < crossing ? seat : MPI_UNDEFINED, &between)) {
        return false;
    }
    if (number > 0 || seat > 0) {
        return true;
    }
    between.bandwidth *= (double)crossing / (double)arguments->nics;
    const trial_t fold = {&subject_kernel,   MPI_COMM_SELF, MAX(arguments->most_bytes, 1 << 20),
                          arguments->memory, BY_MPI,        .budget = arguments->budget};
    trial_t launch = fold;
    launch.bytes = SHORT_BYTES;
    result_t folded;
    result_t launched;
    return trial_run(&fold, &folded) && trial_run(&launch, &launched) &&
           save(arguments->tuning_file, remark, inside, between,
                (gpu_fit_t){launched.timing.seconds * 1e6, folded.algorithm_bandwidth});
}
