#include "cuda/driver.h"

#include "support/error.h"
#include "support/symbols.h"

driver_t driver = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void load_once(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (library == NULL) {
        return;
    }
#define LOAD_FUNCTION(name) LOAD_SYMBOL(library, driver, name);
    FOR_EACH_DRIVER_FUNCTION(LOAD_FUNCTION)
}

bool driver_load(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, load_once);
    return driver.cuPointerGetAttributes != NULL;
}

bool driver_check(CUresult result, const char *function)
{
    if (result == CUDA_SUCCESS) {
        return true;
    }
    const char *name;
    const char *description;
    if (driver.cuGetErrorName(result, &name) != CUDA_SUCCESS ||
        driver.cuGetErrorString(result, &description) != CUDA_SUCCESS) {
        return FAIL("%s failed with CUDA error %d", function, (int)result);
    }
    return FAIL("%s failed: %s (%s)", function, description, name);
}

bool driver_find_current(current_t *current)
{
    *current = (current_t){.context = NULL};
    const CUresult result = driver.cuCtxGetDevice(&current->device);
    if (result == CUDA_ERROR_INVALID_CONTEXT || result == CUDA_ERROR_CONTEXT_IS_DESTROYED) {
        return true;
    }
    if (!driver_check(result, "cuCtxGetDevice")) {
        return false;
    }
    return CUDA(cuCtxGetCurrent, &current->context);
}
