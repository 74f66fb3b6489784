/*
 * Preloaded into gpuring-bench --tune. By its clock, tree is twice as fast as all the others. So is
 * a short allreduce up to CROSSOVER_BYTES, and a scheduled one above that.
 */
#include <stdlib.h>
#include <string.h>

#include "common/component.h"

#define EXPORTED __attribute__((visibility("default")))

static bool has_begun, is_tree, is_on_wrong_side;

/* The links are timed, by the real clock, before the first duplicate is made. */
EXPORTED int MPI_Comm_dup(MPI_Comm comm, MPI_Comm *duplicate)
{
    has_begun = true;
    return PMPI_Comm_dup(comm, duplicate);
}

EXPORTED int MPI_Info_set(MPI_Info info, const char *key, const char *value)
{
    is_tree = strncmp(value, "tree@", strlen("tree@")) == 0;
    return PMPI_Info_set(info, key, value);
}

EXPORTED int MPI_Allreduce(const void *input, void *output, int count, MPI_Datatype type, MPI_Op op,
                           MPI_Comm comm)
{
    static const inquiries_t *component;
    if (component == NULL) {
        component = find_component();
    }
    const char *crossover = getenv("CROSSOVER_BYTES");
    if (component == NULL || crossover == NULL) {
        abort();
    }
    const size_t bytes = (size_t)count * sizeof(float);
    const bool should_be_short = bytes <= strtoul(crossover, NULL, 10);
    is_on_wrong_side = type == MPI_FLOAT && should_be_short != (bytes <= component->small_bytes());
    return PMPI_Allreduce(input, output, count, type, op, comm);
}

EXPORTED double MPI_Wtime(void)
{
    static double now;
    now += (is_tree ? 0.5 : 1) * (is_on_wrong_side ? 2 : 1);
    return has_begun ? now : PMPI_Wtime();
}
