/* Erroneous programs: ranks that disagree, and ranks that never come. Each call must say so. */
#include <stdio.h>
#include <unistd.h>

#include "trial.h"

enum {
    LONG = 50000,
    ODD_RANK = 2
};

static int input[4 * LONG], output[4 * LONG];

static MPI_Comm solver_comm(void)
{
    MPI_Comm comm = forgiving_comm();
    MPI_Comm_set_name(comm, "solver");
    return comm;
}

static bool is_odd(void)
{
    return world_rank == ODD_RANK;
}

static int sum(MPI_Comm comm, int count)
{
    return MPI_Allreduce(input, output, count, MPI_INT, MPI_SUM, comm);
}

static int other_operator(MPI_Comm comm, int count)
{
    return MPI_Allreduce(input, output, count, MPI_INT, is_odd() ? MPI_MAX : MPI_SUM, comm);
}

static int other_type(MPI_Comm comm, int count)
{
    return MPI_Allreduce(input, output, count, is_odd() ? MPI_FLOAT : MPI_INT, MPI_SUM, comm);
}

static int other_gathered_type(MPI_Comm comm, int count)
{
    MPI_Datatype type = is_odd() ? MPI_FLOAT : MPI_INT;
    return MPI_Allgather(input, count, type, output, count, type, comm);
}

static int other_count(MPI_Comm comm, int count)
{
    return sum(comm, count + is_odd());
}

static int other_collective(MPI_Comm comm, int count)
{
    return is_odd() ? MPI_Allgather(input, count, MPI_INT, output, count, MPI_INT, comm)
                    : sum(comm, count);
}

static int other_shares(MPI_Comm comm, int count)
{
    const int shares[] = {count, count + is_odd(), count - is_odd(), count};
    return MPI_Reduce_scatter(input, output, shares, MPI_INT, MPI_SUM, comm);
}

static int other_root(MPI_Comm comm, int count)
{
    return MPI_Reduce(input, output, count, MPI_INT, MPI_SUM, is_odd() ? ODD_RANK : 0, comm);
}

static int other_scan(MPI_Comm comm, int count)
{
    return MPI_Scan(input, output, count, MPI_INT, is_odd() ? MPI_MAX : MPI_SUM, comm);
}

static int other_form(MPI_Comm comm, int count)
{
    MPI_Request request;
    return !is_odd() ? other_operator(comm, count)
                     : MPI_Iallreduce(input, output, LONG, MPI_INT, MPI_SUM, comm, &request) |
                           MPI_Wait(&request, MPI_STATUS_IGNORE);
}

static int other_private_count(MPI_Comm comm, int count)
{
    const int counts[] = {count, count, count, count};
    const int places[] = {0, count, 2 * count, 3 * count};
    return MPI_Gatherv(input, count - is_odd(), MPI_INT, output, counts, places, MPI_INT, 0, comm);
}

static int barrier_instead(MPI_Comm comm, int count)
{
    return is_odd() ? MPI_Barrier(comm) : sum(comm, count);
}

typedef struct {
    int (*call)(MPI_Comm comm, int count);
    const char *odd, *usual; /* what the error must say of the two sides */
} mismatch_t;

/* No rank can finish these without hearing, at some remove, from all. */
static const mismatch_t unrooted[] = {
    {other_operator, "passed MPI_MAX", "passed MPI_SUM"},
    {other_type, "passed MPI_FLOAT", "passed MPI_INT"},
    {other_count, "1 x MPI_INT (", "0 x MPI_INT ("},
    {other_collective, "called MPI_Allgather", "called MPI_Allreduce"},
    {other_shares, "passed other counts", "than rank"},
};

static void expect_mismatch(mismatch_t mismatch, int count, int earlier_calls)
{
    set_context("%s, count %d, after %d calls", mismatch.odd, count, earlier_calls);
    MPI_Comm comm = solver_comm();
    for (int call = 0; call < earlier_calls; call++) {
        EXPECT(sum(comm, LONG) == MPI_SUCCESS, "a correct call failed");
    }
    const int status = mismatch.call(comm, count);
    char place[64];
    snprintf(place, sizeof place, "call %d on solver", earlier_calls + 1);
    expect_error(status, place);
    expect_error(status, mismatch.odd);
    expect_error(status, mismatch.usual);
    if (mismatch.call != other_private_count) {
        expect_error(status, "rank 2");
    }
    MPI_Comm_free(&comm);
}

/* On four ranks, as are the following. The first call is told apart by the wire-up. */
static void by_default(void)
{
    for (int i = 0; i < COUNT_OF(unrooted); i++) {
        expect_mismatch(unrooted[i], LONG - 10, 0);
        expect_mismatch(unrooted[i], LONG - 10, 2);
    }
    expect_mismatch((mismatch_t){other_root, "passed root 2", "passed root 0"}, LONG, 0);
    EXPECT(other_gathered_type(MPI_COMM_WORLD, LONG) == MPI_SUCCESS, "the bytes are the same");
    run_trial((trial_t){ALLREDUCE, MPI_COMM_WORLD, .count = LONG});
}

/* Every rank reads every slot of these. */
static void in_short_calls(void)
{
    for (int i = 0; i < COUNT_OF(unrooted); i++) {
        expect_mismatch(unrooted[i], 10, 0);
    }
    expect_mismatch((mismatch_t){barrier_instead, "called MPI_Barrier", "called MPI_Allreduce"}, 10,
                    0);
    MPI_Comm comm = solver_comm();
    expect_error(other_operator(comm, 1), "passed MPI_MAX");
    run_trial((trial_t){ALLREDUCE, comm, .count = 3});
    MPI_Comm_free(&comm);
}

static void short_meets_long(void)
{
    MPI_Comm comm = solver_comm();
    EXPECT(sum(comm, 1) == MPI_SUCCESS, "a correct call failed");
    const int status = sum(comm, is_odd() ? LONG : 10);
    expect_error(status, "passed 50000 x MPI_INT");
    expect_error(status, "passed 10 x MPI_INT");
    MPI_Comm_free(&comm);
}

static void with_checking(void)
{
    const mismatch_t others[] = {
        {other_gathered_type, "passed MPI_FLOAT", "passed MPI_INT"},
        {other_root, "passed root 2", "passed root 0"},
        {other_scan, "passed MPI_MAX", "passed MPI_SUM"},
        {other_form, "called MPI_Iallreduce", "called MPI_Allreduce"},
        {barrier_instead, "called MPI_Barrier", "called MPI_Allreduce"},
        {other_private_count, is_odd() || world_rank == 0 ? "bytes to rank 0" : "other ranks",
         is_odd() || world_rank == 0 ? "rank 2 on" : "disagree on a count"},
    };
    for (int count = 10; count < LONG; count += LONG - 20) {
        for (int i = 0; i < COUNT_OF(unrooted) + COUNT_OF(others); i++) {
            expect_mismatch(i < COUNT_OF(unrooted) ? unrooted[i] : others[i - COUNT_OF(unrooted)],
                            count, 1);
        }
    }
}

/* Open MPI would truncate the block, or leave a part of it unwritten. */
static void own_block_differs(void)
{
    MPI_Comm comm = solver_comm();
    expect_error(MPI_Allgather(input, 1, MPI_INT, output, 2, MPI_INT, comm),
                 "sends 4 bytes, but receives 8 from itself");
    /* Open MPI's binding checks this one. */
    int class;
    MPI_Error_class(MPI_Alltoall(input, 3, MPI_INT, output, 2, MPI_INT, comm), &class);
    EXPECT(class == MPI_ERR_TRUNCATE, "the class is %d", class);
    MPI_Comm_free(&comm);
    MPI_Comm_dup(MPI_COMM_SELF, &comm);
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    expect_error(MPI_Gatherv(input, 1, MPI_INT, output, (int[]){2}, (int[]){0}, MPI_INT, 0, comm),
                 "sends 4 bytes, but receives 8 from itself");
    MPI_Comm_free(&comm);
}

static void failure_is_final(void)
{
    MPI_Comm comm = solver_comm();
    expect_error(other_operator(comm, LONG), "passed MPI_MAX");
    expect_error(sum(comm, LONG), "an earlier call failed");
    expect_error(MPI_Allgather(input, 100, MPI_INT, output, 200, MPI_INT, comm),
                 "sends 400 bytes, but receives 800");
    EXPECT(sum(comm, 1) == MPI_SUCCESS, "the ranks cannot even compare their statuses");
    MPI_Comm_free(&comm);
}

/* On three ranks in a ring. Each leaves the call before the data that would betray it arrives. */
static MPI_Comm broadcast_from_two_roots(MPI_Comm comm)
{
    EXPECT(sum(comm, LONG) == MPI_SUCCESS, "a correct call failed");
    const int turns[] = {0, 2, 1};
    for (int turn = 0; turn < COUNT_OF(turns); turn++) {
        meet_outside_mpi();
        if (world_rank == turns[turn]) {
            EXPECT(MPI_Bcast(input, 100, MPI_INT, is_odd() ? ODD_RANK : 0, comm) == MPI_SUCCESS,
                   "it was noticed too early");
        }
    }
    return comm;
}

static void two_roots_then_a_call(void)
{
    const int status = sum(broadcast_from_two_roots(solver_comm()), LONG);
    expect_error(status, "in call 2, ");
    expect_error(status, "passed root 0");
    expect_error(status, "passed root 2");
}

static void two_roots_then_the_end(void)
{
    broadcast_from_two_roots(MPI_COMM_WORLD);
}

/* On two ranks, of which neither reads a slot. */
static MPI_Comm broadcast_briefly_from_both(MPI_Comm comm)
{
    EXPECT(MPI_Bcast(input, 3, MPI_INT, world_rank, comm) == MPI_SUCCESS,
           "it was noticed too early");
    meet_outside_mpi();
    return comm;
}

static void two_short_roots_then_a_call(void)
{
    const int status = sum(broadcast_briefly_from_both(solver_comm()), 1);
    expect_error(status, "in the short call before this one");
    expect_error(status, "passed root 0");
    expect_error(status, "passed root 1");
}

/* Rank 0 has rank 1's notice before it reads rank 1's slot. */
static void two_short_roots_then_a_slow_reader(void)
{
    MPI_Comm comm = broadcast_briefly_from_both(solver_comm());
    MPI_Request request;
    int status = MPI_SUCCESS;
    if (world_rank == 0) {
        MPI_Iallreduce(input, output, 2, MPI_INT, MPI_SUM, comm, &request);
    }
    meet_outside_mpi();
    if (world_rank == 1) {
        MPI_Iallreduce(input, output, 2, MPI_INT, MPI_SUM, comm, &request);
        status = MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    meet_outside_mpi();
    if (world_rank == 0) {
        status = MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
    expect_error(status, "in the short call before this one");
}

static void two_short_roots_then_the_end(void)
{
    broadcast_briefly_from_both(MPI_COMM_WORLD);
}

/* No kernel adds long doubles. */
static void sum_in_open_mpi(void)
{
    long double number = 1;
    MPI_Allreduce(MPI_IN_PLACE, &number, 1, MPI_LONG_DOUBLE, MPI_SUM, MPI_COMM_WORLD);
}

static void rank_skips_open_mpis(void)
{
    if (is_odd()) {
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    sum_in_open_mpi();
}

static void all_but_one_call(int earlier_calls, int count, const char *finding)
{
    MPI_Comm comm = solver_comm();
    for (int call = 0; call < earlier_calls; call++) {
        EXPECT(sum(comm, LONG) == MPI_SUCCESS, "a correct call failed");
    }
    if (!is_odd()) {
        const int status = sum(comm, count);
        expect_error(status, "no progress for");
        expect_error(status, ": no progress for 3 s; rank 2 on ");
        expect_error(status, finding);
    }
}

/* It waits in a receive, from where it can answer. */
static void rank_skips(void)
{
    for (int earlier_calls = 0; earlier_calls < 2; earlier_calls++) {
        all_but_one_call(earlier_calls, getenv("SHORT") != NULL ? 1 : LONG, "never arrived");
        if (is_odd()) {
            MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        } else if (world_rank == 0) {
            MPI_Send(NULL, 0, MPI_INT, ODD_RANK, 0, MPI_COMM_WORLD);
        }
    }
}

/* The odd rank stays outside MPI until the others have given up. */
static void rank_is_away(void)
{
    all_but_one_call(1, LONG, "never arrived, or cannot answer");
    meet_outside_mpi();
}

/* On a ring of four. Rank 3 has ended its call before the other root comes, which then waits for
 * it. */
static void second_root_waits(void)
{
    const int root = 3;
    EXPECT(sum(MPI_COMM_WORLD, LONG) == MPI_SUCCESS, "a correct call failed");
    if (is_odd()) {
        MPI_Recv(NULL, 0, MPI_INT, root, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Bcast(input, 100, MPI_INT, is_odd() ? ODD_RANK : root, MPI_COMM_WORLD);
    if (world_rank == root) {
        MPI_Send(NULL, 0, MPI_INT, ODD_RANK, 0, MPI_COMM_WORLD);
    }
}

/* On two ranks. Each takes the other for the root, so no message betrays it. */
static void roots_never_meet(void)
{
    MPI_Comm comm = solver_comm();
    EXPECT(sum(comm, LONG) == MPI_SUCCESS, "a correct call failed");
    const int status = MPI_Bcast(input, LONG, MPI_INT, 1 - world_rank, comm);
    expect_error(status, "no progress for");
    expect_error(status, "passed root 0");
    expect_error(status, "passed root 1");
}

static void rank_is_slow(void)
{
    for (int count = LONG; count > 0; count -= LONG - 1) {
        sleep(is_odd() ? 3 : 0);
        run_trial((trial_t){ALLREDUCE, MPI_COMM_WORLD, .count = count});
    }
    sleep(is_odd() ? 3 : 0);
    sum_in_open_mpi();
}

/* Time outside MPI is no stall. */
static void all_compute(void)
{
    run_t *run = trial_prepare((trial_t){ALLREDUCE, MPI_COMM_WORLD, LONG, .form = NONBLOCKING});
    trial_start(run);
    sleep(4);
    trial_finish(run);
    trial_free(run);
}

/* That rank sends its short blocks in tiles, and the others by point-to-point messages. */
static MPI_Comm with_rule_on_one_rank(void)
{
    MPI_Comm comm = solver_comm();
    MPI_Info info;
    MPI_Info_create(&info);
    if (is_odd()) {
        MPI_Info_set(info, "gpuring_algorithm", "mesh");
    }
    MPI_Comm_set_info(comm, info);
    MPI_Info_free(&info);
    return comm;
}

static void rule_on_one_rank(void)
{
    const char *cause = "differ in the info key gpuring_algorithm";
    const int counts[] = {1, 1, 1};
    const int places[] = {0, 1, 2};
    expect_error(MPI_Alltoallv(input, counts, places, MPI_INT, output, counts, places, MPI_INT,
                               with_rule_on_one_rank()),
                 cause);
    MPI_Request request;
    MPI_Ialltoallv(input, counts, places, MPI_INT, output, counts, places, MPI_INT,
                   with_rule_on_one_rank(), &request);
    expect_error(MPI_Wait(&request, MPI_STATUS_IGNORE), cause);
    expect_error(sum(with_rule_on_one_rank(), 2), cause);
}

static void one_sum(void)
{
    sum(MPI_COMM_WORLD, 1000);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {
        {"by_default", by_default},
        {"in_short_calls", in_short_calls},
        {"short_meets_long", short_meets_long},
        {"two_short_roots_then_a_call", two_short_roots_then_a_call},
        {"two_short_roots_then_a_slow_reader", two_short_roots_then_a_slow_reader},
        {"two_short_roots_then_the_end", two_short_roots_then_the_end},
        {"rank_skips_open_mpis", rank_skips_open_mpis},
        {"with_checking", with_checking},
        {"own_block_differs", own_block_differs},
        {"failure_is_final", failure_is_final},
        {"two_roots_then_a_call", two_roots_then_a_call},
        {"two_roots_then_the_end", two_roots_then_the_end},
        {"rank_skips", rank_skips},
        {"rank_is_away", rank_is_away},
        {"second_root_waits", second_root_waits},
        {"roots_never_meet", roots_never_meet},
        {"rank_is_slow", rank_is_slow},
        {"all_compute", all_compute},
        {"rule_on_one_rank", rule_on_one_rank},
        {"one_sum", one_sum},
    };
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
