/* Preloaded, it makes Open MPI seem to be a release that gpuring was not built for. */
#include <stdio.h>

__attribute__((visibility("default"))) int PMPI_Get_library_version(char *text, int *length);
__attribute__((visibility("default"), alias("PMPI_Get_library_version"))) int
MPI_Get_library_version(char *text, int *length);

int PMPI_Get_library_version(char *text, int *length)
{
    *length = sprintf(text, "Open MPI v3.1.4, package: none");
    return 0;
}
