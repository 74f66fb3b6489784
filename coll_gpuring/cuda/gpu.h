/*
 * GPUs and their memory, through the CUDA driver, which is loaded at run time. Nothing here
 * initialises the driver or makes a context until the application has passed device memory.
 */
#ifndef GPURING_CUDA_GPU_H
#define GPURING_CUDA_GPU_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A context of the application's. It stays valid until gpu_forget_all. */
typedef struct gpu gpu_t;

typedef struct {
    gpu_t *gpu;      /* NULL for host memory */
    bool exportable; /* other processes can map it, so UCX may be given it */
} location_t;

/* Memory that several GPUs may use counts as that of the current context. */
bool gpu_locate(const void *pointer, location_t *location);

/*
 * Make a GPU's context current and relax the thread's graph capture mode, and restore the caller's.
 * They nest, and do nothing for NULL.
 */
bool gpu_enter(gpu_t *gpu);
bool gpu_leave(gpu_t *gpu);

static inline bool gpu_leave_after(gpu_t *gpu, bool succeeded)
{
    return gpu_leave(gpu) && succeeded;
}

/* Evaluates the step, which is true if it succeeds, in the GPU's context. */
#define IN_CONTEXT(gpu, step) (gpu_enter(gpu) && gpu_leave_after(gpu, step))

/*
 * Enclose a blocking call, and spare it most driver calls: the capture mode is relaxed only once, a
 * context is looked up only once, and it is not entered if it is the caller's. They nest.
 */
void gpu_visit_begin(void);
bool gpu_visit_end(void);

/* Names its device alike in all processes. */
uint64_t gpu_identity(const gpu_t *gpu);

/* Without MPS, the processes that share a GPU take turns on it. */
bool gpu_has_mps(const gpu_t *gpu);

/* Whether gpuring has met another context on the same device before, as it has after a reset. */
bool gpu_has_predecessor(const gpu_t *gpu);

typedef enum {
    MEMORY_LOCAL,  /* where the arithmetic runs: on the GPU, or on the host without one */
    MEMORY_PINNED, /* host memory that kernels can reach */
    MEMORY_KINDS,
} memory_kind_t;

/* Where the driver takes memory from. Kernels reach all, and the host all but the first. */
typedef enum {
    SOURCE_DEVICE = MEMORY_LOCAL,
    SOURCE_PINNED = MEMORY_PINNED,
    SOURCE_MANAGED,
    SOURCE_COUNT,
} memory_source_t;

/* In the current context. */
bool gpu_allocate(memory_source_t source, size_t bytes, void **memory);
bool gpu_free(memory_source_t source, void *memory);

/* Whether the application has not reset or destroyed its context. */
bool gpu_is_alive(const gpu_t *gpu);

/* Blocks until all work in its context has finished, the program's too. */
bool gpu_synchronise(gpu_t *gpu);

/* Takes gpuring's streams and kernels out of the contexts that are alive. */
bool gpu_unload_all(void);

/* Makes no CUDA call. What is left in a context goes with that context. */
void gpu_forget_all(void);

#endif
