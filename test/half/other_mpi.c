#include "other_mpi.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum {
    INFO = 0x1c000001,
    DATATYPE = 0x4c00043d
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
