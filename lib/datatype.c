#include "datatype.h"

#include <stdlib.h>
#include <string.h>

#include "running_mpi.h"

enum {
    NAME_BYTES = 256 /* above any MPI's MPI_MAX_OBJECT_NAME */
};

typedef struct {
    int (*size)(handle_t, int64_t *);
    int (*extent)(handle_t, int64_t *, int64_t *);
    int (*true_extent)(handle_t, int64_t *, int64_t *);
    int (*name)(handle_t, char *, int *);
    int (*envelope)(handle_t, int *, int *, int *, int *);
    int (*large_envelope)(handle_t, int64_t *, int64_t *, int64_t *, int64_t *, int *); /* MPI 4 */
    int (*contents)(handle_t, int, int, int, int *, intptr_t *, void *);
    int (*free)(void *);
    size_t handle_bytes;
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
    mpi->handle_bytes = info[1] != -1 ? sizeof(void *) : sizeof(int);
    return destroy(info) == 0;
}

static bool find_mpi(mpi_t *mpi, const void *caller)
{
    *mpi = (mpi_t){find_function("PMPI_Type_size_x", caller),
                   find_function("PMPI_Type_get_extent_x", caller),
                   find_function("PMPI_Type_get_true_extent_x", caller),
                   find_function("PMPI_Type_get_name", caller),
                   find_function("PMPI_Type_get_envelope", caller),
                   find_function("PMPI_Type_get_envelope_c", caller),
                   find_function("PMPI_Type_get_contents", caller),
                   .free = find_function("PMPI_Type_free", caller)};
    if (mpi->size == NULL || mpi->extent == NULL || mpi->true_extent == NULL || mpi->name == NULL ||
        mpi->envelope == NULL || mpi->contents == NULL || mpi->free == NULL) {
        return false;
    }
    return measure_handles(mpi, caller);
}

static handle_t read_handle(const mpi_t *mpi, const void *place)
{
    if (mpi->handle_bytes == sizeof(int)) {
        return (handle_t)(*(const int *)place);
    }
    return *(const handle_t *)place;
}

/* The number of each kind of argument that a type was made with. A named type has none. */
typedef struct {
    int integers, addresses, types;
    bool has_large_counts; /* then the others are not known */
} envelope_t;

static bool read_envelope(const mpi_t *mpi, handle_t type, envelope_t *envelope)
{
    *envelope = (envelope_t){0};
    int combiner;
    /* The older function would raise an error for a type that has them. */
    if (mpi->large_envelope != NULL) {
        int64_t unused;
        int64_t large_counts;
        if (mpi->large_envelope(type, &unused, &unused, &large_counts, &unused, &combiner) != 0) {
            return false;
        }
        envelope->has_large_counts = large_counts > 0;
    }
    return envelope->has_large_counts ||
           mpi->envelope(type, &envelope->integers, &envelope->addresses, &envelope->types,
                         &combiner) == 0;
}

static bool is_predefined(envelope_t envelope)
{
    return envelope.types == 0 && !envelope.has_large_counts;
}

static bool contains_any(const char *name, const char *const *words)
{
    while (*words != NULL && strstr(name, *words) == NULL) {
        words++;
    }
    return *words != NULL;
}

/* MPIs differ in their handles, but not in the names of their types. */
static bool look_at_named(const mpi_t *mpi, handle_t type, layout_t *layout)
{
    static const char *const floating[] = {"FLOAT", "DOUBLE", "REAL", "COMPLEX", NULL};
    static const char *const half[] = {"FLOAT16", "SHORT_FLOAT", "REAL2", "COMPLEX4", NULL};
    char name[NAME_BYTES];
    int length;
    if (mpi->name(type, name, &length) != 0) {
        return false;
    }
    layout->has_wider_floats |= contains_any(name, floating) && !contains_any(name, half);
    return true;
}

static bool look_for_wider_floats(const mpi_t *mpi, handle_t type, envelope_t envelope,
                                  layout_t *layout);

/* MPI hands out derived types as new objects. */
static bool look_at_part(const mpi_t *mpi, void *handle, layout_t *layout)
{
    const handle_t type = read_handle(mpi, handle);
    envelope_t envelope;
    if (!read_envelope(mpi, type, &envelope) ||
        !look_for_wider_floats(mpi, type, envelope, layout)) {
        return false;
    }
    return is_predefined(envelope) || mpi->free(handle) == 0;
}

static bool look_at_parts(const mpi_t *mpi, handle_t type, envelope_t envelope, layout_t *layout)
{
    intptr_t *addresses =
        calloc((size_t)envelope.addresses + (size_t)envelope.types + (size_t)envelope.integers,
               sizeof *addresses);
    if (addresses == NULL) {
        return false;
    }
    intptr_t *parts = addresses + envelope.addresses;
    bool ok = mpi->contents(type, envelope.integers, envelope.addresses, envelope.types,
                            (int *)(parts + envelope.types), addresses, parts) == 0;
    for (int i = 0; ok && i < envelope.types; i++) {
        ok = look_at_part(mpi, (char *)parts + (size_t)i * mpi->handle_bytes, layout);
    }
    free(addresses);
    return ok;
}

static bool look_for_wider_floats(const mpi_t *mpi, handle_t type, envelope_t envelope,
                                  layout_t *layout)
{
    if (envelope.has_large_counts) {
        return true;
    }
    if (envelope.types > 0) {
        return look_at_parts(mpi, type, envelope, layout);
    }
    /* Fortran's real and complex kinds are made from a precision and a range. */
    if (envelope.integers == 2) {
        int64_t size;
        const bool answered = mpi->size(type, &size) == 0;
        layout->has_wider_floats |= answered && size > 2;
        return answered;
    }
    return envelope.integers > 0 || look_at_named(mpi, type, layout);
}

bool datatype_layout(const void *datatype, const void *caller, layout_t *layout)
{
    /* Per thread, so that no lock of ours is ever held together with MPI's or the loader's. */
    static _Thread_local mpi_t mpi;
    static _Thread_local bool found;
    found = found || find_mpi(&mpi, caller);
    if (!found) {
        return false;
    }
    *layout = (layout_t){0};
    const handle_t type = read_handle(&mpi, datatype);
    int64_t lower_bound;
    envelope_t envelope;
    if (mpi.size(type, &layout->size) != 0 ||
        mpi.extent(type, &lower_bound, &layout->extent) != 0 ||
        mpi.true_extent(type, &layout->true_lower_bound, &layout->true_extent) != 0 ||
        !read_envelope(&mpi, type, &envelope)) {
        return false;
    }
    return look_for_wider_floats(&mpi, type, envelope, layout);
}
