/* gpuring's messages through Open MPI match nobody else's, whatever the program does. */
#include "trial.h"

enum {
    SHORT = 10,
    LONG = 10000,
    UCX_TAGS = 1 << 24
};

static void call_on(MPI_Comm comm)
{
    for (memory_t memory = HOST; memory <= MEMORY; memory++) {
        run_trial((trial_t){ALLREDUCE, comm, LONG, .input = memory, .output = memory});
        for (form_t form = BLOCKING; form < FORM_COUNT; form++) {
            run_trial(
                (trial_t){ALLTOALLV, comm, SHORT, .form = form, .input = memory, .output = memory});
        }
    }
}

/* pml/ucx keeps 24 bits of a tag, so libnbc's come round to every one that Open MPI leaves unused.
 */
static void tags_come_round(void)
{
    enum {
        MARGIN = 100
    };
    for (int i = 0; i < UCX_TAGS - MARGIN; i++) {
        MPI_Request request;
        INIT(Barrier)(MPI_COMM_WORLD, MPI_INFO_NULL, &request);
        MPI_Request_free(&request);
    }
    for (int i = 0; i < MARGIN; i++) {
        MPI_Request request;
        double sum = 1;
        MPI_Iallreduce(MPI_IN_PLACE, &sum, 1, MPI_DOUBLE, MPI_SUM, MPI_COMM_WORLD, &request);
        run_trial((trial_t){ALLTOALLV, MPI_COMM_WORLD, .count = SHORT});
        MPI_Wait(&request, MPI_STATUS_IGNORE);
        EXPECT(sum == world_size, "sum %d is %g", i, sum);
    }
    call_on(MPI_COMM_WORLD);
}

static void assertions(void)
{
    const char *const keys[] = {"mpi_assert_no_any_source", "mpi_assert_no_any_tag",
                                "mpi_assert_exact_length", "mpi_assert_allow_overtaking"};
    MPI_Info info;
    MPI_Info_create(&info);
    for (int i = 0; i < COUNT_OF(keys); i++) {
        MPI_Comm comm;
        MPI_Info_set(info, keys[i], "true");
        MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm);
        MPI_Comm_set_info(comm, info);
        call_on(comm);
        MPI_Comm_free(&comm);
    }
    MPI_Info_free(&info);
}

static void wildcard_receive(void)
{
    MPI_Request request;
    int value = -1;
    MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &request);
    call_on(MPI_COMM_WORLD);
    MPI_Send(&world_rank, 1, MPI_INT, world_rank, 7, MPI_COMM_WORLD);
    MPI_Status status;
    MPI_Wait(&request, &status);
    EXPECT(status.MPI_TAG == 7 && value == world_rank,
           "the program has got a message of gpuring's");
}

/* pml/ob1 has 65,535 context ids, of which gpuring takes half. Their end is an error like Open
 * MPI's. */
static void context_ids_run_out(void)
{
    enum {
        MOST = 1 << 16
    };
    MPI_Comm *comms = allocate_array(MOST, sizeof(MPI_Comm));
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    int count = 0;
    while (count < MOST && MPI_Comm_dup(MPI_COMM_WORLD, &comms[count]) == MPI_SUCCESS) {
        count++;
    }
    EXPECT(count > 32000 && count < MOST / 2, "there is room for %d communicators", count);
    call_on(comms[count - 1]);
    while (count > 0) {
        MPI_Comm_free(&comms[--count]);
    }
    free(comms);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {{"tags_come_round", tags_come_round},
                            {"assertions", assertions},
                            {"wildcard_receive", wildcard_receive},
                            {"context_ids_run_out", context_ids_run_out}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
