/* Stands in for NCCL, whose kernels the software device cannot run. It sums floats through MPI. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdlib.h>

#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wunused-parameter"
#pragma GCC visibility push(default)
/* NOLINTBEGIN(misc-unused-parameters) */

typedef struct {
    char bytes[128];
} ncclUniqueId;

enum {
    ncclSum = 0,
    ncclFloat = 7,
    ncclInvalidArgument = 4
};

#define CHECKED(type, op, call) \
    ((type) == ncclFloat && (op) == ncclSum ? (call) : ncclInvalidArgument)

const char *ncclGetErrorString(int result)
{
    return "invalid argument";
}

int ncclGetUniqueId(ncclUniqueId *id)
{
    id->bytes[sizeof id->bytes - 1] = 1;
    return 0;
}

int ncclCommInitRank(MPI_Comm *comm, int ranks, ncclUniqueId id, int rank)
{
    return id.bytes[sizeof id.bytes - 1] == 1 && rank < ranks
               ? MPI_Comm_split(MPI_COMM_WORLD, 0, rank, comm)
               : ncclInvalidArgument;
}

int ncclCommDestroy(MPI_Comm comm)
{
    return MPI_Comm_free(&comm);
}

int ncclAllReduce(const void *in, void *out, size_t count, int type, int op, MPI_Comm comm,
                  void *stream)
{
    if (stream != NULL) { /* which is being captured, so it can serve only one rank */
        int (*copy)(void *, const void *, size_t, void *) =
            dlsym(dlopen("libcuda.so.1", RTLD_LAZY), "cuMemcpyAsync");
        return CHECKED(type, op, copy(out, in, count * sizeof(float), stream));
    }
    MPI_Op sum = getenv("NCCL_IS_WRONG") != NULL ? MPI_MAX : MPI_SUM;
    return CHECKED(type, op, MPI_Allreduce(in, out, (int)count, MPI_FLOAT, sum, comm));
}

int ncclReduce(const void *in, void *out, size_t count, int type, int op, int root, MPI_Comm comm,
               void *stream)
{
    return CHECKED(type, op, MPI_Reduce(in, out, (int)count, MPI_FLOAT, MPI_SUM, root, comm));
}

int ncclReduceScatter(const void *in, void *out, size_t count, int type, int op, MPI_Comm comm,
                      void *stream)
{
    return CHECKED(type, op,
                   MPI_Reduce_scatter_block(in, out, (int)count, MPI_FLOAT, MPI_SUM, comm));
}

int ncclAllGather(const void *in, void *out, size_t count, int type, MPI_Comm comm, void *stream)
{
    return CHECKED(type, ncclSum,
                   MPI_Allgather(in, (int)count, MPI_FLOAT, out, (int)count, MPI_FLOAT, comm));
}

int ncclBroadcast(const void *in, void *out, size_t count, int type, int root, MPI_Comm comm,
                  void *stream)
{
    return in == out ? CHECKED(type, ncclSum, MPI_Bcast(out, (int)count, MPI_FLOAT, root, comm))
                     : ncclInvalidArgument;
}

/* NOLINTEND(misc-unused-parameters) */
