/* Nonblocking and persistent calls: their order, their number, and the objects that they outlive.
 */
#include "trial.h"

static run_t *prepared(MPI_Comm comm, function_t function, form_t form, int count)
{
    return trial_prepare(
        (trial_t){function, comm, count, .form = form, .input = MEMORY, .output = MEMORY});
}

static run_t *started(MPI_Comm comm, function_t function, form_t form, int count)
{
    run_t *run = prepared(comm, function, form, count);
    trial_start(run);
    return run;
}

static void finish_and_free(run_t *run)
{
    trial_finish(run);
    trial_free(run);
}

static void waits_in_reverse(void)
{
    const int counts[] = {100000, 1, 10};
    for (int i = 0; i < COUNT_OF(counts); i++) {
        run_t *first = started(MPI_COMM_WORLD, ALLREDUCE, NONBLOCKING, counts[i]);
        run_t *second = started(MPI_COMM_WORLD, REDUCE, NONBLOCKING, counts[i]);
        finish_and_free(started(MPI_COMM_WORLD, ALLREDUCE, BLOCKING, counts[i]));
        finish_and_free(second);
        finish_and_free(first);
    }
}

/* A call that waited for the wire-up would never return on rank 0. */
static void first_call_does_not_block(void)
{
    for (function_t function = 0; function < FUNCTION_COUNT; function++) {
        MPI_Comm comm = fresh_comm();
        if (world_rank > 0) {
            MPI_Recv(NULL, 0, MPI_INT, world_rank - 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        }
        run_t *run = started(comm, function, function % 2 == 0 ? NONBLOCKING : PERSISTENT, 3000);
        if (world_rank < world_size - 1) {
            MPI_Ssend(NULL, 0, MPI_INT, world_rank + 1, 0, MPI_COMM_WORLD);
        }
        finish_and_free(run);
        MPI_Comm_free(&comm);
    }
}

/* The second call has peers that the first has not, and some of them start it only afterwards. */
static void first_call_waits_for_its_own_peers(void)
{
    MPI_Comm comm = fresh_comm();
    run_t *first = started(comm, BCAST, NONBLOCKING, 3000);
    run_t *second = world_rank == 0 ? started(comm, ALLTOALL, NONBLOCKING, 3000) : NULL;
    finish_and_free(first);
    MPI_Barrier(MPI_COMM_WORLD);
    finish_and_free(second != NULL ? second : started(comm, ALLTOALL, NONBLOCKING, 3000));
    MPI_Comm_free(&comm);
}

/* Odd ranks take the communicators in the opposite order, and so fill their pools differently. */
static void many_in_flight(void)
{
    enum {
        COMMS = 3,
        CALLS = 33
    };
    MPI_Comm comms[COMMS];
    run_t *runs[COMMS * CALLS];
    for (int i = 0; i < COMMS; i++) {
        comms[i] = fresh_comm();
    }
    for (int i = 0; i < COUNT_OF(runs); i++) {
        const int call = i % CALLS;
        runs[i] =
            started(comms[world_rank % 2 == 0 ? i / CALLS : COMMS - 1 - i / CALLS],
                    (function_t)(call % FUNCTION_COUNT), NONBLOCKING, call % 4 == 3 ? 5 : 40000);
    }
    for (int i = 0; i < COMMS; i++) {
        MPI_Comm_free(&comms[i]);
    }
    for (int i = COUNT_OF(runs) - 1; i >= 0; i--) {
        finish_and_free(runs[i]);
    }
}

/* Some ranks also start a call again while others have not finished its last round. */
static void persistent_in_any_order(void)
{
    MPI_Comm comm = fresh_comm();
    run_t *runs[2 * FUNCTION_COUNT];
    const int count = COUNT_OF(runs);
    for (int i = 0; i < count; i++) {
        runs[i] = prepared(comm, (function_t)(i / 2), PERSISTENT, i % 2 == 0 ? 40000 : 5);
    }
    MPI_Comm_free(&comm);
    const int rounds = 3;
    for (int i = 0; i < count; i++) {
        trial_start(runs[world_rank % 2 == 0 ? i : count - 1 - i]);
    }
    for (int i = 0; i < rounds * count; i++) {
        trial_finish(runs[i % count]);
        if (i < (rounds - 1) * count) {
            trial_start(runs[i % count]);
        }
    }
    for (int i = 0; i < count; i++) {
        trial_free(runs[i]);
    }
}

/* Each root has a plan of its own, and there are more of them than a communicator caches. */
static void plans_outlive_the_cache(void)
{
    run_t *kept = started(MPI_COMM_WORLD, ALLREDUCE, PERSISTENT, 3000);
    const function_t rooted[] = {BCAST, REDUCE, GATHER, SCATTER};
    run_t *runs[COUNT_OF(rooted) * 32];
    for (int i = 0; i < COUNT_OF(runs); i++) {
        const int variant = i / COUNT_OF(rooted);
        runs[i] = trial_prepare((trial_t){
            rooted[i % COUNT_OF(rooted)], MPI_COMM_WORLD, variant % 2 == 0 ? 100 : 20000,
            .root = variant / 2 % world_size, .in_place = variant >= 16, .form = NONBLOCKING});
        trial_start(runs[i]);
    }
    trial_finish(kept);
    for (int i = 0; i < COUNT_OF(runs); i++) {
        finish_and_free(runs[i]);
    }
    trial_start(kept);
    finish_and_free(kept);
}

/* NOLINTNEXTLINE(readability-non-const-parameter) */
static void add_every_other(void *in, void *inout, int *count, MPI_Datatype *type)
{
    (void)type;
    for (size_t i = 0; i < 2 * (size_t)*count; i += 2) {
        ((int *)inout)[i] += ((const int *)in)[i];
    }
}

static void free_objects_during(form_t form, bool reduces, int count)
{
    set_context("form %d, reduction %d of %d", form, reduces, count);
    MPI_Comm comm = fresh_comm();
    MPI_Datatype type;
    MPI_Op op;
    MPI_Type_create_resized(MPI_INT, 0, 2 * sizeof(int), &type);
    MPI_Type_commit(&type);
    MPI_Op_create(add_every_other, true, &op);

    buffer_t buffer = buffer_create(MEMORY, 2 * (size_t)count * sizeof(int), 0);
    int *values = buffer.expected;
    for (size_t i = 0; i < (size_t)count; i++) {
        values[2 * i] = value_at(world_rank, i);
    }
    buffer_upload(&buffer);
    MPI_Request request;
    if (form == PERSISTENT && reduces) {
        INIT(Allreduce)(MPI_IN_PLACE, buffer.data, count, type, op, comm, MPI_INFO_NULL, &request);
    } else if (form == PERSISTENT) {
        INIT(Bcast)(buffer.data, count, type, 0, comm, MPI_INFO_NULL, &request);
    } else if (reduces) {
        MPI_Iallreduce(MPI_IN_PLACE, buffer.data, count, type, op, comm, &request);
    } else {
        MPI_Ibcast(buffer.data, count, type, 0, comm, &request);
    }
    MPI_Comm_free(&comm);
    MPI_Type_free(&type);
    MPI_Op_free(&op);

    /* These would take the places of the freed objects. */
    MPI_Type_contiguous(3, MPI_CHAR, &type);
    comm = fresh_comm();
    if (form == PERSISTENT) {
        MPI_Start(&request);
    }
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    if (form == PERSISTENT) {
        MPI_Request_free(&request);
    }
    MPI_Type_free(&type);
    MPI_Comm_free(&comm);

    for (size_t i = 0; i < (size_t)count; i++) {
        values[2 * i] = 0;
        for (int rank = 0; rank < (reduces ? world_size : 1); rank++) {
            values[2 * i] += value_at(rank, i);
        }
    }
    buffer_check_and_free(&buffer);
}

static void objects_are_freed(void)
{
    for (int i = 0; i < 8; i++) {
        free_objects_during(i & 1 ? PERSISTENT : NONBLOCKING, i & 2, i & 4 ? 5 : 30000);
    }
}

static void *work_alone(void *comm)
{
    for (int round = 0; round < 2 * FUNCTION_COUNT; round++) {
        const function_t function = (function_t)(round % FUNCTION_COUNT);
        const int count = round % 4 == 0 ? 3 : round % 4 == 1 ? 1000 : 10000;
        run_t *run =
            started(*(MPI_Comm *)comm, function, round % 3 ? NONBLOCKING : PERSISTENT, count);
        finish_and_free(started(*(MPI_Comm *)comm, function, BLOCKING, count));
        finish_and_free(run);
    }
    return NULL;
}

/* Any thread may advance any other's requests. */
static void threads(void)
{
    run_on_threads(work_alone);
}

/* The error belongs to the call's communicator; MPI_COMM_WORLD's handler would end the job. */
static void failure_is_returned(void)
{
    for (form_t form = NONBLOCKING; form <= PERSISTENT; form++) {
        static int values[2000];
        MPI_Comm comm = forgiving_comm();
        MPI_Request request;
        const int count = 1000 + 100 * world_rank;
        if (form == NONBLOCKING) {
            MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_INT, MPI_SUM, comm, &request);
        } else {
            INIT(Allreduce)
            (MPI_IN_PLACE, values, count, MPI_INT, MPI_SUM, comm, MPI_INFO_NULL, &request);
            MPI_Start(&request);
        }
        expect_error(MPI_Wait(&request, MPI_STATUS_IGNORE), "bytes), rank");
        MPI_Comm_free(&comm);
    }
}

int main(int argc, char **argv)
{
    const test_t tests[] = {
        {"waits_in_reverse", waits_in_reverse},
        {"first_call_does_not_block", first_call_does_not_block},
        {"first_call_waits_for_its_own_peers", first_call_waits_for_its_own_peers},
        {"many_in_flight", many_in_flight},
        {"persistent_in_any_order", persistent_in_any_order},
        {"plans_outlive_the_cache", plans_outlive_the_cache},
        {"objects_are_freed", objects_are_freed},
        {"threads", threads},
        {"failure_is_returned", failure_is_returned},
    };
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
