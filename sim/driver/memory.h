/*
 * The unified address space. Device addresses lie in a range that the host cannot touch, and their
 * bytes are mapped elsewhere; for every other kind, the address is that of the bytes.
 */
#ifndef SIM_DRIVER_MEMORY_H
#define SIM_DRIVER_MEMORY_H

#include "common/machine.h"
#include "driver/backing.h"
#include "driver/scheduler.h"

/* Device addresses come from two zones: the driver's allocations, and the program's reservations.
 */
#define ZONE_BYTES (UINT64_C(512) << 30)

typedef enum {
    MEMORY_DEVICE,
    MEMORY_POOLED,
    MEMORY_MAPPED,   /* by cuMemMap */
    MEMORY_IMPORTED, /* another process's device memory */
    MEMORY_MANAGED,
    MEMORY_PINNED,
    MEMORY_REGISTERED,
} memory_kind_t;

/* In place of a device: where a mapping's host pages lie, and whom a mapping grants access. */
enum {
    THE_HOST = MAX_BOARDS
};

/* Who may use memory that has no context: a bit for each device, and for THE_HOST. */
typedef struct {
    unsigned readers;
    unsigned writers;
} grants_t;

typedef struct {
    memory_kind_t kind;
    struct context *context; /* NULL for pooled and mapped memory */
    CUdevice device;
    CUdeviceptr address;
    size_t size;
    char *bytes;
    unsigned long long id;
    bool sync_memops;
    bool freed;                /* by cuMemFreeAsync, on a stream that has yet to get there */
    extent_t extent;           /* memory with a device address */
    struct pool *pool;         /* pooled memory */
    mark_t ready;              /* pooled memory: where its stream allocates it */
    struct physical *physical; /* mapped memory */
    grants_t grants;           /* mapped memory */
    int board;                 /* imported memory: where it lies */
    unsigned opens;            /* imported memory */
    unsigned flags;            /* pinned and registered memory */
    CUdevice preferred;        /* managed memory */
} allocation_t;

CUresult memory_configure(void);

/* Adds an allocation like `model`: its kind, size, and context or else device, and as the kind
 * needs, its address (registered, mapped) and extent (imported, mapped). */
CUresult memory_create(allocation_t model, allocation_t **allocation);

/* Waits for all queued work first, as hardware does, then releases the allocation at an address. */
CUresult memory_release(CUdeviceptr address);
void memory_release_owned(const struct context *owner);

/* Does not wait: queued work that uses the allocation will fault. */
void memory_release_now(allocation_t *allocation);

/* Lets the CPU use a mapping of host pages at its address, as far as it has been granted. */
CUresult memory_show_to_host(const allocation_t *mapping);

/* Takes bytes of a device's memory, which no device address shows yet. NULL if it has too few. */
char *memory_take(CUdevice device, size_t size, extent_t *extent);
void memory_give_back(CUdevice device, const extent_t *extent, char *bytes);
size_t memory_used(CUdevice device);

/* Stops counting the freed memory that its last importer has closed since. */
void memory_reclaim_unmapped(void);

/* The allocation that holds an address, or NULL. Queued work still finds what is `freed`. */
allocation_t *memory_find(CUdeviceptr address);
allocation_t *memory_find_for_work(CUdeviceptr address);
allocation_t *memory_find_import(const struct context *context, const extent_t *extent);
bool memory_overlaps(CUdeviceptr address, size_t size);

/* The mapping that continues a mapping, or NULL. Their bytes are adjacent too. */
allocation_t *memory_next_mapping(const allocation_t *allocation);

/* True also where nothing is allocated. */
bool is_device_address(CUdeviceptr address);
CUdeviceptr reservation_zone(void);

/* NULL stands for pageable memory. */
static inline bool is_host_memory(const allocation_t *allocation)
{
    return allocation == NULL || allocation->kind == MEMORY_PINNED ||
           allocation->kind == MEMORY_REGISTERED;
}

/* Where memory lies, as a device sees it. */
typedef enum {
    REGION_HOST,
    REGION_LOCAL,
    REGION_PEER, /* another device's or another process's */
    REGION_PARAMETERS,
    REGION_COUNT,
} region_t;

region_t memory_region(const allocation_t *allocation, CUdevice device);

/* Whether the device reaches it only from one host bridge to another. */
bool memory_is_across_bridges(const allocation_t *allocation, CUdevice device);

/* As on a machine whose IOMMU drops what one GPU sends to another. */
bool memory_loses_stores(const allocation_t *allocation);

static inline CUdeviceptr allocation_end(const allocation_t *allocation)
{
    return allocation->address + allocation->size;
}

/* The range must start inside the allocation. */
static inline bool allocation_holds(const allocation_t *allocation, CUdeviceptr address,
                                    size_t size)
{
    return size <= allocation_end(allocation) - address;
}

#endif
