/* gpuring_enqueue: rounds on a stream and in graphs, their results, and what they cost. */
#include <unistd.h>

#include "exercise.h"
#include "trial.h"

enum {
    SHORT = 2,
    MEDIUM = 1001,
    LONG = 270001,      /* above 1 MiB */
    PAST_THE_WRAP = 20, /* the round number wraps after 16 */
};

static int from_environment(const char *name, int otherwise)
{
    const char *text = getenv(name);
    return text != NULL ? (int)strtol(text, NULL, 10) : otherwise;
}

/* Now one rank and now another, so that some get as far ahead as they can. */
static void be_late_at_times(int round)
{
    if (round % 7 == 3 && round / 7 % world_size == world_rank) {
        usleep(10000);
    }
}

static void replay(exercise_t exercise, int rounds)
{
    exercise_open(&exercise);
    exercise_queue(&exercise);
    exercise_capture(&exercise);
    for (int round = 0; round < rounds; round++) {
        be_late_at_times(round);
        exercise_queue(&exercise);
    }
    exercise_compare_with_blocking(&exercise);
    exercise_queue(&exercise);
    exercise_close(&exercise);
}

static void replay_all(int count, int rounds)
{
    for (kind_t kind = 0; kind < KIND_COUNT; kind++) {
        for (int in_place = 0; in_place <= may_be_in_place(kind); in_place++) {
            replay((exercise_t){kind, count, in_place, .has_floats = count != SHORT,
                                .comm = MPI_COMM_WORLD},
                   rounds);
        }
    }
}

static void short_ones(void)
{
    replay_all(SHORT, PAST_THE_WRAP);
}

static void medium_ones(void)
{
    replay_all(from_environment("COUNT", MEDIUM), from_environment("REPLAYS", PAST_THE_WRAP));
}

static void long_ones(void)
{
    replay_all(LONG, 1);
}

/* With a blocking call and an MPI_Start of the same request now and then. */
static void many_replays(void)
{
    exercise_t exercise = {SUM_TO_ALL, from_environment("COUNT", SHORT), .has_floats = true,
                           .comm = MPI_COMM_WORLD};
    exercise_open(&exercise);
    exercise_capture(&exercise);
    const int rounds = from_environment("REPLAYS", 1000);
    for (int round = 0; round < rounds; round++) {
        be_late_at_times(round);
        exercise_queue(&exercise);
        if (round % 50 == 1) {
            exercise_compare_with_blocking(&exercise);
            MPI_Start(&exercise.request);
            MPI_Wait(&exercise.request, MPI_STATUS_IGNORE);
        }
        if (round % 10 == 5) {
            int ranks = 1;
            MPI_Allreduce(MPI_IN_PLACE, &ranks, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
            EXPECT(ranks == world_size, "a sum between replays is wrong");
        }
    }
    exercise_close(&exercise);
}

/* Neighbouring ranks queue the two in opposite orders. */
static void two_streams(void)
{
    exercise_t both[] = {{SUM_TO_ALL, from_environment("COUNT", MEDIUM), .comm = MPI_COMM_WORLD},
                         {BROADCAST, MEDIUM, .comm = MPI_COMM_WORLD}};
    for (int i = 0; i < 2; i++) {
        exercise_open(&both[i]);
        exercise_capture(&both[i]);
    }
    for (int round = 0; round < from_environment("REPLAYS", 100); round++) {
        exercise_queue(&both[world_rank % 2]);
        exercise_queue(&both[1 - world_rank % 2]);
        if (round % 2 == 1) {
            exercise_check(&both[0]);
            exercise_check(&both[1]);
        }
    }
    exercise_close(&both[0]);
    exercise_close(&both[1]);
}

static uint64_t all_but_launches(void)
{
    return device_counter("waits") + device_counter("allocations") + device_counter("imports") +
           device_counter("copies") + device_counter("frees");
}

/* Rank 0 has queued its round before any other does. */
static void expect_one_launch(kind_t kind, int count)
{
    exercise_t exercise = {kind, count, .comm = MPI_COMM_WORLD};
    exercise_open(&exercise);
    const uint64_t has_part = kind != HALO_ONE_WAY || world_rank < world_size - 1;
    meet_if(world_rank > 0);
    const uint64_t launches = device_counter("launches");
    const uint64_t others = all_but_launches();
    gpuring_enqueue(&exercise.request, exercise.stream);
    EXPECT(device_counter("launches") - launches == has_part, "a round is not one launch");
    EXPECT(all_but_launches() == others, "gpuring_enqueue has waited, allocated or copied");
    meet_if(world_rank == 0);
    int is_inactive;
    MPI_Test(&exercise.request, &is_inactive, MPI_STATUS_IGNORE);
    EXPECT(is_inactive, "the request is active");

    exercise_capture(&exercise);
    const uint64_t calls = device_counter("all_calls");
    CUDA_OK(cuGraphLaunch(exercise.graph, exercise.stream));
    CUDA_OK(cuStreamSynchronize(exercise.stream));
    EXPECT(device_counter("all_calls") - calls == 2,
           "gpuring has called the driver during a replay");
    EXPECT(device_counter("launches") - launches == 2 * has_part, "a replay is not one launch");
    exercise_close(&exercise);
}

static void one_launch(void)
{
    const int mebibyte = (1 << 20) / sizeof(int32_t);
    for (kind_t kind = 0; kind <= HALO_ONE_WAY; kind++) {
        int blocks = world_size;
        if (kind == SUM_TO_ALL || kind == BROADCAST || kind == SUM_TO_ROOT ||
            kind == HALO_ONE_WAY) {
            blocks = 1;
        } else if (kind == HALO || kind == HALO_GATHERED) {
            blocks = 2;
        }
        expect_one_launch(kind, SHORT);
        expect_one_launch(kind, mebibyte / blocks);
    }
}

static void windows_are_reused(void)
{
    uint64_t live_bytes = 0;
    for (int turn = 0; turn < 12; turn++) {
        exercise_t exercise = {SUM_TO_ALL, LONG, .comm = MPI_COMM_WORLD};
        exercise_open(&exercise);
        exercise_close(&exercise);
        live_bytes = turn == 1 ? device_counter("live_bytes") : live_bytes;
    }
    EXPECT(device_counter("live_bytes") == live_bytes, "freed requests hold memory");
}

static void run_two_rounds(MPI_Request *request, buffer_t *output)
{
    for (int round = 0; round < 2; round++) {
        gpuring_enqueue(request, NULL);
    }
    EXPECT(gpuring_is_queued(*request), "its rounds are not queued");
    MPI_Request_free(request);
    buffer_check_and_free(output);
}

/* Ranks give 2, 4, 6 and so on, as bfloat16. */
static void reduce_halves(MPI_User_function *function, float result, int count)
{
    buffer_t input = buffer_create(DEVICE, (size_t)count * sizeof(uint16_t), 0);
    buffer_t output = buffer_create(DEVICE, input.bytes, 0);
    buffer_upload(&output);
    const float values[] = {2.0F * (float)(world_rank + 1), result};
    uint32_t bits[2];
    memcpy(bits, values, sizeof bits);
    for (int i = 0; i < count; i++) {
        ((uint16_t *)input.expected)[i] = (uint16_t)(bits[0] >> 16);
        ((uint16_t *)output.expected)[i] = (uint16_t)(bits[1] >> 16);
    }
    buffer_upload(&input);
    MPI_Op op;
    MPI_Request request;
    MPI_Info info = enqueue_info(" TRUE ");
    MPI_Op_create(function, true, &op);
    INIT(Allreduce)
    (input.data, output.data, count, MPI_UINT16_T, op, MPI_COMM_WORLD, info, &request);
    run_two_rounds(&request, &output);
    MPI_Op_free(&op);
    MPI_Info_free(&info);
    buffer_check_and_free(&input);
}

static void halves(void)
{
    const int counts[] = {3, 2 * LONG + 1};
    for (int i = 0; i < COUNT_OF(counts); i++) {
        reduce_halves(gpuring_bf16_sum, (float)(world_size * (world_size + 1)), counts[i]);
        reduce_halves(gpuring_bf16_avg, (float)(world_size + 1), counts[i]);
    }
}

/* Every second element of both buffers. */
static void gather_with_gaps(int count)
{
    buffer_t input = buffer_create(DEVICE, 2 * (size_t)count * sizeof(int32_t), 0);
    buffer_t output = buffer_create(DEVICE, input.bytes * (size_t)world_size, 0);
    buffer_upload(&output);
    for (size_t i = 0; i < (size_t)count; i++) {
        ((int32_t *)input.expected)[2 * i] = value_at(world_rank, i);
        for (int rank = 0; rank < world_size; rank++) {
            ((int32_t *)output.expected)[2 * ((size_t)rank * (size_t)count + i)] =
                value_at(rank, i);
        }
    }
    MPI_Datatype spaced;
    MPI_Request request;
    MPI_Info info = enqueue_info("1");
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int32_t), &spaced);
    MPI_Type_commit(&spaced);
    INIT(Allgather)
    (input.data, count, spaced, output.data, count, spaced, MPI_COMM_WORLD, info, &request);
    MPI_Type_free(&spaced);
    buffer_upload(&input);
    run_two_rounds(&request, &output);
    MPI_Info_free(&info);
    buffer_check_and_free(&input);
}

static void datatypes(void)
{
    gather_with_gaps(5);
    gather_with_gaps(LONG / 2);
}

static void empty_call(void)
{
    MPI_Request request;
    MPI_Info info = enqueue_info("true");
    INIT(Allreduce)(MPI_IN_PLACE, &request, 0, MPI_INT, MPI_SUM, MPI_COMM_WORLD, info, &request);
    gpuring_enqueue(&request, NULL);
    EXPECT(gpuring_is_queued(request) && gpuring_is_active(MPI_COMM_WORLD), "it is not served");
    MPI_Request_free(&request);
    MPI_Info_free(&info);
}

/* The capture and the communicator both outlast the refusal. */
static void not_queued(void)
{
    MPI_Comm comm = forgiving_comm();
    for (kind_t kind = 0; kind <= HALO; kind++) {
        exercise_t exercise = {kind, kind % 2 == 0 ? 20 * MEDIUM : SHORT, .comm = comm,
                               .is_on_host = world_rank == from_environment("HOST_RANK", -1)};
        exercise_open(&exercise);
        EXPECT(!gpuring_is_queued(exercise.request), "its rounds are queued");
        exercise_queue(&exercise);
        CUgraph graph;
        CUDA_OK(cuStreamBeginCapture(exercise.stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
        expect_error(gpuring_enqueue(&exercise.request, exercise.stream), getenv("REASON"));
        CUDA_OK(cuStreamEndCapture(exercise.stream, &graph));
        CUDA_OK(cuGraphDestroy(graph));
        exercise_queue(&exercise);
        exercise_check(&exercise);
        exercise_close(&exercise);
    }
    MPI_Comm_free(&comm);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {{"short_ones", short_ones},
                            {"medium_ones", medium_ones},
                            {"long_ones", long_ones},
                            {"many_replays", many_replays},
                            {"two_streams", two_streams},
                            {"one_launch", one_launch},
                            {"windows_are_reused", windows_are_reused},
                            {"halves", halves},
                            {"datatypes", datatypes},
                            {"empty_call", empty_call},
                            {"not_queued", not_queued}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
