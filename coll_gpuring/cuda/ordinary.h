/*
 * Tells most host pointers without asking the driver, which takes as long as a short collective.
 * The program's own data, its heap and its first stack can never hold a GPU's memory.
 */
#ifndef GPURING_CUDA_ORDINARY_H
#define GPURING_CUDA_ORDINARY_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    uintptr_t begin, end;
} addresses_t;

typedef struct {
    addresses_t data, stack;
    uintptr_t heap;
    void *const *heap_end;
} ordinary_memory_t;

extern ordinary_memory_t ordinary_memory;

/* Until then, and wherever it cannot tell, no memory counts as ordinary. */
void ordinary_memory_find(void);

static inline bool addresses_include(addresses_t addresses, uintptr_t address)
{
    return addresses.begin <= address && address < addresses.end;
}

static inline bool memory_is_ordinary(const void *pointer)
{
    const uintptr_t address = (uintptr_t)pointer;
    const void *heap_end = __atomic_load_n(ordinary_memory.heap_end, __ATOMIC_RELAXED);
    return addresses_include((addresses_t){ordinary_memory.heap, (uintptr_t)heap_end}, address) ||
           addresses_include(ordinary_memory.stack, address) ||
           addresses_include(ordinary_memory.data, address);
}

#endif
