/* Every scheduled function over counts, roots, alignments and MPI_IN_PLACE. The job picks the
 * algorithm. */
#include "trial.h"

typedef memory_t choose_fn(int trial, bool is_output);

static void sweep(choose_fn *memory_for, form_t form)
{
    /* Below the rank count; within one message; and, with small tiles, many ragged ones. */
    const int counts[] = {1, world_size > 2 ? world_size - 1 : 3, 67, 4099, 30011};
    int number = 0;
    for (function_t function = 0; function < FUNCTION_COUNT; function++) {
        const bool rooted = has_root(function);
        const bool is_one_vector = function == ALLREDUCE || function == BCAST || function == REDUCE;
        for (int i = 0; i < 2 * COUNT_OF(counts) + (rooted ? world_size : 0); i++, number++) {
            const int count = i < 2 * COUNT_OF(counts) ? counts[i / 2] : 2503;
            run_trial((trial_t){
                .function = function,
                .comm = MPI_COMM_WORLD,
                .count =
                    is_one_vector || count < 100 ? count : count / (function < ALLTOALL ? 3 : 7),
                .root = i % world_size,
                .in_place = i % 2 == 1,
                .form = form,
                .input = memory_for(number, false),
                .output = memory_for(number, true),
                .input_offset = sizeof(int32_t) * (size_t)(number % 3 * world_rank % 4),
                .output_offset = sizeof(int32_t) * (size_t)(number % 5 * world_rank % 4),
            });
        }
    }
}

static memory_t all_host(int trial, bool is_output)
{
    (void)trial, (void)is_output;
    return HOST;
}

static memory_t all_device(int trial, bool is_output)
{
    (void)trial, (void)is_output;
    return DEVICE;
}

static memory_t scrambled(int trial, bool is_output)
{
    return (memory_t)(value_at(world_rank, 2 * (size_t)trial + is_output) / 8 % 3);
}

static void host(void)
{
    sweep(all_host, BLOCKING);
}

static void device(void)
{
    sweep(all_device, BLOCKING);
}

static void mixed(void)
{
    sweep(scrambled, BLOCKING);
}

static void requests(void)
{
    sweep(scrambled, NONBLOCKING);
    sweep(scrambled, PERSISTENT);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {
        {"host", host}, {"device", device}, {"mixed", mixed}, {"requests", requests}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
