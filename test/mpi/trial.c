#include "trial.h"

#include <pthread.h>

const char *const function_names[] = {
    "allreduce", "allgather", "reduce_scatter", "reduce_scatter_block",
    "bcast",     "reduce",    "allgatherv",     "gather",
    "scatter",   "alltoall",  "alltoallv"};

/* A buffer, and the ints that it has for each rank, or from each rank. */
typedef struct {
    buffer_t buffer;
    int *counts, *places;
    size_t length;
} side_t;

struct run {
    trial_t trial;
    int rank, size, round;
    side_t send, receive;
    MPI_Request request;
};

static bool reduces(function_t function)
{
    return function == ALLREDUCE || function == REDUCE || function == REDUCE_SCATTER ||
           function == REDUCE_SCATTER_BLOCK;
}

/* Whether a rank has another block for each rank, and not the same one for all. */
static bool distributes(function_t function)
{
    return function == REDUCE_SCATTER || function == REDUCE_SCATTER_BLOCK || function == SCATTER ||
           function == ALLTOALL || function == ALLTOALLV;
}

/* Whether it keeps the ranks' blocks side by side. */
static bool collects(function_t function)
{
    return !reduces(function) && function != BCAST && function != SCATTER;
}

/* Some ranks get nothing, and a short block precedes a long one, which then moves onto itself. */
static int ragged_count(int rank, int most)
{
    const int counts[] = {most / 7, most, 0, most - most / 3, 1};
    return counts[rank % COUNT_OF(counts)];
}

/* How many ints of one rank reach another. */
static int edge_count(const trial_t *trial, int from, int to)
{
    switch (trial->function) {
    case REDUCE_SCATTER:
        return ragged_count(to, trial->count);
    case ALLGATHERV:
        return ragged_count(from, trial->count);
    case ALLTOALLV:
        return ragged_count(from + (trial->in_place ? to : 2 * to), trial->count);
    case BCAST:
    case SCATTER:
        return from == trial->root ? trial->count : 0;
    case REDUCE:
    case GATHER:
        return to == trial->root ? trial->count : 0;
    default:
        return trial->count;
    }
}

static int32_t edge_value(const run_t *run, int from, int to, size_t index)
{
    const size_t block = distributes(run->trial.function) ? (size_t)to : 0;
    return value_at(from, index + 7919 * block + 104729 * (size_t)run->round);
}

/* The blocks of a v variant lie backwards, with gaps between them. */
static side_t lay_out(const run_t *run, bool sends)
{
    const function_t function = run->trial.function;
    const bool has_blocks = sends ? distributes(function) : collects(function);
    const bool varying = has_blocks && (function == ALLGATHERV || function == ALLTOALLV);
    side_t side = {.counts = allocate_array(run->size, sizeof(int)),
                   .places = allocate_array(run->size, sizeof(int))};
    for (int i = 0; i < run->size; i++) {
        const int peer = varying ? run->size - 1 - i : i;
        side.counts[peer] = sends ? edge_count(&run->trial, run->rank, peer)
                                  : edge_count(&run->trial, peer, run->rank);
        side.places[peer] = has_blocks ? (int)side.length + varying : 0;
        const size_t end = (size_t)side.places[peer] + (size_t)side.counts[peer];
        side.length = end > side.length ? end : side.length;
    }
    return side;
}

#define CALL(Name, name, ...)                                       \
    (trial->form == BLOCKING ? MPI_##Name(__VA_ARGS__, trial->comm) \
     : trial->form == NONBLOCKING                                   \
         ? MPI_I##name(__VA_ARGS__, trial->comm, &run->request)     \
         : INIT(Name)(__VA_ARGS__, trial->comm, MPI_INFO_NULL, &run->request))

/* What MPI must ignore is passed as nothing. */
static int call(run_t *run)
{
    const trial_t *trial = &run->trial;
    const int count = trial->count;
    const int root = trial->root;
    const bool is_root = run->rank == root;
    const side_t *from = &run->send;
    const side_t *to = &run->receive;
    const void *send = trial->in_place ? MPI_IN_PLACE : from->buffer.data;
    void *receive = to->buffer.data;
    const int send_count = trial->in_place ? 0 : from->counts[root];
    MPI_Datatype send_type = trial->in_place ? MPI_DATATYPE_NULL : MPI_INT;
    MPI_Datatype root_type = is_root ? MPI_INT : MPI_DATATYPE_NULL;

    switch (trial->function) {
    case ALLREDUCE:
        return CALL(Allreduce, allreduce, send, receive, count, MPI_INT, MPI_SUM);
    case ALLGATHER:
        return CALL(Allgather, allgather, send, send_count, send_type, receive, count, MPI_INT);
    case REDUCE_SCATTER:
        return CALL(Reduce_scatter, reduce_scatter, send, receive, from->counts, MPI_INT, MPI_SUM);
    case REDUCE_SCATTER_BLOCK:
        return CALL(Reduce_scatter_block, reduce_scatter_block, send, receive, count, MPI_INT,
                    MPI_SUM);
    case BCAST:
        return CALL(Bcast, bcast, receive, count, MPI_INT, root);
    case REDUCE:
        return CALL(Reduce, reduce, send, is_root ? receive : NULL, count, MPI_INT, MPI_SUM, root);
    case ALLGATHERV:
        return CALL(Allgatherv, allgatherv, send, send_count, send_type, receive, to->counts,
                    to->places, MPI_INT);
    case GATHER:
        return CALL(Gather, gather, send, send_count, send_type, is_root ? receive : NULL,
                    is_root ? count : 0, root_type, root);
    case SCATTER:
        return CALL(Scatter, scatter, is_root ? from->buffer.data : NULL, is_root ? count : 0,
                    root_type, trial->in_place ? MPI_IN_PLACE : receive, count, MPI_INT, root);
    case ALLTOALL:
        return CALL(Alltoall, alltoall, send, send_count, send_type, receive, count, MPI_INT);
    default:
        return CALL(Alltoallv, alltoallv, send, from->counts, from->places, send_type, receive,
                    to->counts, to->places, MPI_INT);
    }
}

static bool input_is_in_output(const trial_t *trial)
{
    return trial->in_place && trial->function != SCATTER;
}

static void name_the_context(const run_t *run)
{
    const trial_t *trial = &run->trial;
    set_context("%s of %d on %d ranks, form %d, root %d, in place %d, memory %d to %d, offsets %zu "
                "and %zu",
                function_names[trial->function], trial->count, run->size, trial->form, trial->root,
                trial->in_place, trial->input, trial->output, trial->input_offset,
                trial->output_offset);
}

run_t *trial_prepare(trial_t trial)
{
    run_t *run = allocate_array(1, sizeof *run);
    MPI_Comm_rank(trial.comm, &run->rank);
    MPI_Comm_size(trial.comm, &run->size);
    trial.in_place = trial.function == BCAST ||
                     (trial.in_place && (!has_root(trial.function) || run->rank == trial.root));
    run->trial = trial;
    run->request = MPI_REQUEST_NULL;
    name_the_context(run);

    run->send = lay_out(run, true);
    run->receive = lay_out(run, false);
    const bool shared = input_is_in_output(&trial);
    const size_t room =
        shared && run->send.length > run->receive.length ? run->send.length : run->receive.length;
    run->send.buffer = buffer_create(trial.input, shared ? 0 : run->send.length * sizeof(int32_t),
                                     trial.input_offset);
    run->receive.buffer = buffer_create(trial.output, room * sizeof(int32_t), trial.output_offset);
    if (trial.form == PERSISTENT) {
        EXPECT(call(run) == MPI_SUCCESS, "the call could not be initialised");
    }
    return run;
}

void trial_start(run_t *run)
{
    const trial_t *trial = &run->trial;
    name_the_context(run);
    run->round++;
    int32_t *input =
        input_is_in_output(trial) ? run->receive.buffer.expected : run->send.buffer.expected;
    input += input_is_in_output(trial) && !distributes(trial->function)
                 ? run->receive.places[run->rank]
                 : 0;
    for (int to = 0; to < run->size; to++) {
        const bool is_new = distributes(trial->function) || to == trial->root;
        for (size_t i = 0; is_new && i < (size_t)run->send.counts[to]; i++) {
            input[(size_t)run->send.places[to] + i] = edge_value(run, run->rank, to, i);
        }
    }
    buffer_upload(&run->send.buffer);
    buffer_upload(&run->receive.buffer);
    if (trial->before != NULL) {
        trial->before();
    }
    const int status = trial->form == PERSISTENT ? MPI_Start(&run->request) : call(run);
    EXPECT(status == MPI_SUCCESS, "the call failed");
}

static void expect_results(run_t *run)
{
    const side_t *side = &run->receive;
    const bool sums = reduces(run->trial.function);
    for (int from = 0; from < run->size; from++) {
        int32_t *block = (int32_t *)side->buffer.expected + side->places[from];
        for (size_t i = 0; i < (size_t)side->counts[from]; i++) {
            block[i] = (sums && from > 0 ? block[i] : 0) + edge_value(run, from, run->rank, i);
        }
    }
    /* After an in-place reduce_scatter, MPI leaves the rest of the buffer undefined. */
    buffer_accept(&run->receive.buffer, side->length * sizeof(int32_t));
}

void trial_finish(run_t *run)
{
    const trial_t *trial = &run->trial;
    name_the_context(run);
    EXPECT(MPI_Wait(&run->request, MPI_STATUS_IGNORE) == MPI_SUCCESS, "the request failed");
    if (trial->after != NULL) {
        trial->after();
    }
    if (!(trial->function == SCATTER && trial->in_place)) {
        expect_results(run);
    }
    buffer_check(&run->receive.buffer);
    buffer_check(&run->send.buffer);
}

static void free_side(side_t *side)
{
    buffer_free(&side->buffer);
    free(side->counts);
    free(side->places);
}

void trial_free(run_t *run)
{
    if (run->trial.form == PERSISTENT) {
        EXPECT(MPI_Request_free(&run->request) == MPI_SUCCESS, "the request could not be freed");
    }
    free_side(&run->send);
    free_side(&run->receive);
    free(run);
}

void run_trial(trial_t trial)
{
    run_t *run = trial_prepare(trial);
    for (int round = 0; round < (trial.form == PERSISTENT ? 2 : 1); round++) {
        trial_start(run);
        trial_finish(run);
    }
    trial_free(run);
}

void run_on_threads(void *(*work)(void *comm))
{
    pthread_t workers[3];
    MPI_Comm comms[COUNT_OF(workers)];
    for (int i = 0; i < COUNT_OF(workers); i++) {
        comms[i] = fresh_comm();
    }
    for (int i = 0; i < COUNT_OF(workers); i++) {
        EXPECT(pthread_create(&workers[i], NULL, work, &comms[i]) == 0, "no thread");
    }
    for (int i = 0; i < COUNT_OF(workers); i++) {
        pthread_join(workers[i], NULL);
        MPI_Comm_free(&comms[i]);
    }
}

void expect_error(int status, const char *text)
{
    char message[MPI_MAX_ERROR_STRING];
    int length;
    EXPECT(status != MPI_SUCCESS, "the call succeeded");
    MPI_Error_string(status, message, &length);
    EXPECT(strstr(message, text) != NULL, "\"%s\" does not mention \"%s\"", message, text);
}

void set_algorithm(MPI_Comm comm, const char *rules)
{
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "gpuring_algorithm", rules);
    MPI_Comm_set_info(comm, info);
    MPI_Info_free(&info);
}
