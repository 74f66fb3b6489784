#include "help.h"

#include <dlfcn.h>
#include <libgen.h>
#include <stdarg.h>

#include "ompi.h"

static const char file[] = "help-mpi-coll-gpuring.txt";

/* The file is installed beside the component, wherever that has been moved. */
void help_find_file(void)
{
    Dl_info component;
    char *path = dladdr(file, &component) != 0 ? strdup(component.dli_fname) : NULL;
    if (path != NULL) {
        opal_show_help_add_dir(dirname(path));
    }
    free(path);
}

/* Not opal_show_help: Open MPI 4.1 relays that through mpirun, and with PMIx 4 often loses it. */
void help_show(const char *topic, ...)
{
    va_list arguments;
    va_start(arguments, topic);
    char *text = opal_show_help_vstring(file, topic, true, arguments);
    va_end(arguments);
    fputs(text != NULL ? text : topic, stderr);
    free(text);
}
