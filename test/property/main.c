/*
 * Runs the draws of consecutive seeds:
 * property FIRST_SEED COUNT|SECONDSs host|unmixed|mixed [mistakes]
 */
#include "exclusions.h"
#include "failure.h"
#include "mistakes.h"
#include "soak.h"
#include "user_operator.h"

/* Persistent calls may start in a different order on each rank. */
static void start_persistent(call_t *calls, int count, int round, random_t *random)
{
    int order[MOST_IN_FLIGHT];
    permute(random, order, count);
    for (int i = 0; i < count; i++) {
        call_t *call = &calls[order[i]];
        if (call->draw.form == PERSISTENT && round < call->draw.rounds) {
            IN_FLOAT_MODE(call, MPI_Start(&call->request));
        }
    }
}

/* Each result must be there as soon as its own request is complete. */
static void complete(call_t *calls, int count, int round, random_t *random)
{
    int order[MOST_IN_FLIGHT];
    permute(random, order, count);
    for (int i = 0; i < count; i++) {
        call_t *call = &calls[order[i]];
        int is_done = round >= call->draw.rounds;
        for (int tests = below(random, 2) * 100; tests > 0 && !is_done; tests--) {
            IN_FLOAT_MODE(call, MPI_Test(&call->request, &is_done, MPI_STATUS_IGNORE));
        }
        if (!is_done) {
            IN_FLOAT_MODE(call, MPI_Wait(&call->request, MPI_STATUS_IGNORE));
        }
        if (round < call->draw.rounds) {
            call_check(call, round);
        }
    }
}

static void run_round(call_t *calls, int count, int round, random_t *random)
{
    for (int i = 0; i < count; i++) {
        if (round < calls[i].draw.rounds) {
            call_fill(&calls[i], round);
        }
        if (round == 0) {
            call_issue(&calls[i]);
        }
    }
    start_persistent(calls, count, round, random);
    complete(calls, count, round, random);
}

static void run_together(uint64_t seed, int count, mixing_t mixing)
{
    static call_t calls[MOST_IN_FLIGHT];
    int rounds = 0;
    for (int i = 0; i < count; i++) {
        calls[i].draw = draw_call(seed + (uint64_t)i, mixing);
        rounds = calls[i].draw.rounds > rounds ? calls[i].draw.rounds : rounds;
    }
    set_context("seed %llu", (unsigned long long)seed);
    failure_note_draws(calls, count);
    for (int i = 0; i < count; i++) {
        call_prepare(&calls[i]);
        failure_note_buffers(&calls[i]);
    }
    random_t random = branch((random_t){seed}, (uint64_t)world_rank);
    for (int round = 0; round < rounds; round++) {
        run_round(calls, count, round, &random);
    }
    for (int i = 0; i < count; i++) {
        call_free(&calls[i]);
    }
}

/* Seeds come in fixed batches, so that a shorter run puts the same draws in flight together. */
static int in_flight_from(uint64_t seed, uint64_t end)
{
    random_t random = {seed / MOST_IN_FLIGHT};
    const uint64_t batch_end = (seed / MOST_IN_FLIGHT + 1) * MOST_IN_FLIGHT;
    return one_in(&random, 3) ? (int)((batch_end < end ? batch_end : end) - seed) : 1;
}

static uint64_t number_from(const char *text)
{
    char *end;
    const uint64_t number = strtoull(text, &end, 10);
    EXPECT(end != text && *end == '\0', "%s is not a number", text);
    return number;
}

static mixing_t mixing_from(const char *text)
{
    const char *const names[] = {[HOST_ONLY] = "host", [UNMIXED] = "unmixed", [MIXED] = "mixed"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        if (strcmp(text, names[i]) == 0) {
            return i;
        }
    }
    give_up(__FILE__, __LINE__, "%s is not host, unmixed or mixed", text);
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
    set_context("arguments");
    const bool makes_mistakes = argc == 5 && strcmp(argv[4], "mistakes") == 0;
    EXPECT(argc == 4 || makes_mistakes,
           "usage: property FIRST_SEED COUNT|SECONDSs host|unmixed|mixed [mistakes]");
    EXPECT(world_size <= MAX_RANKS, "results are exact on at most %d ranks", MAX_RANKS);
    const uint64_t first = number_from(argv[1]);
    const double seconds = strchr(argv[2], 's') != NULL ? strtod(argv[2], NULL) : 0;
    const uint64_t end = seconds > 0 ? UINT64_MAX : first + number_from(argv[2]);
    const mixing_t mixing = mixing_from(argv[3]);
#ifdef WITH_CUDA
    if (mixing != HOST_ONLY) {
        use_gpu(world_rank);
    }
#endif

    avoids_leaks = seconds > 0;
    failure_watch();
    for (uint64_t seed = first;
         seed < end && (seconds == 0 || soak_goes_on(seconds, seed - first));) {
        if (makes_mistakes) {
            run_with_mistake(seed++, mixing);
            continue;
        }
        const int count = in_flight_from(seed, end);
        run_together(seed, count, mixing);
        seed += (uint64_t)count;
    }
    communicators_free();
    return MPI_Finalize();
}
