/*
 * What the component gives libgpuring, which links no MPI and so knows no handle's type. The
 * functions are those of lib/gpuring.h.
 */
#ifndef GPURING_SUPPORT_EXPORTS_H
#define GPURING_SUPPORT_EXPORTS_H

#include "support/symbols.h"

typedef struct {
    int (*enqueue)(void *request_place, void *stream);
    int (*is_queued)(void *request);
    int (*check)(void *request);
    int (*is_active)(void *comm);
} exports_t;

/* NULL unless Open MPI has the component loaded. */
static inline const exports_t *find_exports(void)
{
    return find_loaded_symbol("/component.so", "gpuring_exports");
}

#endif
