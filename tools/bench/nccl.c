#include "nccl.h"

#include <dlfcn.h>
#include <string.h>

#include "common/device.h"
#include "support/error.h"
#include "support/symbols.h"

/* From NCCL 2's ABI. */
enum {
    NCCL_SUM = 0,
    NCCL_FLOAT = 7
};

typedef struct {
    char bytes[128];
} unique_id_t;

#define FOR_EACH_FUNCTION(X)                                                   \
    X(ncclGetUniqueId, unique_id_t *)                                          \
    X(ncclCommInitRank, void **, int, unique_id_t, int)                        \
    X(ncclCommDestroy, void *)                                                 \
    X(ncclAllGather, const void *, void *, size_t, int, void *, void *)        \
    X(ncclAllReduce, const void *, void *, size_t, int, int, void *, void *)   \
    X(ncclBroadcast, const void *, void *, size_t, int, int, void *, void *)   \
    X(ncclReduce, const void *, void *, size_t, int, int, int, void *, void *) \
    X(ncclReduceScatter, const void *, void *, size_t, int, int, void *, void *)

static struct {
#define DECLARE(name, ...) int (*(name))(__VA_ARGS__);
    FOR_EACH_FUNCTION(DECLARE)
    const char *(*ncclGetErrorString)(int);
    const char *missing;
} nccl;

static void *communicator;

static bool check(int result, const char *function)
{
    return result == 0 || FAIL("%s failed: %s", function, nccl.ncclGetErrorString(result));
}

#define NCCL(function, ...) check(nccl.function(__VA_ARGS__), #function)

static bool load(void)
{
    void *library = dlopen("libnccl.so.2", RTLD_LAZY | RTLD_LOCAL);
    if (library == NULL) {
        return FAIL("NCCL was not found; put it on LD_LIBRARY_PATH: %s", dlerror());
    }
#define LOAD(name, ...) LOAD_SYMBOL(library, nccl, name);
    FOR_EACH_FUNCTION(LOAD)
    LOAD(ncclGetErrorString)
    return nccl.missing == NULL || FAIL("NCCL lacks %s", nccl.missing);
}

bool nccl_start(MPI_Comm comm)
{
    int rank;
    int ranks;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &ranks);
    unique_id_t id = {{0}};
    if (!load() || (rank == 0 && !NCCL(ncclGetUniqueId, &id))) {
        return false;
    }
    MPI_Bcast(&id, sizeof id, MPI_BYTE, 0, comm);
    return NCCL(ncclCommInitRank, &communicator, ranks, id, rank) ||
           FAIL("%s. NCCL needs a GPU for each rank", error_cause());
}

bool nccl_stop(void)
{
    return communicator == NULL || NCCL(ncclCommDestroy, communicator);
}

static bool is(const subject_t *subject, const char *name)
{
    return strcmp(subject->name, name) == 0;
}

bool nccl_serves(const subject_t *subject)
{
    return is(subject, "allgather") || is(subject, "allreduce") || is(subject, "bcast") ||
           strncmp(subject->name, "reduce", strlen("reduce")) == 0;
}

#define COLLECTIVE(function, input, ...) \
    NCCL(function, input, call->output, (size_t)call->count, __VA_ARGS__, communicator, stream)

bool nccl_queue(const subject_t *subject, const call_t *call, void *stream)
{
    if (is(subject, "allgather")) {
        return COLLECTIVE(ncclAllGather, call->input, NCCL_FLOAT);
    }
    if (is(subject, "allreduce")) {
        return COLLECTIVE(ncclAllReduce, call->input, NCCL_FLOAT, NCCL_SUM);
    }
    if (is(subject, "bcast")) {
        return COLLECTIVE(ncclBroadcast, call->output, NCCL_FLOAT, 0);
    }
    if (is(subject, "reduce")) {
        return COLLECTIVE(ncclReduce, call->input, NCCL_FLOAT, NCCL_SUM, 0);
    }
    return COLLECTIVE(ncclReduceScatter, call->input, NCCL_FLOAT, NCCL_SUM);
}

bool nccl_run(const subject_t *subject, const call_t *call)
{
    return nccl_queue(subject, call, NULL) && device_synchronise();
}
