/*
 * What Open MPI opens as mca_coll_gpuring.so. Its internal interface changes even within a series,
 * and a component for another release would crash or fail to load. So this file uses nothing of it,
 * and loads the component proper only into the release that it was built for.
 */
#include <dlfcn.h>
#include <libgen.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "support/launch.h"
#include "support/symbols.h"
#include "version.h"

/* Open MPI passes over it while it is zero. */
__attribute__((visibility("default"), aligned(16))) char mca_coll_gpuring_component[1024];

static void *component;

static void read_running_version(char version[static 32])
{
    int (*describe)(char *, int *) = dlsym(RTLD_DEFAULT, "PMPI_Get_library_version");
    if (describe == NULL) { /* the program has loaded it out of the global scope */
        describe = find_loaded_symbol("/libmpi", "PMPI_Get_library_version");
    }
    char text[8192] = "";
    int length;
    if (describe == NULL || describe(text, &length) != 0 ||
        sscanf(text, "Open MPI v%31[^,]", version) != 1) {
        /* From 6.0 on, ompi_info has no MPI library. */
        const char *ident = dlsym(RTLD_DEFAULT, "ompi_version_string");
        snprintf(version, 32, "%s",
                 describe == NULL && ident != NULL ? ident : "of an unknown version");
    }
}

/* Not by coll_gpuring_enable, which a site sets for all jobs, also for those of another Open MPI.
 */
static bool is_asked_for(void)
{
    const char *selection = getenv("OMPI_MCA_coll");
    return selection != NULL && selection[0] != '^' && strstr(selection, "gpuring") != NULL;
}

static void refuse(const char *cause)
{
    const bool stops = is_asked_for();
    if (stops) {
        let_first_rank_speak();
    }
    if (stops || is_first_rank()) {
        fprintf(stderr, "gpuring %s: %s\n", stops ? "stops the job" : "cannot take part", cause);
    }
    if (stops) {
        _exit(EXIT_FAILURE);
    }
}

static bool open_component(void)
{
    /* A package links this file into Open MPI's own folder. */
    Dl_info self;
    char *own_path = dladdr(&component, &self) != 0 ? realpath(self.dli_fname, NULL) : NULL;
    char *path = NULL;
    if (own_path != NULL && asprintf(&path, "%s/component.so", dirname(own_path)) >= 0) {
        component = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
        free(path);
    }
    free(own_path);
    const size_t *bytes = component != NULL ? dlsym(component, "gpuring_component_bytes") : NULL;
    const void *description = bytes != NULL ? dlsym(component, "gpuring_component") : NULL;
    if (description != NULL && *bytes <= sizeof mca_coll_gpuring_component) {
        memcpy(mca_coll_gpuring_component, description, *bytes);
    }
    return description != NULL;
}

__attribute__((constructor)) static void load(void)
{
    char running[32];
    read_running_version(running);
    char cause[1024];
    if (strcmp(running, GPURING_OMPI_VERSION) != 0) {
        snprintf(cause, sizeof cause,
                 "it was built for Open MPI " GPURING_OMPI_VERSION ", but this is Open MPI %s. "
                 "Use that release, or build gpuring again with --with-ompi=DIR.",
                 running);
        refuse(cause);
    } else if (!open_component()) {
        const char *error = dlerror();
        snprintf(cause, sizeof cause, "%s", error != NULL ? error : "out of memory");
        refuse(cause);
    }
}

__attribute__((destructor)) static void unload(void)
{
    if (component != NULL) {
        dlclose(component);
    }
}
