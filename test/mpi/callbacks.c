/* Stands between gpuring and Open MPI, for what a program cannot see: idle progress functions,
 * probes, and the insides of requests. */
#include <ompi_config.h>

#include <dlfcn.h>
#include <ompi/mca/coll/base/coll_base_util.h>
#include <ompi/mca/pml/pml.h>
#include <opal/runtime/opal_progress.h>
#include <unistd.h>

#include "harness.h"

static opal_progress_callback_t registered;

static int pass_on(const char *name, opal_progress_callback_t cb)
{
    int (*function)(opal_progress_callback_t) =
        (int (*)(opal_progress_callback_t))dlsym(RTLD_NEXT, name);
    EXPECT(function != NULL, "Open MPI has no %s", name);
    return function(cb);
}

int opal_progress_register(opal_progress_callback_t cb)
{
    Dl_info origin;
    if (dladdr((void *)cb, &origin) != 0 &&
        strstr(origin.dli_fname, "/gpuring/component.so") != NULL) {
        registered = cb;
    }
    return pass_on(__func__, cb);
}

int opal_progress_unregister(opal_progress_callback_t cb)
{
    registered = cb == registered ? NULL : registered;
    return pass_on(__func__, cb);
}

static void let_open_mpi_poll(void)
{
    for (int probe = 0; probe < 2000; probe++) {
        MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &(int){0}, MPI_STATUS_IGNORE);
    }
}

static void idle(void)
{
    MPI_Comm comm = fresh_comm();
    let_open_mpi_poll();
    EXPECT(registered == NULL, "a new communicator left a progress function behind");

    int counts[] = {1, 1};
    MPI_Request requests[COUNT_OF(counts)];
    for (int i = 0; i < COUNT_OF(counts); i++) {
        MPI_Iallreduce(MPI_IN_PLACE, &counts[i], 1, MPI_INT, MPI_SUM, comm, &requests[i]);
    }
    for (int i = 0; i < COUNT_OF(counts); i++) {
        EXPECT(registered != NULL, "request %d has no progress function", i);
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        EXPECT(counts[i] == world_size, "request %d counted %d ranks", i, counts[i]);
    }
    let_open_mpi_poll();
    EXPECT(registered == NULL, "the last request left its progress function behind");
    MPI_Comm_free(&comm);
}

static mca_pml_base_module_t pml;
static int probes;

static int count_iprobe(int source, int tag, MPI_Comm comm, int *matched, MPI_Status *status)
{
    probes++;
    return pml.pml_iprobe(source, tag, comm, matched, status);
}

static int count_improbe(int source, int tag, MPI_Comm comm, int *matched, MPI_Message *message,
                         MPI_Status *status)
{
    probes++;
    return pml.pml_improbe(source, tag, comm, matched, message, status);
}

/* A probe walks all unexpected messages, however many the program has. */
static void never_probes(void)
{
    static int values[20000];
    pml = mca_pml;
    mca_pml.pml_iprobe = count_iprobe;
    mca_pml.pml_improbe = count_improbe;
    for (int count = 1; count <= COUNT_OF(values); count *= COUNT_OF(values)) {
        usleep(world_rank == 0 ? 300000 : 0);
        MPI_Allreduce(MPI_IN_PLACE, values, count, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    }
    EXPECT(probes == 0, "gpuring probed %d times while it waited", probes);
    int found;
    MPI_Iprobe(MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &found, MPI_STATUS_IGNORE);
    EXPECT(probes == 1, "a probe is not counted");
    mca_pml = pml;
}

static int receives;

static int note_irecv(void *buffer, size_t count, MPI_Datatype type, int source, int tag,
                      MPI_Comm comm, MPI_Request *request)
{
    receives += source != MPI_ANY_SOURCE;
    return pml.pml_irecv(buffer, count, type, source, tag, comm, request);
}

/* On two ranks. Each sends the other every second int, and frees that type as early as it may. */
static void short_requests_are_posted_at_once(void)
{
    pml = mca_pml;
    mca_pml.pml_irecv = note_irecv;
    const int peer = 1 - world_rank;
    const int ones[] = {peer == 0, peer == 1};
    const int twos[] = {2 * ones[0], 2 * ones[1]};
    const int places[] = {0, 0};
    int in[3] = {0};
    int out[2];
    MPI_Datatype gapped;
    MPI_Type_vector(2, 1, 2, MPI_INT, &gapped);
    MPI_Type_commit(&gapped);
    MPI_Request request;
    MPI_Request persistent;
    INIT(Alltoallv)
    (in, ones, places, gapped, out, twos, places, MPI_INT, MPI_COMM_WORLD, MPI_INFO_NULL,
     &persistent);
    for (int round = 0; round < 3; round++) {
        in[0] = 10 * round + world_rank;
        in[2] = -in[0];
        receives = 0;
        if (round == 0) {
            MPI_Ialltoallv(in, ones, places, gapped, out, twos, places, MPI_INT, MPI_COMM_WORLD,
                           &request);
            MPI_Type_free(&gapped);
        } else {
            request = persistent;
            MPI_Start(&request);
        }
        EXPECT(receives == 1, "round %d has posted %d receives", round, receives);
        MPI_Wait(&request, MPI_STATUS_IGNORE); /* NOLINT(*.MPI-Checker) */
        EXPECT(out[0] == 10 * round + peer && out[1] == -out[0], "round %d is wrong", round);
    }
    MPI_Request_free(&persistent);
    mca_pml = pml;
}

/* Open MPI 5's Fortran bindings store their arrays of counts in it. */
static void empty_persistent_request(void)
{
    const int zeros[] = {0, 0};
    int nothing[2];
    MPI_Comm comm = fresh_comm();
    MPI_Request request;
    INIT(Allgatherv)
    (&nothing[0], 0, MPI_INT, &nothing[1], zeros, zeros, MPI_INT, comm, MPI_INFO_NULL, &request);
    MPI_Comm_free(&comm);
    EXPECT(((opal_object_t *)request)->obj_class->cls_sizeof >=
               sizeof(ompi_coll_base_nbc_request_t),
           "the request has no room for what the bindings write");
    for (int round = 0; round < 2; round++) {
        int is_complete = 0;
        MPI_Start(&request);
        MPI_Test(&request, &is_complete, MPI_STATUS_IGNORE);
        EXPECT(is_complete && request != MPI_REQUEST_NULL, "round %d has not ended", round);
    }
    MPI_Request_free(&request);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {
        {"idle", idle},
        {"empty_persistent_request", empty_persistent_request},
        {"never_probes", never_probes},
        {"short_requests_are_posted_at_once", short_requests_are_posted_at_once}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
