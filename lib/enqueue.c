/* The functions of gpuring.h that the component implements. */
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "support/exports.h"

#pragma GCC visibility push(default)
int gpuring_enqueue(void *request_place, void *stream);
int gpuring_is_queued(void *request);
int gpuring_check(void *request);
int gpuring_is_active(void *comm);
#pragma GCC visibility pop

/* Open MPI unloads its components with its last session, so this holds on to the one that it finds.
 */
static const exports_t *component(void)
{
    static const exports_t *_Atomic kept;
    if (kept == NULL) {
        const exports_t *exports = find_exports();
        Dl_info found;
        if (exports != NULL && dladdr(exports, &found) != 0 &&
            dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD) != NULL) {
            kept = exports;
        }
    }
    return kept;
}

/* Without the component no error handler is known, and a program that goes on would use no result.
 */
static const exports_t *require_component(const char *function)
{
    const exports_t *exports = component();
    if (exports == NULL) {
        fprintf(stderr,
                "%s: it needs the gpuring component. Run with --mca coll gpuring, or ask "
                "gpuring_is_active first.\n",
                function);
        abort();
    }
    return exports;
}

int gpuring_enqueue(void *request_place, void *stream)
{
    return require_component(__func__)->enqueue(request_place, stream);
}

int gpuring_is_queued(void *request)
{
    const exports_t *exports = component();
    return exports != NULL && exports->is_queued(request);
}

int gpuring_check(void *request)
{
    return require_component(__func__)->check(request);
}

int gpuring_is_active(void *comm)
{
    const exports_t *exports = component();
    return exports != NULL && exports->is_active(comm);
}
