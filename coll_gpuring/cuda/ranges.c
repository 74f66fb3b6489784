#include "cuda/ranges.h"

#if __has_include(<nvtx3/nvToolsExt.h>)

#include <nvtx3/nvToolsExt.h>
#include <pthread.h>

static nvtxDomainHandle_t domain;

static void create_domain(void)
{
    domain = nvtxDomainCreateA("gpuring");
}

void range_switch(profiler_range_t *range, const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_domain);
    if (domain == NULL) { /* no profiler is listening */
        return;
    }
    if (*range != 0) {
        nvtxDomainRangeEnd(domain, *range);
    }
    const nvtxEventAttributes_t attributes = {.version = NVTX_VERSION,
                                              .size = NVTX_EVENT_ATTRIB_STRUCT_SIZE,
                                              .messageType = NVTX_MESSAGE_TYPE_ASCII,
                                              .message.ascii = name};
    *range = name != NULL ? nvtxDomainRangeStartEx(domain, &attributes) : 0;
}

#else

void range_switch(profiler_range_t *range, const char *name)
{
    (void)name;
    *range = 0;
}

#endif
