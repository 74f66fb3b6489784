/* Short calls give the right results: every function, and however they are in flight. */
#include <time.h>
#include <unistd.h>

#include "trial.h"

enum {
    SMALL_COUNT = (16 << 10) / sizeof(int32_t), /* the default coll_gpuring_small_bytes */
    MANY_CALLS = 10000,
    PAIR = 2 /* ints; a nonblocking call of one would be taken for Open MPI's own */
};

/* By MEMORY in the environment: host (the default), device or mixed. */
static memory_t memory_for(int number)
{
    const char *name = getenv("MEMORY");
    if (name == NULL || strcmp(name, "host") == 0) {
        return HOST;
    }
    if (strcmp(name, "device") == 0) {
        return DEVICE;
    }
    return value_at(world_rank, (size_t)number) / 8 % 2 == 0 ? DEVICE : HOST;
}

static trial_t short_trial(function_t function, MPI_Comm comm, int count, int number)
{
    return (trial_t){function,
                     comm,
                     count,
                     .root = number % world_size,
                     .form = (form_t)((number + number / FORM_COUNT) % FORM_COUNT),
                     .input = memory_for(2 * number),
                     .output = memory_for(2 * number + 1),
                     .output_offset = sizeof(int32_t) * (size_t)((number + world_rank) % 3)};
}

/* The counts fit a slot's line, a few lines, and just the longest payload. */
static void every_function(void)
{
    for (function_t function = 0; function < ALLTOALLV; function++) {
        const bool splits = function == REDUCE_SCATTER || function == REDUCE_SCATTER_BLOCK ||
                            function == ALLGATHERV;
        const int counts[] = {PAIR, 67, splits ? SMALL_COUNT / world_size : SMALL_COUNT};
        const int variants = has_root(function) && world_size > 3 ? world_size : FORM_COUNT;
        for (int i = 0; i < 2 * COUNT_OF(counts) * variants; i++) {
            const int size = i / (2 * variants);
            trial_t trial = short_trial(function, MPI_COMM_WORLD, counts[size], i);
            trial.in_place = i / variants % 2 == 1;
            run_trial(trial);
        }
    }
}

static void scan(int count, bool is_exclusive, bool in_place, form_t form)
{
    set_context("scan of %d, exclusive %d, in place %d, form %d", count, is_exclusive, in_place,
                form);
    const size_t bytes = (size_t)count * sizeof(int32_t);
    buffer_t input = buffer_create(memory_for(count), bytes, 0);
    buffer_t output = buffer_create(memory_for(count + (int)form), bytes, 0);
    int32_t *operands = in_place ? output.expected : input.expected;
    for (int i = 0; i < count; i++) {
        operands[i] = value_at(world_rank, (size_t)i);
    }
    buffer_upload(&input);
    buffer_upload(&output);
    const void *from = in_place ? MPI_IN_PLACE : input.data;
    MPI_Request request = MPI_REQUEST_NULL;
#define SCAN_ARGUMENTS from, output.data, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD
    if (form == BLOCKING) {
        (is_exclusive ? MPI_Exscan : MPI_Scan)(SCAN_ARGUMENTS);
    } else if (form == NONBLOCKING) {
        (is_exclusive ? MPI_Iexscan : MPI_Iscan)(SCAN_ARGUMENTS, &request);
    } else {
        (is_exclusive ? INIT(Exscan) : INIT(Scan))(SCAN_ARGUMENTS, MPI_INFO_NULL, &request);
        MPI_Start(&request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (form == PERSISTENT) {
        MPI_Request_free(&request);
    }

    const int ranks = is_exclusive ? world_rank : world_rank + 1;
    int32_t *sums = memset(output.expected, 0, bytes);
    for (int i = 0; i < count * ranks; i++) {
        sums[i % count] += value_at(i / count, (size_t)(i % count));
    }
    if (ranks == 0) {
        buffer_accept(&output, 0); /* MPI leaves it undefined */
    }
    buffer_check_and_free(&input);
    buffer_check_and_free(&output);
}

static void scans(void)
{
    for (int i = 0; i < 8 * FORM_COUNT; i++) {
        scan((i & 1) != 0 ? PAIR : 1001, (i & 2) != 0, (i & 4) != 0, (form_t)(i / 8));
    }
}

/* All ranks share this clock, also on the test bed's hosts. */
static int64_t nanoseconds(void)
{
    struct timespec now;
    EXPECT(clock_gettime(CLOCK_MONOTONIC, &now) == 0, "there is no clock");
    return now.tv_sec * 1000000000 + now.tv_nsec;
}

/* Each rank is late in turn, in each form. */
static void barriers(void)
{
    MPI_Request persistent;
    INIT(Barrier)(MPI_COMM_WORLD, MPI_INFO_NULL, &persistent);
    for (int i = 0; i < FORM_COUNT * world_size; i++) {
        const int late = i / FORM_COUNT;
        usleep(world_rank == late ? 3000 : 0);
        int64_t came = nanoseconds();
        MPI_Request request = persistent;
        if (i % FORM_COUNT == BLOCKING) {
            MPI_Barrier(MPI_COMM_WORLD);
        } else if (i % FORM_COUNT == NONBLOCKING) {
            MPI_Ibarrier(MPI_COMM_WORLD, &request);
        } else {
            MPI_Start(&request);
        }
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        const int64_t left = nanoseconds();
        MPI_Bcast(&came, 1, MPI_INT64_T, late, MPI_COMM_WORLD);
        EXPECT(left >= came, "barrier %d ended before rank %d had come", i, late);
    }
    MPI_Request_free(&persistent);
}

/* For many ranks. No vector is longer than VECTOR_BYTES, which has at least an int for each. */
static void the_five(void)
{
    const char *bytes = getenv("VECTOR_BYTES");
    EXPECT(bytes != NULL, "set VECTOR_BYTES");
    const int count = (int)(strtoul(bytes, NULL, 10) / sizeof(int32_t));
    const function_t functions[] = {ALLREDUCE, BCAST, REDUCE, ALLGATHER, REDUCE_SCATTER_BLOCK};
    for (int i = 0; i < 4 * COUNT_OF(functions); i++) {
        const int most = i / 4 < 3 ? count : count / world_size;
        const int counts[] = {most, PAIR, most / 8 + 1, most - 1};
        trial_t trial = short_trial(functions[i / 4], MPI_COMM_WORLD, counts[i % 4], 13 * i);
        trial.form = (form_t)(i % 4 % FORM_COUNT);
        trial.in_place = i % 4 == 3;
        run_trial(trial);
    }
}

/* A pair of ints for each of many calls. */
static buffer_t pairs_of(int rank)
{
    buffer_t buffer = buffer_create(HOST, sizeof(int32_t) * MANY_CALLS * PAIR, 0);
    for (size_t i = 0; i < (size_t)MANY_CALLS * PAIR; i++) {
        ((int32_t *)buffer.expected)[i] = value_at(rank, i);
    }
    buffer_upload(&buffer);
    return buffer;
}

static int32_t *pair_in(const buffer_t *buffer, int call)
{
    return (int32_t *)buffer->data + (size_t)call * PAIR;
}

/* Rank 0 starts all of them before any other rank starts one. Even calls sum, odd ones broadcast.
 */
static void many_in_flight(void)
{
    static MPI_Request requests[MANY_CALLS];
    buffer_t buffer = pairs_of(world_rank);
    meet_if(world_rank != 0);
    for (int call = 0; call < MANY_CALLS; call++) {
        if (call % 2 == 0) {
            MPI_Iallreduce(MPI_IN_PLACE, pair_in(&buffer, call), PAIR, MPI_INT, MPI_SUM,
                           MPI_COMM_WORLD, &requests[call]);
        } else {
            MPI_Ibcast(pair_in(&buffer, call), PAIR, MPI_INT, call / 2 % world_size, MPI_COMM_WORLD,
                       &requests[call]);
        }
    }
    meet_if(world_rank == 0);
    for (int call = MANY_CALLS - 1; call >= 0; call--) {
        MPI_Wait(&requests[call], MPI_STATUS_IGNORE);
    }
    int32_t *expected = memset(buffer.expected, 0, buffer.bytes);
    for (int i = 0; i < MANY_CALLS * PAIR; i++) {
        const int call = i / PAIR;
        for (int rank = 0; rank < world_size; rank++) {
            if (call % 2 == 0 || rank == call / 2 % world_size) {
                expected[i] += value_at(rank, (size_t)i);
            }
        }
    }
    buffer_check_and_free(&buffer);
}

/* The root has begun `ahead` of its broadcasts when the others begin their first. */
static void broadcast_ahead(form_t form, int ahead)
{
    static MPI_Request requests[MANY_CALLS];
    const int root = world_size - 1;
    buffer_t buffer = pairs_of(world_rank);
    MPI_Barrier(MPI_COMM_WORLD);
    meet_if(world_rank != root);
    for (int call = 0; call < MANY_CALLS; call++) {
        requests[call] = MPI_REQUEST_NULL;
        if (form == BLOCKING) {
            MPI_Bcast(pair_in(&buffer, call), PAIR, MPI_INT, root, MPI_COMM_WORLD);
        } else {
            MPI_Ibcast(pair_in(&buffer, call), PAIR, MPI_INT, root, MPI_COMM_WORLD,
                       &requests[call]);
        }
        meet_if(world_rank == root && call + 1 == ahead);
        /* The root must wait for this reader, and not overwrite its slots. */
        if (world_rank == 0 && call % 1000 == 0) {
            usleep(2000);
        }
    }
    MPI_Waitall(MANY_CALLS, requests, MPI_STATUSES_IGNORE);
    for (size_t i = 0; i < (size_t)MANY_CALLS * PAIR; i++) {
        ((int32_t *)buffer.expected)[i] = value_at(root, i);
    }
    buffer_check_and_free(&buffer);
}

static void root_ahead(void)
{
    broadcast_ahead(BLOCKING, 32);
    broadcast_ahead(NONBLOCKING, MANY_CALLS);
}

/* A blocking call runs while they are all in flight. */
static void persistent_in_any_order(void)
{
    run_t *runs[ALLTOALLV];
    const int count = COUNT_OF(runs);
    for (function_t function = 0; function < ALLTOALLV; function++) {
        trial_t trial = short_trial(function, MPI_COMM_WORLD, 67, (int)function);
        trial.form = PERSISTENT;
        runs[function] = trial_prepare(trial);
    }
    for (int round = 0; round < 4; round++) {
        for (int i = 0; i < count; i++) {
            const int place = (i + round * world_rank) % count;
            trial_start(runs[world_rank % 2 == 0 ? place : count - 1 - place]);
        }
        run_trial((trial_t){ALLREDUCE, MPI_COMM_WORLD, .count = PAIR});
        for (int i = 0; i < count; i++) {
            trial_finish(runs[(i + world_rank) % count]);
        }
    }
    for (int i = 0; i < count; i++) {
        trial_free(runs[i]);
    }
}

/* More calls than a ring has slots. */
static void *call_often(void *comm)
{
    for (int i = 0; i < 200; i++) {
        run_trial(
            short_trial((function_t)(i % ALLTOALLV), *(MPI_Comm *)comm, i % 7 == 0 ? 500 : 3, i));
        if (i % 16 == 0) {
            MPI_Barrier(*(MPI_Comm *)comm);
        }
    }
    return NULL;
}

static void threads(void)
{
    run_on_threads(call_often);
}

/*
 * Rank 0 starts first, and is then outside MPI until the others have finished the long call. So
 * only its progress thread can do its part.
 */
static void long_behind(int short_count)
{
    enum {
        SHORT_CALLS = 17
    };
    const memory_t memory = memory_for(0);
    const trial_t brief = {ALLREDUCE,           MPI_COMM_WORLD,  short_count,
                           .form = NONBLOCKING, .input = memory, .output = memory};
    trial_t lengthy = brief;
    lengthy.count = 1 << 18;
    run_trial(lengthy);
    run_trial(brief);
    run_t *runs[SHORT_CALLS + 1];
    meet_if(world_rank != 0);
    for (int i = 0; i <= SHORT_CALLS; i++) {
        runs[i] = trial_prepare(i < SHORT_CALLS ? brief : lengthy);
        trial_start(runs[i]);
    }
    meet_if(world_rank == 0);
    meet_if(world_rank == 0);
    trial_finish(runs[SHORT_CALLS]);
    meet_if(world_rank != 0);
    for (int i = 0; i < SHORT_CALLS; i++) {
        trial_finish(runs[i]);
        trial_free(runs[i]);
    }
    trial_free(runs[SHORT_CALLS]);
}

static void long_behind_short(void)
{
    long_behind(PAIR);
}

/* These take a schedule, but are too short to wake the thread by themselves. */
static void long_behind_medium(void)
{
    long_behind(2 * SMALL_COUNT);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {{"every_function", every_function},
                            {"scans", scans},
                            {"barriers", barriers},
                            {"the_five", the_five},
                            {"many_in_flight", many_in_flight},
                            {"root_ahead", root_ahead},
                            {"persistent_in_any_order", persistent_in_any_order},
                            {"threads", threads},
                            {"long_behind_short", long_behind_short},
                            {"long_behind_medium", long_behind_medium}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
