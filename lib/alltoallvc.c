/* gpuring_alltoallvc of gpuring.h: an MPI_Alltoallv whose counts come from a row and a column. */
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "running_mpi.h"

typedef struct {
    int (*test_inter)(handle_t, int *);
    int (*rank)(handle_t, int *);
    int (*size)(handle_t, int *);
    int (*alltoallv)(const void *, const int *, const int *, handle_t, void *, const int *,
                     const int *, handle_t, handle_t);
    int (*add_error_class)(int *);
    int (*add_error_code)(int, int *);
    int (*add_error_string)(int, const char *);
    int (*call_errhandler)(handle_t, int);
} mpi_t;

static void *require(const char *name, const void *caller)
{
    void *function = find_function(name, caller);
    if (function == NULL) {
        fprintf(stderr, "gpuring_alltoallvc: cannot find %s. MPI must be a shared library.\n",
                name);
        abort();
    }
    return function;
}

/* A profiler sees the exchange itself. */
static mpi_t find_mpi(const void *caller)
{
    return (mpi_t){
        require("PMPI_Comm_test_inter", caller),  require("PMPI_Comm_rank", caller),
        require("PMPI_Comm_size", caller),        require("MPI_Alltoallv", caller),
        require("PMPI_Add_error_class", caller),  require("PMPI_Add_error_code", caller),
        require("PMPI_Add_error_string", caller), require("PMPI_Comm_call_errhandler", caller)};
}

/* With a code of its own, since MPIs differ in the values of theirs. */
static int fail(const mpi_t *mpi, handle_t comm, const char *cause)
{
    char text[200];
    snprintf(text, sizeof text, "gpuring_alltoallvc: %s", cause);
    int class;
    int code;
    int status = mpi->add_error_class(&class);
    if (status == 0) {
        status = mpi->add_error_code(class, &code);
    }
    if (status == 0) {
        status = mpi->add_error_string(code, text);
    }
    if (status == 0) {
        status = mpi->call_errhandler(comm, code);
    }
    return status != 0 ? status : code;
}

/* Copies a row or a column, and lays its blocks end to end. Returns what is wrong, or NULL. */
static const char *lay_out(const int *first, size_t stride, int size, int *counts, int *places)
{
    int64_t place = 0;
    for (int rank = 0; rank < size; rank++) {
        counts[rank] = first[(size_t)rank * stride];
        if (counts[rank] < 0) {
            return "a count is negative";
        }
        if (counts[rank] > 0 && place > INT_MAX) {
            return "a block begins beyond element 2147483647; use a wider datatype";
        }
        places[rank] = counts[rank] > 0 ? (int)place : 0;
        place += counts[rank];
    }
    return NULL;
}

__attribute__((visibility("default"))) int gpuring_alltoallvc(const void *sendbuf,
                                                              const int *counts, handle_t sendtype,
                                                              void *recvbuf, handle_t recvtype,
                                                              handle_t comm);

int gpuring_alltoallvc(const void *sendbuf, const int *counts, handle_t sendtype, void *recvbuf,
                       handle_t recvtype, handle_t comm)
{
    static _Thread_local mpi_t mpi;
    if (mpi.alltoallv == NULL) {
        mpi = find_mpi(__builtin_return_address(0));
    }
    int is_inter = 0;
    int rank = 0;
    int size = 0;
    int status = mpi.test_inter(comm, &is_inter);
    if (status == 0) {
        status = mpi.rank(comm, &rank);
    }
    if (status == 0) {
        status = mpi.size(comm, &size);
    }
    if (status != 0) {
        return status;
    }
    if (is_inter) {
        return fail(&mpi, comm, "it takes no intercommunicator");
    }
    if (counts == NULL) {
        return fail(&mpi, comm, "the counts are NULL");
    }
    const size_t ranks = (size_t)size;
    int *sent = calloc(4 * ranks, sizeof *sent);
    if (sent == NULL) {
        return fail(&mpi, comm, "out of host memory");
    }
    int *received = sent + 2 * ranks;
    const char *flaw = lay_out(counts + (size_t)rank * ranks, 1, size, sent, sent + ranks);
    if (flaw == NULL) {
        flaw = lay_out(counts + rank, ranks, size, received, received + ranks);
    }
    if (flaw != NULL) {
        status = fail(&mpi, comm, flaw);
    } else {
        status = mpi.alltoallv(sendbuf, sent, sent + ranks, sendtype, recvbuf, received,
                               received + ranks, recvtype, comm);
    }
    free(sent);
    return status;
}
