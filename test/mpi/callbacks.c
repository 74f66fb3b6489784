/* Stands between gpuring and Open MPI's progress loop, where an idle function slows every call. */
#include <dlfcn.h>

#include "harness.h"

typedef int (*callback_t)(void);

__attribute__((visibility("default"))) int opal_progress_register(callback_t callback);
__attribute__((visibility("default"))) int opal_progress_unregister(callback_t callback);

static callback_t registered;

static int pass_on(const char *name, callback_t callback)
{
    int (*function)(callback_t) = (int (*)(callback_t))dlsym(RTLD_NEXT, name);
    EXPECT(function != NULL, "Open MPI has no %s", name);
    return function(callback);
}

int opal_progress_register(callback_t callback)
{
    Dl_info origin;
    if (dladdr((void *)callback, &origin) != 0 &&
        strstr(origin.dli_fname, "/gpuring/component.so") != NULL) {
        registered = callback;
    }
    return pass_on(__func__, callback);
}

int opal_progress_unregister(callback_t callback)
{
    registered = callback == registered ? NULL : registered;
    return pass_on(__func__, callback);
}

static void idle(void)
{
    MPI_Comm comm = fresh_comm();
    EXPECT(registered == NULL, "a new communicator left a progress function behind");

    int counts[] = {1, 1};
    MPI_Request requests[COUNT_OF(counts)];
    for (int i = 0; i < COUNT_OF(counts); i++) {
        MPI_Iallreduce(MPI_IN_PLACE, &counts[i], 1, MPI_INT, MPI_SUM, comm, &requests[i]);
    }
    for (int i = 0; i < COUNT_OF(counts); i++) {
        EXPECT(registered != NULL, "request %d has no progress function", i);
        MPI_Wait(&requests[i], MPI_STATUS_IGNORE);
        EXPECT(counts[i] == world_size, "request %d counted %d ranks", i, counts[i]);
    }
    EXPECT(registered == NULL, "the last request left its progress function behind");
    MPI_Comm_free(&comm);
}

int main(int argc, char **argv)
{
    const test_t tests[] = {{"idle", idle}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
