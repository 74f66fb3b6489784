/*
 * Measures the five collectives on the test bed's hosts, against the least that their links allow.
 * For each, it prints the busiest host's bytes, with and without those that TCP sent again, the
 * least-used link's share, and the median time. The results are checked too. It is a plain MPI
 * program, for any component.
 */
#include <glob.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "sockets.h"
#include "trial.h"

enum {
    VECTOR_BYTES = 4 << 20,
    MOST_LINKS = 8,
    MOST_REPEATS = 15
};

static int links;
static double sent[MOST_LINKS];   /* by this host during the call */
static double resent[MOST_LINKS]; /* the part of that which TCP had sent before */
static MPI_Comm node;
static double seconds;

/* The hosts share a kernel, and so this clock. */
static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void add_counters(double sign)
{
    glob_t files;
    EXPECT(glob("/sys/class/net/net*/statistics/tx_bytes", 0, NULL, &files) == 0,
           "run this in the test bed");
    links = (int)files.gl_pathc;
    EXPECT(links <= MOST_LINKS, "too many links");
    for (int link = 0; link < links; link++) {
        char text[32];
        FILE *file = fopen(files.gl_pathv[link], "r");
        EXPECT(file != NULL && fgets(text, sizeof text, file) != NULL,
               "cannot read a link's counter");
        fclose(file);
        sent[link] += sign * strtod(text, NULL);
    }
    globfree(&files);
}

static void add_resends_of(const connection_t *connection, void *sign)
{
    const int link = (int)(connection->own_address >> 8 & 0xff) - 1; /* 10.99.LINK.x */
    if (link >= 0 && link < MOST_LINKS) {
        resent[link] += *(double *)sign * (double)connection->counters.tcpi_bytes_retrans;
    }
}

/* This rank's. On a busy machine, TCP takes a late acknowledgement for a loss. */
static void add_resends(double sign)
{
    for_each_connection(add_resends_of, &sign);
}

static void before(void)
{
    memset(sent, 0, sizeof sent);
    memset(resent, 0, sizeof resent);
    MPI_Barrier(MPI_COMM_WORLD);
    add_resends(-1);
    add_counters(-1);
    MPI_Barrier(MPI_COMM_WORLD);
    seconds = now();
}

/* The time runs from the first rank's start to the last one's end. */
static void after(void)
{
    double span[] = {-seconds, now()};
    MPI_Allreduce(MPI_IN_PLACE, span, 2, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    seconds = span[0] + span[1];
    add_counters(+1);
    add_resends(+1);
    MPI_Allreduce(MPI_IN_PLACE, resent, links, MPI_DOUBLE, MPI_SUM, node);
    MPI_Barrier(MPI_COMM_WORLD);
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static double median(double *values, int count)
{
    qsort(values, (size_t)count, sizeof *values, compare);
    return values[count / 2];
}

/* The multiple of the vector that some host must send. */
static double bound_of(function_t function)
{
    int rank;
    int size;
    MPI_Comm_rank(node, &rank);
    MPI_Comm_size(node, &size);
    int nodes = rank == 0;
    MPI_Allreduce(MPI_IN_PLACE, &nodes, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &size, 1, MPI_INT, MPI_MIN, MPI_COMM_WORLD);
    return function == ALLREDUCE                     ? 2.0 * (nodes - 1) / nodes
           : function == BCAST || function == REDUCE ? 1
                                                     : 1 - (double)size / world_size;
}

static void measure(function_t function, memory_t memory, int repeats)
{
    const int blocks = function == ALLGATHER || function == REDUCE_SCATTER_BLOCK ? world_size : 1;
    const int count = VECTOR_BYTES / (int)sizeof(int32_t) / blocks;
    double times[MOST_REPEATS + 1];
    double most[2] = {0}; /* with the resends, and without */
    double least_share = 1;
    /* The first call also connects. */
    for (int i = 0; i <= repeats; i++) {
        run_trial((trial_t){function, MPI_COMM_WORLD, count, .root = i % world_size,
                            .input = memory, .output = memory, .before = before, .after = after});
        times[i] = seconds;
        double all = 0;
        double once = 0;
        for (int link = 0; i > 0 && link < links; link++) {
            all += sent[link];
            once += sent[link] - resent[link];
        }
        most[0] = fmax(most[0], all);
        most[1] = fmax(most[1], once);
        for (int link = 0; once > VECTOR_BYTES / 8.0 && link < links; link++) {
            least_share = fmin(least_share, (sent[link] - resent[link]) / once);
        }
    }
    MPI_Allreduce(MPI_IN_PLACE, most, COUNT_OF(most), MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    MPI_Allreduce(MPI_IN_PLACE, &least_share, 1, MPI_DOUBLE, MPI_MIN, MPI_COMM_WORLD);
    const double bound = bound_of(function) * count * blocks * sizeof(int32_t);
    if (world_rank == 0) {
        printf("traffic %s bound %.0f most_sent %.0f least_share %.3f seconds %.6f "
               "without_resends %.0f\n",
               function_names[function], bound, most[0], least_share, median(times + 1, repeats),
               most[1]);
    }
}

static void measure_all(memory_t memory)
{
    const char *text = getenv("TRAFFIC_REPEATS");
    const long repeats = text != NULL ? strtol(text, NULL, 10) : 1;
    EXPECT(repeats >= 1 && repeats <= MOST_REPEATS, "TRAFFIC_REPEATS must be from 1 to %d",
           MOST_REPEATS);
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    for (function_t function = 0; function <= REDUCE; function++) {
        if (function != REDUCE_SCATTER) {
            measure(function, memory, (int)repeats);
        }
    }
    MPI_Comm_free(&node);
}

static void host(void)
{
    measure_all(HOST);
}

static void device(void)
{
    measure_all(DEVICE);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {{"host", host}, {"device", device}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
