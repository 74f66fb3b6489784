#include "other_mpi.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    INFO = 0x1c000001,
    UINT16 = 0x4c00023c,
    DATATYPE = 0x0c000001 /* two of those */
};

int PMPI_Info_create(int *info)
{
    *info = INFO;
    return 0;
}

int PMPI_Info_free(int *info)
{
    return *info != INFO;
}

int PMPI_Type_size_x(int datatype, int64_t *size)
{
    *size = 4;
    return datatype != DATATYPE;
}

int PMPI_Type_get_extent_x(int datatype, int64_t *lower_bound, int64_t *extent)
{
    *lower_bound = 0;
    return PMPI_Type_size_x(datatype, extent);
}

int PMPI_Type_get_true_extent_x(int datatype, int64_t *lower_bound, int64_t *extent)
{
    return PMPI_Type_get_extent_x(datatype, lower_bound, extent);
}

int PMPI_Type_get_name(int datatype, char *name, int *length)
{
    *length = (int)(stpcpy(name, "MPI_UINT16_T") - name);
    return datatype != UINT16;
}

int PMPI_Type_get_envelope(int datatype, int *integers, int *addresses, int *types, int *combiner)
{
    *integers = *types = *combiner = datatype == DATATYPE;
    *addresses = 0;
    return datatype != DATATYPE && datatype != UINT16;
}

int PMPI_Type_get_contents(int datatype, int integer_count, int address_count, int type_count,
                           int *integers, void *addresses, int *types)
{
    (void)addresses;
    integers[0] = 2;
    types[0] = UINT16;
    return datatype != DATATYPE || integer_count != 1 || address_count != 0 || type_count != 1;
}

/* No type was handed out that may be freed. */
int PMPI_Type_free(void *datatype)
{
    (void)datatype;
    return 1;
}

/* The handle ends where readable memory does, so taking it for a pointer is a fault. */
void reduce_one(user_function_t *function, void *in, void *in_out)
{
    const size_t page = (size_t)getpagesize();
    char *pages = mmap(NULL, 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED || mprotect(pages, page, PROT_READ | PROT_WRITE) != 0) {
        abort();
    }
    int *datatype = (int *)(pages + page) - 1;
    *datatype = DATATYPE;
    function(in, in_out, &(int){1}, datatype);
    munmap(pages, 2 * page);
}
