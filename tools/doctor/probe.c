#include "probe.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "common/component.h"
#include "common/device.h"
#include "support/array.h"

enum {
    MOST_SECONDS = 60,
    SHORT_COUNT = 4,
    LONG_COUNT = 1 << 16 /* past the eager protocols */
};

static const char own_path_variable[] = "GPURING_DOCTOR_PROBE";

probe_t probe_run(void)
{
    probe_t probe = {PROBE_NOTHING};
    char path[PATH_MAX];
    if (realpath("/proc/self/exe", path) == NULL || setenv(own_path_variable, path, true) != 0) {
        return probe;
    }
    /* A crash leaves Open MPI's session directory behind. */
    FILE *answers =
        popen("exec 2>/dev/null </dev/null; folder=$(mktemp -d); [ -d \"$folder\" ] || exit; "
              "TMPDIR=$folder \"$GPURING_DOCTOR_PROBE\"; rm -rf \"$folder\"",
              "r");
    unsetenv(own_path_variable);
    if (answers == NULL) {
        return probe;
    }
    char line[256];
    while (fgets(line, sizeof line, answers) != NULL) {
        if (strncmp(line, "probe ", strlen("probe ")) == 0 &&
            strlen(line) == strlen("probe 000\n")) {
            const char *digits = line + strlen("probe ");
            probe = (probe_t){(probe_step_t)(digits[0] - '0'), digits[1] == '1', digits[2] == '1'};
        }
    }
    (void)pclose(answers); /* a crash is one of the answers */
    return probe;
}

bool is_probe(void)
{
    return getenv(own_path_variable) != NULL;
}

static void report_step(probe_t *probe, probe_step_t step)
{
    probe->reached = step;
    printf("probe %d%d%d\n", (int)step, probe->gets_gpuring, probe->admits_cuda);
    fflush(stdout);
}

static bool is_of_the_launcher(const char *variable)
{
    static const char *const prefixes[] = {
        "PMIX_",        "PMI_",           "SLURM_",       "OMPI_COMM_WORLD_",
        "OMPI_MCA_ess", "OMPI_MCA_orte_", "OMPI_MCA_pmix"};
    for (int i = 0; i < LENGTH(prefixes); i++) {
        if (strncmp(variable, prefixes[i], strlen(prefixes[i])) == 0) {
            return true;
        }
    }
    return false;
}

/* Keeps the user's settings, but must not pass for the rank that has started it. */
static bool become_singleton(void)
{
    char **kept = environ;
    for (char **variable = environ; *variable != NULL; variable++) {
        if (!is_of_the_launcher(*variable)) {
            *kept++ = *variable;
        }
    }
    *kept = NULL;
    return setenv("OMPI_MCA_ess_singleton_isolated", "1", true) == 0 &&
           setenv("OMPI_MCA_coll_gpuring_trace", "", true) == 0 &&
           setenv("UCX_HANDLE_ERRORS", "none", true) == 0 &&
           setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}) == 0;
}

/* Sends itself `count` integers that lie `stride` apart, and compares what arrives. */
static bool message_arrives(int *gpu_buffer, int count, int stride)
{
    static int values[4 * LONG_COUNT];
    const int span = count * stride;
    for (int i = 0; i < 2 * span; i++) {
        values[i] = i < span ? i : -1;
    }
    if (!memory_copy(gpu_buffer, values, 2 * (size_t)span * sizeof *values)) {
        return false;
    }
    MPI_Datatype type;
    MPI_Type_vector(count, 1, stride, MPI_INT, &type);
    MPI_Type_commit(&type);
    MPI_Sendrecv(gpu_buffer, 1, type, 0, 0, gpu_buffer + span, 1, type, 0, 0, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
    MPI_Type_free(&type);
    bool is_right = memory_copy(values, gpu_buffer + span, (size_t)span * sizeof *values);
    for (int i = 0; i < span; i++) {
        is_right &= values[i] == (i % stride == 0 ? i : -1);
    }
    return is_right;
}

static void try_sending(probe_t *probe, int *gpu_buffer)
{
    for (int stride = 1; stride <= 2; stride++) {
        if (!message_arrives(gpu_buffer, SHORT_COUNT, stride) ||
            !message_arrives(gpu_buffer, LONG_COUNT, stride)) {
            return;
        }
        report_step(probe, stride == 1 ? PROBE_SENT_CONTIGUOUS : PROBE_SENT_WITH_GAPS);
    }
}

int probe_main(void)
{
    alarm(MOST_SECONDS);
    if (!become_singleton()) {
        return EXIT_FAILURE;
    }
    /* As in a careful program, since older UCX wants the context before MPI_Init. */
    device_t device;
    const bool has_gpu = device_open(0, &device);
    MPI_Init(NULL, NULL);
    int (*query)(void) = (__typeof__(query))dlsym(RTLD_DEFAULT, "MPIX_Query_cuda_support");
    probe_t probe = {PROBE_NOTHING, find_component() != NULL, query != NULL && query() != 0};
    report_step(&probe, PROBE_STARTED);
    void *gpu_buffer = NULL;
    if (has_gpu && memory_allocate(IN_DEVICE, sizeof(int) * 4 * LONG_COUNT, &gpu_buffer)) {
        report_step(&probe, PROBE_HAS_GPU);
        try_sending(&probe, gpu_buffer);
    }
    MPI_Finalize();
    return memory_free(IN_DEVICE, gpu_buffer) ? EXIT_SUCCESS : EXIT_FAILURE;
}
