#include "running_mpi.h"

#include <dlfcn.h>
#include <stddef.h>

/* An MPI that was loaded with RTLD_LOCAL is found through the library that called us. */
void *find_function(const char *name, const void *caller)
{
    void *function = dlsym(RTLD_DEFAULT, name);
    Dl_info found;
    if (function == NULL && dladdr(caller, &found) != 0) {
        /* It stays open, since the function is kept. */
        void *library = dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
        function = library != NULL ? dlsym(library, name) : NULL;
    }
    return function;
}
