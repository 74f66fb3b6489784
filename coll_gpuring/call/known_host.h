/* Recognises most host buffers in a few nanoseconds. Where it cannot tell quickly, it says no. */
#ifndef GPURING_CALL_KNOWN_HOST_H
#define GPURING_CALL_KNOWN_HOST_H

#include "call/argument.h"
#include "cuda/ordinary.h"

static inline bool is_known_as_host(const void *address, const ompi_datatype_t *type,
                                    bool asks_driver)
{
    if (address == MPI_IN_PLACE || address == MPI_BOTTOM) {
        return address == MPI_IN_PLACE;
    }
    const char *first_byte = displaced(address, type->super.true_lb);
    location_t location;
    return memory_is_ordinary(first_byte) ||
           (asks_driver && gpu_locate(first_byte, &location) && location.gpu == NULL);
}

#endif
