/* gpuring beside other components, other jobs, and MPI's sessions. */
#include <stdio.h>

#include "trial.h"

enum {
    LONG = 20000
};

static const char *program;

static void every_function(MPI_Comm comm, memory_t memory)
{
    for (function_t function = 0; function < FUNCTION_COUNT; function++) {
        run_trial((trial_t){function, comm, 3, .input = memory, .output = memory});
        run_trial((trial_t){function, comm, LONG, .input = memory, .output = memory});
    }
}

static void on_host(void)
{
    every_function(MPI_COMM_WORLD, HOST);
}

/* A component may rewrite the communicator's table in its first call, so a second one follows. */
static void on_device(void)
{
    every_function(MPI_COMM_WORLD, DEVICE);
    every_function(MPI_COMM_WORLD, DEVICE);
}

/* The last rank passes another operator. All must hear of it, though few exchange data with it. */
static void all_hear_of_an_error(MPI_Comm parent)
{
    static int values[LONG];
    int rank;
    int size;
    MPI_Comm comm;
    MPI_Comm_dup(parent, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    run_trial((trial_t){ALLREDUCE, comm, .count = LONG});
    expect_error(MPI_Allreduce(MPI_IN_PLACE, values, LONG, MPI_INT,
                               rank == size - 1 ? MPI_MAX : MPI_SUM, comm),
                 "passed MPI_MAX");
    MPI_Comm_free(&comm);
}

static void work_with_other_job(MPI_Comm other_job, bool is_child, int errs)
{
    MPI_Comm merged;
    MPI_Intercomm_merge(other_job, is_child, &merged);
    run_trial((trial_t){ALLREDUCE, merged, LONG, .input = MEMORY, .output = MEMORY});
    run_trial((trial_t){ALLTOALL, merged, LONG, .input = MEMORY, .output = MEMORY});
    MPI_Bcast(&errs, 1, MPI_INT, 0, merged);
    if (errs) {
        all_hear_of_an_error(merged);
        /* Behind the last notices. Open MPI dies of SIGPIPE if a job leaves with a message unread.
         */
        run_trial((trial_t){ALLTOALL, merged, .count = 1});
    }
    MPI_Comm_free(&merged);
    MPI_Comm_disconnect(&other_job);
}

static void child(void)
{
    MPI_Comm parent;
    MPI_Comm_get_parent(&parent);
    work_with_other_job(parent, true, false);
}

static void spawn(bool errs)
{
    MPI_Comm children;
    MPI_Comm_spawn(program, (char *[]){"child", NULL}, 2, MPI_INFO_NULL, 0, MPI_COMM_WORLD,
                   &children, MPI_ERRCODES_IGNORE);
    work_with_other_job(children, false, errs);
}

static void spawn_children(void)
{
    spawn(true);
}

static void spawn_in_turn(void)
{
    for (uint64_t round = 1; round <= 3; round++) {
        spawn(false);
        const uint64_t imports = device_counter("imports");
        const uint64_t closed = device_counter("imports_closed");
        EXPECT(imports == 2 * round && closed == imports, "%d of %d pools were unmapped",
               (int)closed, (int)imports);
    }
}

#if MPI_VERSION >= 4 || OMPI_MAJOR_VERSION >= 5
/* Without MPI_Init, and so without MPI_COMM_WORLD. */
static void run_session(void (*work)(MPI_Comm comm))
{
    MPI_Session session;
    MPI_Group group;
    MPI_Comm comm;
    MPI_Session_init(MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &session);
    MPI_Group_from_session_pset(session, "mpi://WORLD", &group);
    MPI_Comm_create_from_group(group, "test", MPI_INFO_NULL, MPI_ERRORS_ARE_FATAL, &comm);
    MPI_Group_rank(group, &world_rank);
    MPI_Group_size(group, &world_size);
    work(comm);
    MPI_Comm_free(&comm);
    MPI_Group_free(&group);
    meet_outside_mpi();
    EXPECT(MPI_Session_finalize(&session) == MPI_SUCCESS, "the session has not ended");
}

static void calls_and_an_error(MPI_Comm comm)
{
    every_function(comm, MEMORY);
    all_hear_of_an_error(comm);
}

static void calls_on_the_gpu(MPI_Comm comm)
{
    every_function(comm, DEVICE);
}

static int in_a_session(bool in_several)
{
    if (!in_several) {
        run_session(calls_and_an_error);
        return EXIT_SUCCESS;
    }
    run_session(calls_on_the_gpu);
    const uint64_t live = device_counter("live_bytes");
    run_session(calls_on_the_gpu);
    EXPECT(device_counter("live_bytes") == live, "a session has kept some of the GPU's memory");
    EXPECT(device_counter("imports") == device_counter("imports_closed"), "or a mapping");
    return EXIT_SUCCESS;
}
#else
static int in_a_session(bool in_several)
{
    (void)in_several;
    puts("this Open MPI has no sessions");
    return EXIT_FAILURE;
}
#endif

int main(int argc, char **argv)
{
    program = argv[0];
    if (argc == 2 && strstr(argv[1], "session") != NULL) {
        return in_a_session(strcmp(argv[1], "sessions_in_turn") == 0);
    }
    const test_t tests[] = {{"on_host", on_host},
                            {"on_device", on_device},
                            {"spawn_children", spawn_children},
                            {"spawn_in_turn", spawn_in_turn},
                            {"child", child}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
