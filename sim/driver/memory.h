/*
 * The unified address space. Device addresses lie in a range that the host cannot touch, and their
 * bytes are mapped elsewhere; for every other kind, the address is that of the bytes.
 */
#ifndef SIM_DRIVER_MEMORY_H
#define SIM_DRIVER_MEMORY_H

#include "driver/backing.h"

typedef enum {
    MEMORY_DEVICE,
    MEMORY_IMPORTED, /* another process's device memory */
    MEMORY_MANAGED,
    MEMORY_PINNED,
    MEMORY_REGISTERED,
} memory_kind_t;

typedef struct {
    memory_kind_t kind;
    struct context *context;
    CUdeviceptr address;
    size_t size;
    char *bytes;
    unsigned long long id;
    bool sync_memops;
    extent_t extent;    /* device and imported memory */
    unsigned opens;     /* imported memory */
    unsigned flags;     /* pinned and registered memory */
    CUdevice preferred; /* managed memory */
} allocation_t;

CUresult memory_configure(void);

/* Adds an allocation like `model`: its kind, context and size, and as the kind needs, its address
 * (registered) or extent (imported). */
CUresult memory_create(allocation_t model, allocation_t **allocation);

/* Waits for all queued work first, as hardware does, then releases the allocation at an address. */
CUresult memory_release(CUdeviceptr address);
void memory_release_owned(const struct context *owner);

/* The allocation that holds an address, or NULL. */
allocation_t *memory_find(CUdeviceptr address);
allocation_t *memory_find_import(const struct context *context, const extent_t *extent);
bool memory_overlaps(CUdeviceptr address, size_t size);
size_t memory_used(CUdevice device);

/* True also where nothing is allocated. */
bool is_device_address(CUdeviceptr address);

/* False, with a line on stderr, for imported memory that its owner has freed. */
bool allocation_check_live(const allocation_t *allocation);

/* NULL stands for pageable memory. */
static inline bool is_host_memory(const allocation_t *allocation)
{
    return allocation == NULL || allocation->kind == MEMORY_PINNED ||
           allocation->kind == MEMORY_REGISTERED;
}

/* The range must start inside the allocation. */
static inline bool allocation_holds(const allocation_t *allocation, CUdeviceptr address,
                                    size_t size)
{
    return size <= allocation->size - (address - allocation->address);
}

#endif
