#include "datatype.h"

#include <stddef.h>

#include "running_mpi.h"

/* A handle is a pointer in Open MPI and in the standard ABI, and an int in MPICH's family. */
typedef struct {
    void *size, *extent, *true_extent; /* functions that take a handle */
    bool handles_are_pointers;
} mpi_t;

/* Has MPI write a handle, by a call that needs no constant, and sees how far it reaches. */
static bool measure_handles(mpi_t *mpi, const void *caller)
{
    int (*create)(void *) = find_function("PMPI_Info_create", caller);
    int (*destroy)(void *) = find_function("PMPI_Info_free", caller);
    _Alignas(void *) int info[2] = {-1, -1};
    if (create == NULL || destroy == NULL || create(info) != 0) {
        return false;
    }
    mpi->handles_are_pointers = info[1] != -1;
    return destroy(info) == 0;
}

static bool find_mpi(mpi_t *mpi, const void *caller)
{
    mpi->size = find_function("PMPI_Type_size_x", caller);
    mpi->extent = find_function("PMPI_Type_get_extent_x", caller);
    mpi->true_extent = find_function("PMPI_Type_get_true_extent_x", caller);
    return mpi->size != NULL && mpi->extent != NULL && mpi->true_extent != NULL &&
           measure_handles(mpi, caller);
}

#define DEFINE_QUERY(name, Handle)                                                      \
    static bool name(const mpi_t *mpi, Handle type, layout_t *layout)                   \
    {                                                                                   \
        int (*size)(Handle, int64_t *) = mpi->size;                                     \
        int (*extent)(Handle, int64_t *, int64_t *) = mpi->extent;                      \
        int (*true_extent)(Handle, int64_t *, int64_t *) = mpi->true_extent;            \
        int64_t lower_bound;                                                            \
        return size(type, &layout->size) == 0 &&                                        \
               extent(type, &lower_bound, &layout->extent) == 0 &&                      \
               true_extent(type, &layout->true_lower_bound, &layout->true_extent) == 0; \
    }

DEFINE_QUERY(query_by_pointer, void *)
DEFINE_QUERY(query_by_integer, int)

bool datatype_layout(const void *datatype, const void *caller, layout_t *layout)
{
    /* Per thread, so that no lock of ours is ever held together with MPI's or the loader's. */
    static _Thread_local mpi_t mpi;
    static _Thread_local bool found;
    found = found || find_mpi(&mpi, caller);
    return found &&
           (mpi.handles_are_pointers ? query_by_pointer(&mpi, *(void *const *)datatype, layout)
                                     : query_by_integer(&mpi, *(const int *)datatype, layout));
}
