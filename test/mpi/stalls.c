/* The watchdog must fire when a peer is stuck, only then, and once. */
#include <unistd.h>

#include "trial.h"

enum {
    CALLS = 500,
    COUNT = 16384
};

static void sum_many_at_once(void)
{
    static run_t *runs[CALLS];
    for (int i = 0; i < CALLS; i++) {
        runs[i] = trial_prepare((trial_t){ALLREDUCE, MPI_COMM_WORLD, COUNT, .form = NONBLOCKING});
        trial_start(runs[i]);
    }
    /* The last first, which waits longest without any progress of its own. */
    for (int i = CALLS - 1; i >= 0; i--) {
        trial_finish(runs[i]);
        trial_free(runs[i]);
    }
}

static void late_for_many_calls(void)
{
    sleep(world_rank == 1 ? 6 : 0);
    sum_many_at_once();
}

/* On three ranks. The first two keep their other communicator busy until both have the error. */
static void absent_while_others_work(void)
{
    static int stuck[COUNT];
    static int moving[COUNT];
    MPI_Comm all = forgiving_comm();
    MPI_Comm pair;
    MPI_Comm_split(MPI_COMM_WORLD, world_rank < 2, 0, &pair);
    run_trial((trial_t){ALLREDUCE, all, .count = COUNT});
    if (world_rank < 2) {
        MPI_Request request;
        MPI_Iallreduce(MPI_IN_PLACE, stuck, COUNT, MPI_INT, MPI_SUM, all, &request);
        int status = MPI_SUCCESS;
        int is_over = false;
        const double deadline = MPI_Wtime() + 100;
        for (moving[0] = false; !moving[0];) {
            EXPECT(MPI_Wtime() < deadline, "there was no timeout");
            if (!is_over) {
                status = MPI_Test(&request, &is_over, MPI_STATUS_IGNORE);
                is_over |= status != MPI_SUCCESS;
            }
            moving[0] = is_over;
            MPI_Allreduce(MPI_IN_PLACE, moving, COUNT, MPI_INT, MPI_MIN, pair);
        }
        expect_error(status, "no progress for 3 s; rank 2 on ");
    }
    /* Not a collective, which would have a timeout too. */
    if (world_rank == 0) {
        MPI_Send(NULL, 0, MPI_INT, 2, 0, MPI_COMM_WORLD);
    } else if (world_rank == 2) {
        MPI_Recv(NULL, 0, MPI_INT, 0, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    }
    MPI_Comm_free(&pair);
    MPI_Comm_free(&all);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {{"sum_many_at_once", sum_many_at_once},
                            {"late_for_many_calls", late_for_many_calls},
                            {"absent_while_others_work", absent_while_others_work}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
