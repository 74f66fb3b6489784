#include "trial.h"

const char *const function_names[] = {
    "allreduce", "allgather", "reduce_scatter", "reduce_scatter_block", "bcast", "reduce"};

/* Indices into the whole vector. */
typedef struct {
    size_t first, count;
} slice_t;

/* Some ranks get nothing, and a short block precedes a long one, which then moves onto itself. */
static int ragged_count(int rank, int most)
{
    const int counts[] = {most / 7, most, 0, most - most / 3, 1};
    return counts[rank % COUNT_OF(counts)];
}

static int32_t result_at(const trial_t *trial, int size, size_t index)
{
    if (trial->function == BCAST || trial->function == ALLGATHER) {
        return value_at(
            trial->function == BCAST ? trial->root : (int)(index / (size_t)trial->count), index);
    }
    int32_t sum = 0;
    for (int rank = 0; rank < size; rank++) {
        sum += value_at(rank, index);
    }
    return sum;
}

static void call(const trial_t *trial, const void *send, void *receive, const int *counts)
{
    const int count = trial->count;
    switch (trial->function) {
    case ALLREDUCE:
        MPI_Allreduce(send, receive, count, MPI_INT, MPI_SUM, trial->comm);
        break;
    case ALLGATHER:
        /* In place, the send count and type must be ignored. */
        MPI_Allgather(send, trial->in_place ? 0 : count,
                      trial->in_place ? MPI_DATATYPE_NULL : MPI_INT, receive, count, MPI_INT,
                      trial->comm);
        break;
    case REDUCE_SCATTER:
        MPI_Reduce_scatter(send, receive, counts, MPI_INT, MPI_SUM, trial->comm);
        break;
    case REDUCE_SCATTER_BLOCK:
        MPI_Reduce_scatter_block(send, receive, count, MPI_INT, MPI_SUM, trial->comm);
        break;
    case BCAST:
        MPI_Bcast(receive, count, MPI_INT, trial->root, trial->comm);
        break;
    default:
        MPI_Reduce(send, receive, count, MPI_INT, MPI_SUM, trial->root, trial->comm);
    }
}

void run_trial(trial_t trial)
{
    int rank;
    int size;
    MPI_Comm_rank(trial.comm, &rank);
    MPI_Comm_size(trial.comm, &size);
    const function_t function = trial.function;
    const bool is_root = rank == trial.root;
    trial.in_place = function == BCAST || (trial.in_place && (function != REDUCE || is_root));
    set_context("%s of %d on %d ranks, root %d, in place %d, memory %d to %d, offsets %zu and %zu",
                function_names[function], trial.count, size, trial.root, trial.in_place,
                trial.input, trial.output, trial.input_offset, trial.output_offset);

    int *counts = calloc((size_t)size, sizeof *counts);
    EXPECT(counts != NULL, "out of memory");
    slice_t blocks = {0, 0};
    slice_t own = {0, 0};
    for (int other = 0; other < size; other++) {
        counts[other] = function == REDUCE_SCATTER ? ragged_count(other, trial.count) : trial.count;
        own = other == rank ? (slice_t){blocks.count, (size_t)counts[other]} : own;
        blocks.count += (size_t)counts[other];
    }
    const slice_t whole = {0, (size_t)trial.count};
    const slice_t rooted = {0, is_root ? whole.count : 0};
    const slice_t given = (slice_t[]){whole, own, blocks, blocks, rooted, whole}[function];
    const slice_t gotten = (slice_t[]){whole, blocks, own, own, whole, rooted}[function];

    const size_t room = trial.in_place && given.count > gotten.count ? given.count : gotten.count;
    buffer_t input = buffer_create(trial.input, trial.in_place ? 0 : given.count * sizeof(int32_t),
                                   trial.input_offset);
    buffer_t output = buffer_create(trial.output, room * sizeof(int32_t), trial.output_offset);
    int32_t *contribution =
        trial.in_place ? (int32_t *)output.expected + given.first : input.expected;
    for (size_t i = 0; i < given.count; i++) {
        contribution[i] = value_at(rank, given.first + i);
    }
    buffer_upload(&input);
    buffer_upload(&output);

    if (trial.before != NULL) {
        trial.before();
    }
    call(&trial, trial.in_place ? MPI_IN_PLACE : input.data,
         function == REDUCE && !is_root ? NULL : output.data, counts);
    if (trial.after != NULL) {
        trial.after();
    }

    for (size_t i = 0; i < gotten.count; i++) {
        ((int32_t *)output.expected)[i] = result_at(&trial, size, gotten.first + i);
    }
    /* After an in-place reduce_scatter, MPI leaves the rest of the buffer undefined. */
    buffer_accept(&output, gotten.count * sizeof(int32_t));
    buffer_check_and_free(&output);
    buffer_check_and_free(&input);
    free(counts);
}
