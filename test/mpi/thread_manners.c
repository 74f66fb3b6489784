/* The progress thread as a guest: when it exists, what it takes, and what it leaves alone. */
#include <dlfcn.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "trial.h"

enum {
    SHORT = 5000,
    LONG = 1 << 20
};

static void refuse_the_thread(const char *function)
{
    char name[16] = "";
    if (prctl(PR_GET_NAME, name) != 0 || strcmp(name, "gpuring") == 0) {
        fprintf(stderr, "the progress thread has called %s\n", function);
        abort();
    }
}

/* These stand before those of Open MPI's functions that a call could reach on its way. */
#define GUARD(Result, name, parameters, ...)                               \
    __attribute__((visibility("default"))) Result name parameters;         \
    Result name parameters                                                 \
    {                                                                      \
        refuse_the_thread(#name);                                          \
        return ((__typeof__(name) *)dlsym(RTLD_NEXT, #name))(__VA_ARGS__); \
    }
GUARD(int, opal_progress_register_lp, (void *callback), callback)
#if OMPI_MAJOR_VERSION == 4 /* later it is a pointer to a function */
GUARD(char *, opal_get_proc_hostname, (void *process), process)
#endif
GUARD(int, opal_convertor_pack, (void *convertor, void *pieces, void *count, void *bytes),
      convertor, pieces, count, bytes)

__attribute__((visibility("default"))) void opal_output(int stream, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

void opal_output(int stream, const char *format, ...)
{
    (void)stream, (void)format;
    refuse_the_thread("opal_output");
}

/* A number from the thread's status, or -1 if there is no such thread. */
static long long thread_status(const char *field, int base)
{
    long long value = -1;
    glob_t files;
    EXPECT(glob("/proc/self/task/*/status", 0, NULL, &files) == 0, "there are no threads");
    for (size_t i = 0; i < files.gl_pathc; i++) {
        char text[4096] = "";
        FILE *file = fopen(files.gl_pathv[i], "r");
        if (file != NULL) {
            text[fread(text, 1, sizeof text - 1, file)] = '\0';
            fclose(file);
        }
        const char *line = strstr(text, field);
        if (strncmp(text, "Name:\tgpuring\n", 14) == 0 && line != NULL) {
            value = (long long)(strtoull(line + strlen(field), NULL, base) & INT64_MAX);
        }
    }
    globfree(&files);
    return value;
}

static bool thread_exists(void)
{
    return thread_status("\nPid:", 10) >= 0;
}

static long long naps(void)
{
    return thread_status("\nvoluntary_ctxt_switches:", 10);
}

/* Waits until the thread, if any, has had a few turns: it naps after each that finds no work. */
static void await_idle_turns(void)
{
    const long long before = naps();
    for (int waited = 0; before >= 0 && naps() < before + 20; waited++) {
        EXPECT(waited < 60000, "the thread takes no turns");
        usleep(1000);
    }
}

/* Ranks connect only inside MPI calls. */
static void sum_blocking(int count)
{
    run_trial((trial_t){ALLREDUCE, MPI_COMM_WORLD, .count = count});
}

/* Rank 0 starts first, so its call outlasts its start. */
static run_t *start_sum(int count)
{
    run_t *run = trial_prepare((trial_t){ALLREDUCE, MPI_COMM_WORLD, count, .form = NONBLOCKING});
    meet_if(world_rank > 0);
    trial_start(run);
    meet_if(world_rank == 0);
    return run;
}

static void sum_and_wait(int count)
{
    run_t *run = start_sum(count);
    trial_finish(run);
    trial_free(run);
}

/* Rank 0 is away until the others have their results, so its share is the thread's work. */
static void sum_while_away(int count)
{
    run_t *run = start_sum(count);
    meet_if(world_rank == 0);
    trial_finish(run);
    meet_if(world_rank > 0);
    trial_free(run);
}

/* A thread that has been joined may show for a moment longer. */
static void expect_no_thread_at_exit(void)
{
    for (int waited = 0; thread_exists(); waited++) {
        if (waited == 5000) {
            fputs("the thread has outlived MPI_Finalize\n", stderr);
            _exit(1);
        }
        usleep(1000);
    }
}

static void comes_sleeps_and_goes(void)
{
    sum_blocking(LONG);
    sum_and_wait(SHORT);
    EXPECT(!thread_exists(), "there is a thread that no call gains from");
    sum_while_away(LONG);
    EXPECT(atexit(expect_no_thread_at_exit) == 0, "atexit failed");
    if (world_rank > 0) {
        return;
    }
    EXPECT(thread_exists(), "there is no thread");
    const int signals[] = {SIGINT, SIGTERM, SIGUSR1, SIGALRM, SIGPROF, SIGCHLD, SIGRTMIN + 1};
    for (int i = 0; i < COUNT_OF(signals); i++) {
        EXPECT(thread_status("\nSigBlk:", 16) >> (signals[i] - 1) & 1, "it takes signal %d",
               signals[i]);
    }
    long long before;
    int looks = 0;
    do {
        EXPECT(++looks < 50, "the thread does not sleep");
        before = naps();
        usleep(200000);
    } while (naps() != before);
}

static void stays_away(void)
{
    sum_blocking(LONG);
    sum_and_wait(LONG);
    EXPECT(!thread_exists(), "there is a thread");
}

static void comes_for_a_short_call(void)
{
    sum_blocking(SHORT);
    sum_while_away(SHORT);
    EXPECT(world_rank > 0 || thread_exists(), "there is no thread");
}

/* With a pool of 1 MiB, so that the host packs it by tile. */
static void leaves_packing_to_the_program(void)
{
    static int values[2 * LONG];
    MPI_Datatype every_other;
    MPI_Type_vector(LONG, 1, 2, MPI_INT, &every_other);
    MPI_Type_commit(&every_other);
    for (int round = 1; round <= 2; round++) {
        values[2 * LONG - 2] = world_rank == 0 ? round : 0;
        MPI_Request request;
        MPI_Ibcast(values, 1, every_other, 0, MPI_COMM_WORLD, &request);
        meet_outside_mpi();
        await_idle_turns();
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        EXPECT(values[2 * LONG - 2] == round, "the last value is wrong");
    }
    MPI_Type_free(&every_other);
}

/* The thread is the first to see the other rank's message. */
static void leaves_a_mismatch_to_the_program(void)
{
    static int values[LONG];
    MPI_Comm comm = forgiving_comm();
    run_trial((trial_t){ALLREDUCE, comm, .count = LONG});
    MPI_Request request;
    meet_if(world_rank > 0);
    MPI_Iallreduce(MPI_IN_PLACE, values, LONG, MPI_INT, world_rank == 0 ? MPI_SUM : MPI_MAX, comm,
                   &request);
    meet_if(world_rank == 0);
    meet_outside_mpi();
    await_idle_turns();
    expect_error(MPI_Wait(&request, MPI_STATUS_IGNORE), "passed MPI_MAX");
    MPI_Comm_free(&comm);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {{"comes_sleeps_and_goes", comes_sleeps_and_goes},
                            {"stays_away", stays_away},
                            {"comes_for_a_short_call", comes_for_a_short_call},
                            {"leaves_packing_to_the_program", leaves_packing_to_the_program},
                            {"leaves_a_mismatch_to_the_program", leaves_a_mismatch_to_the_program}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
