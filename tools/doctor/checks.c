#include "checks.h"

#include <stdio.h>

#include "support/array.h"
#include "support/error.h"
#include "version.h"

enum {
    BLOCK_BYTES = 1024,
    SUMMED = 1 << 20
};

static const char same_release[] =
    "Load that Open MPI, or build gpuring again with --with-ompi=DIR.";

verdict_t check_release(void)
{
    char text[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length;
    MPI_Get_library_version(text, &length);
    text[strcspn(text, ",\n")] = '\0';
    return strcmp(text, "Open MPI v" GPURING_OMPI_VERSION) == 0
               ? verdict_of(FINE, string_of(GPURING_OMPI_VERSION ", as gpuring was built for"), "")
               : verdict_of(FAULT,
                            string_of("the library is %s, but gpuring was built for Open MPI %s",
                                      text, GPURING_OMPI_VERSION),
                            same_release);
}

verdict_t check_launcher(void)
{
    char line[256] = "";
    FILE *answer = popen("mpirun --version 2>/dev/null", "r");
    const bool answered = answer != NULL && fgets(line, sizeof line, answer) != NULL;
    if (answer == NULL || pclose(answer) != 0 || !answered) {
        return verdict_of(WARNING, string_of("there is none on PATH"), "That is fine under srun.");
    }
    line[strcspn(line, "\n")] = '\0';
    const char *version = strrchr(line, ' ');
    return version != NULL && strcmp(version + 1, GPURING_OMPI_VERSION) == 0
               ? verdict_of(UNSAID, string_of("%s", line), "")
               : verdict_of(
                     FAULT,
                     string_of("the one on PATH is \"%s\", but gpuring was built for Open MPI %s",
                               line, GPURING_OMPI_VERSION),
                     same_release);
}

verdict_t check_driver(int local_rank, device_t *opened, memory_t *memory)
{
    *memory = device_open(local_rank, opened) ? IN_DEVICE : IN_HOST;
    const device_t device = *opened;
    if (*memory == IN_HOST) {
        return verdict_of(device.count > 0 ? FAULT : WARNING, string_of("%s", error_cause()),
                          "Only host buffers are checked. Run this on a GPU node, see what\n"
                          "nvidia-smi says there, and look at CUDA_VISIBLE_DEVICES.");
    }
    const string_t text = string_of("CUDA %d.%d, %d x %s", device.driver_version / 1000,
                                    device.driver_version % 1000 / 10, device.count, device.name);
    return device.driver_version < 12000
               ? verdict_of(FAULT, text, "Install a driver for CUDA 12 or later.")
               : verdict_of(FINE, text, device.is_software ? "This is no GPU." : "");
}

static bool inquire(MPI_Comm comm, int peer, findings_t *findings)
{
    const inquiries_t *component = find_component();
    return component != NULL && component->about_peer(comm, peer, findings);
}

/* On the doctor's communicator an alltoallv goes by tiles, and so joins every two ranks. */
static bool meet_all(MPI_Comm comm, memory_t memory)
{
    const int ranks = all_ranks();
    int *counts = must_allocate(2 * ranks, sizeof *counts);
    int *places = counts + ranks;
    for (int rank = 0; rank < ranks; rank++) {
        counts[rank] = BLOCK_BYTES;
        places[rank] = rank * BLOCK_BYTES;
    }
    const size_t bytes = (size_t)ranks * BLOCK_BYTES;
    void *buffer = NULL;
    const bool ok =
        memory_allocate(memory, 2 * bytes, &buffer) &&
        mpi_check(MPI_Alltoallv(buffer, counts, places, MPI_BYTE, (char *)buffer + bytes, counts,
                                places, MPI_BYTE, comm));
    free(counts);
    return memory_free(memory, buffer) && ok;
}

static verdict_t failure(void)
{
    return verdict_of(FAULT, string_of("%s", error_cause()),
                      "The manual's page on troubleshooting explains this message.");
}

verdict_t check_component(MPI_Comm comm)
{
    findings_t findings;
    if (!meet_all(comm, IN_HOST)) {
        return failure();
    }
    return inquire(comm, 0, &findings)
               ? verdict_of(FINE, string_of(GPURING_VERSION " takes the calls when it is selected"),
                            "")
               : verdict_of(
                     FAULT, string_of("Open MPI has not found it, or has not selected it"),
                     "Run eval \"$(gpuring-env)\" or load its module, and look at --mca coll.");
}

verdict_t check_ucx(MPI_Comm comm, memory_t memory)
{
    findings_t findings = {0};
    inquire(comm, 0, &findings);
    if (findings.ucx_version == NULL) {
        return verdict_of(
            WARNING,
            string_of("%s", findings.ucx_failure != NULL ? findings.ucx_failure : "not loaded"),
            "GPU data between nodes will be relayed through Open MPI. Look at\n"
            "UCX_TLS, UCX_NET_DEVICES and LD_LIBRARY_PATH.");
    }
    const bool lacks = memory != IN_HOST && !findings.ucx_has_cuda;
    if (!lacks) {
        const char *support = findings.ucx_has_cuda ? ", with CUDA" : "";
        return verdict_of(FINE, string_of("%s%s", findings.ucx_version, support), "");
    }
    return verdict_of(WARNING, string_of("%s, without CUDA", findings.ucx_version),
                      "GPU data between nodes will be bounced through the host. Build gpuring\n"
                      "with --with-ucx=DIR for a UCX with CUDA, pass LD_LIBRARY_PATH on to\n"
                      "the ranks, and keep cuda in UCX_TLS if that is set.");
}

verdict_t check_exchange(MPI_Comm comm, memory_t memory)
{
    return meet_all(comm, memory) ? (verdict_t){.level = UNSAID} : failure();
}

verdict_t check_paths(MPI_Comm comm, const seat_t *seats)
{
    const int ranks = all_ranks();
    findings_t *peers = must_allocate(ranks, sizeof *peers);
    bool *alike = must_allocate(ranks, sizeof *alike);
    for (int rank = 0; rank < ranks; rank++) {
        inquire(comm, rank, &peers[rank]);
    }
    verdict_t verdict = {.level = ranks > 1 ? FINE : UNSAID};
    for (int first = 0; first < ranks; first++) {
        const findings_t found = peers[first];
        if (found.path == NULL) {
            continue;
        }
        for (int rank = 0; rank < ranks; rank++) {
            alike[rank] = peers[rank].path == found.path && peers[rank].obstacle == found.obstacle;
            peers[rank].path = alike[rank] ? NULL : peers[rank].path;
        }
        string_t clause = string_of("%s to %s", found.path, list_ranks(alike, ranks).text);
        if (found.obstacle != NULL) {
            string_add(&clause, " (%s)", found.obstacle);
            verdict.level = WARNING;
        }
        string_add_clause(&verdict.text, clause.text);
    }
    const string_t sharing = ranks_on_own_gpu(seats);
    if (sharing.text[0] != '\0') {
        string_add_clause(&verdict.text, string_of("shares its GPU with %s", sharing.text).text);
    }
    free(peers);
    free(alike);
    return verdict;
}

static bool sum(MPI_Comm comm, void *buffer, int *values)
{
    const int rank = own_rank();
    for (int i = 0; i < SUMMED; i++) {
        values[i] = i % 1000 + rank % 2;
    }
    if (!memory_copy(buffer, values, SUMMED * sizeof *values) ||
        !mpi_check(MPI_Allreduce(MPI_IN_PLACE, buffer, SUMMED, MPI_INT, MPI_SUM, comm)) ||
        !memory_copy(values, buffer, SUMMED * sizeof *values)) {
        return false;
    }
    for (int i = 0; i < SUMMED; i++) {
        const int expected = i % 1000 * all_ranks() + all_ranks() / 2;
        if (values[i] != expected) {
            return FAIL("element %d is %d, not %d", i, values[i], expected);
        }
    }
    return true;
}

/* On one rank an allreduce is a copy at most. This takes a kernel on every rank. */
static bool reduce_locally(int *buffer, int *values)
{
    values[0] = 40;
    values[1] = 2;
    if (!memory_copy(buffer, values, 2 * sizeof *values) ||
        !mpi_check(MPI_Reduce_local(buffer + 1, buffer, 1, MPI_INT, MPI_SUM)) ||
        !memory_copy(values, buffer, sizeof *values)) {
        return false;
    }
    return values[0] == 42 || FAIL("40 + 2 came out as %d", values[0]);
}

verdict_t check_allreduce(MPI_Comm comm, memory_t memory)
{
    int *values = must_allocate(SUMMED, sizeof *values);
    void *buffer = NULL;
    const bool ok = memory_allocate(memory, SUMMED * sizeof *values, &buffer) &&
                    sum(comm, buffer, values) && reduce_locally(buffer, values);
    free(values);
    if (!memory_free(memory, buffer) || !ok) {
        return failure();
    }
    return verdict_of(
        FINE,
        string_of("4 MiB of %s memory on %d rank%s: the sum is right",
                  memory == IN_HOST ? "host" : "GPU", all_ranks(), all_ranks() > 1 ? "s" : ""),
        all_ranks() > 1 ? "" : "Run this under mpirun or srun to check the paths between ranks.");
}

verdict_t check_default(const probe_t *probe)
{
    if (probe->reached == PROBE_NOTHING) {
        return verdict_of(WARNING, string_of("unknown, since a job of one process did not start"),
                          "");
    }
    return probe->gets_gpuring
               ? verdict_of(FINE, string_of("a job that is started like this one gets gpuring"), "")
               : verdict_of(
                     FINE, string_of("a job that is started like this one does not get gpuring"),
                     "Add --mca coll gpuring, or see \"Making it the default\" in cluster.md.");
}

#define PROGRAMS_THAT_ASK                                                         \
    "MPIX_Query_cuda_support answers no. So PyTorch's MPI backend refuses CUDA\n" \
    "tensors, GROMACS copies through the host, and PETSc needs -use_gpu_aware_mpi 0."

static verdict_t explain_failed_send(MPI_Comm comm)
{
    findings_t findings = {0};
    inquire(comm, 0, &findings);
    if (findings.ucx_has_cuda) {
        return verdict_of(
            WARNING,
            string_of("it crashes on GPU memory as this job is set up, but UCX %s has CUDA",
                      findings.ucx_version),
            "Run eval \"$(gpuring-env --point-to-point)\" before the job.\n" PROGRAMS_THAT_ASK);
    }
    const string_t ucx =
        string_of("UCX %s", findings.ucx_version != NULL ? findings.ucx_version : "");
    return verdict_of(
        WARNING,
        string_of("it crashes on GPU memory, since neither Open MPI nor %s has CUDA support",
                  findings.ucx_version != NULL ? ucx.text : "UCX"),
        "Only collectives take GPU buffers. Use an Open MPI with CUDA, or build gpuring\n"
        "--with-ucx=DIR for a UCX with CUDA and run gpuring-env "
        "--point-to-point.\n" PROGRAMS_THAT_ASK);
}

verdict_t check_point_to_point(MPI_Comm comm, const probe_t *probe)
{
    const char *remark = probe->admits_cuda ? "" : PROGRAMS_THAT_ASK;
    switch (probe->reached) {
    case PROBE_SENT_WITH_GAPS:
        return verdict_of(FINE, string_of("it takes GPU memory too, also in datatypes with gaps"),
                          remark);
    case PROBE_SENT_CONTIGUOUS:
        return verdict_of(
            WARNING,
            string_of("it takes contiguous GPU memory, but crashes on a datatype with gaps"),
            string_of("Pack such data first, or use a neighbourhood collective.\n%s", remark).text);
    case PROBE_HAS_GPU:
        return explain_failed_send(comm);
    default:
        return verdict_of(
            WARNING,
            string_of(
                "whether it takes GPU memory is unknown, since a job of one process got none"),
            "");
    }
}
