#include "cuda/driver.h"

#include <dlfcn.h>

#include "support/fault.h"

driver_t driver;

#define QUOTE(name) #name

static void load_once(void)
{
    void *library = dlopen("libcuda.so.1", RTLD_LAZY | RTLD_LOCAL);
    if (library == NULL) {
        return;
    }
#define LOAD_FUNCTION(name)                                        \
    driver.name = (__typeof__(name) *)dlsym(library, QUOTE(name)); \
    driver.missing = driver.name == NULL ? QUOTE(name) : driver.missing;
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
