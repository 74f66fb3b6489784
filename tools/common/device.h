/* A rank's GPU, for the tools. The driver is loaded at run time, and they need no CUDA to build. */
#ifndef GPURING_TOOLS_DEVICE_H
#define GPURING_TOOLS_DEVICE_H

#include <stdbool.h>
#include <stddef.h>

#include "cuda/batch.h"

typedef enum {
    IN_HOST,
    IN_DEVICE,
    IN_MANAGED,
    IN_PINNED
} memory_t;

typedef struct {
    char name[128];
    int ordinal, count;
    int driver_version; /* as 12040 for CUDA 12.4 */
    bool is_software;   /* so its times mean nothing */
} device_t;

/* Makes the primary context of a GPU current: the rank's place on its node, modulo their number. */
bool device_open(int local_rank, device_t *device);

/* Host memory needs no open device. */
bool memory_allocate(memory_t memory, size_t bytes, void **address);
bool memory_free(memory_t memory, void *address);

/* Between any kinds of memory. It has finished when this returns. */
bool memory_copy(void *to, const void *from, size_t bytes);

bool device_synchronise(void);

/* With a stream of its own, which the default one does not wait for. Both last until the exit. */
typedef struct {
    void *function, *stream;
} kernel_t;

bool kernel_load(kernel_t *kernel, const void *image, const char *name);
bool kernel_launch(const kernel_t *kernel, geometry_t geometry, void *argument);
bool kernel_await(const kernel_t *kernel);

/* A CUDA graph of what is queued on its stream between the first two. */
typedef struct {
    void *stream, *executable;
} graph_t;

bool graph_begin_capture(graph_t *graph);
bool graph_end_capture(graph_t *graph);

/* It has finished when this returns. */
bool graph_run(const graph_t *graph);
bool graph_destroy(const graph_t *graph);

#endif
