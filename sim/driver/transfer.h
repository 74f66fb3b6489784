/* Copies and fills of rectangles, and CUDA's rules for when their calls return. */
#ifndef SIM_DRIVER_TRANSFER_H
#define SIM_DRIVER_TRANSFER_H

#include "driver/entries.h"

#include <stdbool.h>
#include <stdint.h>

/* One side of a transfer, and the type of memory that the caller says it is. */
typedef struct {
    CUdeviceptr address;
    CUmemorytype type;
    size_t pitch;            /* matters with several rows */
    struct context *context; /* that reaches it in a peer copy; otherwise the stream's does */
} side_t;

typedef struct {
    size_t width; /* in bytes */
    size_t height;
} shape_t;

typedef struct {
    CUstream stream;
    bool synchronous;
} timing_t;

#define SYNCHRONOUS ((timing_t){CU_STREAM_LEGACY, true})
#define ON_STREAM(stream) ((timing_t){stream, false})

CUresult transfer_copy(side_t to, side_t from, shape_t shape, timing_t timing);

/* Fills with elements of `size` bytes. Here the width counts elements. */
CUresult transfer_fill(side_t to, uint32_t value, size_t size, shape_t shape, timing_t timing);

#endif
