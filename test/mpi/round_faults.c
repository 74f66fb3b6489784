/* gpuring_enqueue: misuse, and ranks that never come. The last rank is the one that goes wrong. */
#include <stdio.h>
#include <unistd.h>

#include "exercise.h"
#include "trial.h"

enum {
    SHORT = 100,
    LONG = 600001, /* above what one launch takes */
    PATIENCE_SECONDS = 120,
};

static bool is_last(void)
{
    return world_rank == world_size - 1;
}

static void misuse(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    exercise_t exercise = {SUM_TO_ALL, SHORT, .comm = MPI_COMM_WORLD};
    exercise_open(&exercise);
    void *data = exercise.output.data;

    MPI_Request request = MPI_REQUEST_NULL;
    expect_error(gpuring_enqueue(&request, NULL), "MPI_REQUEST_NULL");
    MPI_Recv_init(data, 1, MPI_INT, 0, 0, MPI_COMM_WORLD, &request);
    expect_error(gpuring_enqueue(&request, NULL), "with the info key gpuring_enqueue");
    MPI_Request_free(&request);
    MPI_Info info = enqueue_info("false");
    INIT(Bcast)(data, SHORT, MPI_INT, 0, MPI_COMM_WORLD, info, &request);
    expect_error(gpuring_enqueue(&request, NULL), "with the info key gpuring_enqueue");
    EXPECT(!gpuring_is_queued(request), "a request without the key is queued");
    MPI_Request_free(&request);
    MPI_Info_set(info, "gpuring_enqueue", "ture");
    expect_error(INIT(Bcast)(data, SHORT, MPI_INT, 0, MPI_COMM_WORLD, info, &request),
                 "gpuring_enqueue is \"ture\"");
    MPI_Info_free(&info);

    MPI_Start(&exercise.request);
    expect_error(gpuring_enqueue(&exercise.request, exercise.stream), "the request is active");
    MPI_Wait(&exercise.request, MPI_STATUS_IGNORE);
    expect_error(gpuring_enqueue(&exercise.request, (void *)7), "no CUDA stream's handle");

    exercise_queue(&exercise);
    EXPECT(exercise_close(&exercise) == MPI_SUCCESS, "a misuse has spoilt the request");
}

static void stream_of_another_gpu(void)
{
    exercise_t exercise = {SUM_TO_ALL, SHORT, .comm = forgiving_comm()};
    exercise_open(&exercise);
    CUstream other;
    use_gpu(world_rank + 1);
    CUDA_OK(cuStreamCreate(&other, CU_STREAM_NON_BLOCKING));
    expect_error(gpuring_enqueue(&exercise.request, other), "belongs to another GPU");
    exercise_queue(&exercise);
    use_gpu(world_rank);
    exercise_close(&exercise);
    MPI_Comm_free(&exercise.comm);
}

static void key_on_some_ranks(void)
{
    buffer_t buffer = buffer_create(DEVICE, SHORT * sizeof(int), 0);
    MPI_Request request;
    INIT(Bcast)
    (buffer.data, SHORT, MPI_INT, 0, MPI_COMM_WORLD, enqueue_info(is_last() ? "false" : "true"),
     &request);
    /* In a collective, this rank's own timeout could end the job first. */
    MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

/* All ranks have run one round. */
static exercise_t after_a_round(int count, MPI_Comm comm)
{
    exercise_t exercise = {SUM_TO_ALL, count, .comm = comm};
    exercise_open(&exercise);
    exercise_capture(&exercise);
    exercise_queue(&exercise);
    exercise_check(&exercise);
    return exercise;
}

/* The stream must end, and no element of the round, or of the next, may look like a sum. */
static void expect_spoilt_rounds(exercise_t *exercise, const char *cause)
{
    exercise_queue(exercise);
    exercise_queue(exercise);
    CUDA_OK(cuStreamSynchronize(exercise->stream));
    for (int round = 1; round <= 2; round++) {
        const uint32_t *result = exercise_result(exercise, round);
        for (size_t i = 0; i < exercise->outputs; i++) {
            EXPECT(result[i] == UINT32_MAX, "element %zu of an ended round is %u", i, result[i]);
        }
    }
    expect_error(gpuring_check(exercise->request), cause);
    expect_error(gpuring_enqueue(&exercise->request, exercise->stream), cause);
    expect_error(exercise_close(exercise), cause);
}

static void lose_a_rank(bool frees_request, const char *cause)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    const int counts[] = {SHORT, LONG};
    for (int i = 0; i < COUNT_OF(counts); i++) {
        exercise_t exercise = after_a_round(counts[i], MPI_COMM_WORLD);
        EXPECT(gpuring_check(exercise.request) == MPI_SUCCESS, "a round has failed");
        if (!is_last()) {
            expect_spoilt_rounds(&exercise, cause);
        }
        meet_if(!frees_request);
        if (is_last()) {
            exercise_close(&exercise);
        }
    }
}

static void absent_rank(void)
{
    lose_a_rank(false, "rank 2 never arrived");
}

static void rank_frees_the_request(void)
{
    lose_a_rank(true, "rank 2 has freed the request");
}

/* The root's second round is ended while its first one's data still lies unread in the other ranks'
 * windows. */
static void ended_round_sends_nothing(void)
{
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    exercise_t exercise = {BROADCAST, SHORT, .comm = MPI_COMM_WORLD};
    exercise_open(&exercise);
    exercise_capture(&exercise);
    for (int round = 0; world_rank == ROOT && round < 4; round++) {
        exercise_queue(&exercise);
    }
    CUDA_OK(cuStreamSynchronize(exercise.stream));
    meet_outside_mpi();
    if (world_rank != ROOT) {
        exercise_queue(&exercise);
    }
    const int status = exercise_close(&exercise);
    EXPECT((status == MPI_SUCCESS) == (world_rank != ROOT), "the wrong ranks have an error");
}

static void absent_rank_is_fatal(void)
{
    exercise_t exercise = after_a_round(SHORT, MPI_COMM_WORLD);
    if (is_last()) {
        sleep(PATIENCE_SECONDS);
    }
    exercise_queue(&exercise);
    CUDA_OK(cuStreamSynchronize(exercise.stream));
    EXPECT(false, "the program has got past an ended round");
}

static bool job_has_printed(const char *text)
{
    char printed[8192] = "";
    const char *path = getenv("JOB_OUTPUT");
    FILE *file = path != NULL ? fopen(path, "r") : NULL;
    EXPECT(file != NULL, "JOB_OUTPUT names no file");
    const size_t bytes = fread(printed, 1, sizeof printed - 1, file);
    fclose(file);
    return bytes > 0 && strstr(printed, text) != NULL;
}

/* The last rank comes when the watchdog has warned. */
static void late_rank(void)
{
    exercise_t exercise = after_a_round(SHORT, MPI_COMM_WORLD);
    for (int waited = 0; is_last() && !job_has_printed("in round 2 on its stream; rank 2");
         waited++) {
        EXPECT(waited < 10 * PATIENCE_SECONDS, "there was no warning");
        usleep(100000);
    }
    exercise_queue(&exercise);
    exercise_close(&exercise);
}

static exercise_t unfreed;

static void finalize_with_a_waiting_round(void)
{
    unfreed = after_a_round(SHORT, MPI_COMM_WORLD);
    if (!is_last()) {
        exercise_queue(&unfreed);
    }
}

static void reset_before_finalize(void)
{
    after_a_round(SHORT, MPI_COMM_WORLD);
    CUdevice device;
    MPI_Barrier(MPI_COMM_WORLD);
    CUDA_OK(cuCtxGetDevice(&device));
    CUDA_OK(cuDevicePrimaryCtxReset(device));
    usleep(200000); /* for the watching thread to look */
}

int main(int argc, char **argv)
{
    const test_t tests[] = {{"misuse", misuse},
                            {"stream_of_another_gpu", stream_of_another_gpu},
                            {"key_on_some_ranks", key_on_some_ranks},
                            {"absent_rank", absent_rank},
                            {"rank_frees_the_request", rank_frees_the_request},
                            {"ended_round_sends_nothing", ended_round_sends_nothing},
                            {"absent_rank_is_fatal", absent_rank_is_fatal},
                            {"late_rank", late_rank},
                            {"finalize_with_a_waiting_round", finalize_with_a_waiting_round},
                            {"reset_before_finalize", reset_before_finalize}};
    const int status = run_tests(argc, argv, tests, COUNT_OF(tests));
    const bool has_waiting_kernel =
        unfreed.stream != NULL && cuStreamQuery(unfreed.stream) != CUDA_SUCCESS;
    return has_waiting_kernel ? EXIT_FAILURE : status;
}
