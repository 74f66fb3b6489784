#include "cuda/ranges.h"

bool ranges_have_listener;

#if __has_include(<nvtx3/nvToolsExt.h>)

#include <nvtx3/nvToolsExt.h>

static nvtxDomainHandle_t domain;

void ranges_open(void)
{
    if (domain == NULL) {
        domain = nvtxDomainCreateA("gpuring");
    }
    ranges_have_listener = domain != NULL;
}

void range_switch_for_listener(profiler_range_t *range, const char *name)
{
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

void ranges_open(void)
{
}

void range_switch_for_listener(profiler_range_t *range, const char *name)
{
    (void)name;
    *range = 0;
}

#endif
