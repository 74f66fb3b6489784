/* gpuring-doctor: checks an installation where it will run, and says what to change. */
#include <stdio.h>
#include <stdlib.h>

#include "checks.h"
#include "common/options.h"
#include "support/error.h"
#include "support/launch.h"
#include "version.h"

static const char usage[] =
    "Usage: [mpirun | srun] gpuring-doctor\n"
    "\n"
    "Checks that gpuring fits the Open MPI that is loaded, the CUDA driver, UCX's\n"
    "support for CUDA and the path to each peer, runs a verified allreduce, and says\n"
    "what to change. A table gives each rank's GPU, its nearest NIC and the NICs that\n"
    "its data takes. Start it as you start your jobs. It selects gpuring itself, and\n"
    "says whether a job gets it anyway, and whether MPI_Send takes GPU memory.\n"
    "\n"
    "  --help, --version\n"
    "\n"
    "The exit status is 1 if there is a fault, and 0 if there are only warnings.\n";

enum {
    SHOW_HELP,
    SHOW_VERSION,
    OPTION_COUNT
};

static const struct option options[] = {
    {"help", no_argument, NULL, SHOW_HELP}, {"version", no_argument, NULL, SHOW_VERSION}, {NULL}};

/* Without rules, it follows the job's. */
static MPI_Comm new_communicator(const char *rules)
{
    MPI_Info info;
    MPI_Comm comm;
    MPI_Info_create(&info);
    if (rules != NULL) {
        MPI_Info_set(info, "gpuring_algorithm", rules);
    }
    MPI_Comm_dup_with_info(MPI_COMM_WORLD, info, &comm);
    MPI_Info_free(&info);
    MPI_Comm_set_name(comm, "the doctor's communicator");
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    return comm;
}

/* Only rank 0 has a probe. */
static void examine(const probe_t *probe)
{
    MPI_Comm node;
    int local_rank;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_rank(node, &local_rank);
    MPI_Comm comm = new_communicator("alltoallv:mesh");
    MPI_Comm as_in_jobs = new_communicator(NULL);
    /* MPI_Reduce_local's errors go to one of these, depending on the release. */
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN);

    memory_t memory;
    device_t device;
    seat_t *seats = NULL;
    verdict_share("Open MPI", check_release());
    const bool has_driver =
        verdict_share("driver", check_driver(local_rank, &device, &memory)) < FAULT;
    if (verdict_share("gpuring", check_component(comm)) < FAULT && has_driver &&
        verdict_share("UCX", check_ucx(comm, memory)) < FAULT &&
        verdict_share("paths", check_exchange(comm, memory)) < FAULT) {
        nic_usage_t nics;
        const verdict_t of_nics = check_nics(as_in_jobs, node, memory, &nics);
        seats = gather_seats(comm, &device, &nics);
        verdict_share("paths", check_paths(comm, seats));
        verdict_share("GPUs", check_placement(seats));
        verdict_share("NICs", of_nics);
        verdict_share("allreduce", check_allreduce(as_in_jobs, memory));
    }
    if (own_rank() == 0) {
        const verdict_t of_default = check_default(probe);
        verdict_print("default", &of_default, "");
    }
    if (own_rank() == 0 && memory != IN_HOST) {
        const verdict_t of_send = check_point_to_point(comm, probe);
        verdict_print("MPI_Send", &of_send, "");
    }
    if (seats != NULL) {
        print_seats(seats);
    }
    free(seats);
    MPI_Comm_free(&as_in_jobs);
    MPI_Comm_free(&comm);
    MPI_Comm_free(&node);
}

/* With the wrong Open MPI, MPI_Init would not return. */
static bool can_start(void)
{
    const verdict_t release = check_release();
    if (release.level == FAULT) {
        let_first_rank_speak();
        verdict_print("Open MPI", &release, "");
    }
    if (getenv("PMIX_RANK") == NULL) {
        const verdict_t launcher = check_launcher();
        verdict_print("mpirun", &launcher, "");
    }
    return release.level < FAULT;
}

int main(int argc, char **argv)
{
    if (is_probe()) {
        return probe_main();
    }
    const char *given[OPTION_COUNT] = {NULL};
    if (!read_options(argc, argv, options, given, NULL, NULL) ||
        !expect_no_more_arguments(argc, argv)) {
        fprintf(stderr, "gpuring-doctor: %s\nSee gpuring-doctor --help\n", error_cause());
        return EXIT_USAGE;
    }
    if (given[SHOW_HELP] != NULL || given[SHOW_VERSION] != NULL) {
        fputs(given[SHOW_HELP] != NULL ? usage : "gpuring-doctor (gpuring) " GPURING_VERSION "\n",
              stdout);
        return EXIT_SUCCESS;
    }
    if (!can_start()) {
        return EXIT_FAILURE;
    }
    const probe_t probe = is_first_rank() ? probe_run() : (probe_t){PROBE_NOTHING};
    if (setenv("OMPI_MCA_coll_gpuring_enable", "1", true) != 0 ||
        setenv("OMPI_MCA_coll_gpuring_timeout", "60", false) != 0) {
        perror("gpuring-doctor");
        return EXIT_FAILURE;
    }
    MPI_Init(&argc, &argv);
    examine(&probe);
    MPI_Finalize();
    return worst_verdict() == FAULT ? EXIT_FAILURE : EXIT_SUCCESS;
}
