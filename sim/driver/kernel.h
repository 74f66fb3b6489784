/* What the translated kernels provide, and what they are given. */
#ifndef SIM_DRIVER_KERNEL_H
#define SIM_DRIVER_KERNEL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    uint32_t x, y, z;
} dimensions_t;

/* One CUDA thread. The dimensions are PTX's special registers. */
typedef struct {
    dimensions_t tid, ntid, ctaid, nctaid;
    uint64_t parameters; /* their address */
    uint64_t parameter_bytes;
    uint64_t clock; /* %globaltimer */
    bool waits;     /* it has paused because it read the clock */
} thread_t;

typedef struct {
    size_t offset;
    size_t size;
} parameter_t;

typedef struct {
    const char *name;
    /* Runs a thread from a pause to the next, which it returns. 0 is the start, and the end. */
    unsigned (*run)(thread_t *thread, unsigned pause, uint64_t *kept);
    size_t kept_registers; /* the most that a thread keeps over a pause */
    bool may_wait;
    unsigned max_threads; /* in a block */
    size_t parameter_bytes;
    size_t parameter_count;
    const parameter_t *parameters;
} kernel_t;

extern const kernel_t kernels[];
extern const size_t kernel_count;

/* These give the bytes behind an address, or end the launch with a fault. Sizes are powers of 2. */
const void *thread_load(thread_t *thread, uint64_t address, size_t size);
void *thread_store(thread_t *thread, uint64_t address, size_t size);
void thread_store_volatile(thread_t *thread, uint64_t address, const uint64_t *values, size_t count,
                           size_t element_size);
_Noreturn void thread_bad_parameter(thread_t *thread, uint64_t address, size_t size);

static inline const void *thread_parameter(thread_t *thread, uint64_t address, size_t size)
{
    if (address % size != 0 || address - thread->parameters >= thread->parameter_bytes) {
        thread_bad_parameter(thread, address, size);
    }
    return (const void *)address;
}

#endif
