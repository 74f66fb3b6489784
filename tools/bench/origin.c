/* MPI has no way to ask for this, so it looks into Open MPI's communicator. */
#include "ompi/ompi.h"

#include "call/functions.h"
#include "origin.h"
#include "version.h"

/* The benchmark also runs with other releases, whose structures differ. */
static bool is_known_release(void)
{
    char text[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    int length;
    MPI_Get_library_version(text, &length);
    text[strcspn(text, ",\n")] = '\0';
    return strcmp(text, "Open MPI v" GPURING_OMPI_VERSION) == 0 &&
           OBJ_CLASS(ompi_communicator_t)->cls_sizeof == sizeof(ompi_communicator_t);
}

const char *component_serving(MPI_Comm comm, const char *function, bool is_nonblocking)
{
    if (!is_known_release()) {
        return "unknown";
    }
    const string_t wanted = string_of("%s%s", is_nonblocking ? "i" : "", function);
#define ENTRY_POINT(name) {#name, comm->c_coll->coll_##name##_module},
    const struct {
        const char *name;
        const mca_coll_base_module_t *module;
    } table[] = {ALL_ENTRY_POINTS};
    for (size_t i = 0; i < sizeof table / sizeof *table; i++) {
        if (strcmp(table[i].name, wanted.text) == 0) {
            return component_of(comm, table[i].module);
        }
    }
    return "unknown";
}
