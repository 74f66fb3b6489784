#include "driver/memory.h"

#include "driver/access.h"
#include "driver/call.h"
#include "driver/contexts.h"
#include "driver/counters.h"
#include "driver/devices.h"
#include "driver/table.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    DEVICE_ALIGNMENT = 256,
    POISONED_BYTES = 1 << 20, /* beyond these, fresh memory stays unbacked */
    POISON = 0xa5,
};

/* The two zones of device addresses. A third follows, where mappings have their bytes. */
static CUdeviceptr zones;
static table_t allocations;
static size_t used_by_device[THE_HOST + 1];

/* Anywhere if `place` is NULL, and otherwise over what is there. */
static char *map_anonymous(char *place, size_t size, int protection)
{
    const int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (place != NULL ? MAP_FIXED : 0);
    char *bytes = mmap(place, size, protection, flags, -1, 0);
    return bytes == MAP_FAILED ? NULL : bytes;
}

CUresult memory_configure(void)
{
    zones = (CUdeviceptr)map_anonymous(NULL, 3 * ZONE_BYTES, PROT_NONE);
    if (zones == 0) {
        complain("cannot reserve the device's addresses (see ulimit -v): %s", strerror(errno));
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    return backing_configure();
}

bool is_device_address(CUdeviceptr address)
{
    return address - zones < 2 * ZONE_BYTES;
}

CUdeviceptr reservation_zone(void)
{
    return zones + ZONE_BYTES;
}

bool memory_overlaps(CUdeviceptr address, size_t size)
{
    return table_overlaps(&allocations, address, size);
}

allocation_t *memory_find_for_work(CUdeviceptr address)
{
    return table_find(&allocations, address);
}

allocation_t *memory_find(CUdeviceptr address)
{
    allocation_t *allocation = memory_find_for_work(address);
    return allocation != NULL && !allocation->freed ? allocation : NULL;
}

allocation_t *memory_find_import(const context_t *context, const extent_t *extent)
{
    for (size_t i = 0; i < allocations.count; i++) {
        allocation_t *allocation = allocations.items[i];
        if (allocation->context == context &&
            memcmp(&allocation->extent, extent, sizeof *extent) == 0) {
            return allocation;
        }
    }
    return NULL;
}

allocation_t *memory_next_mapping(const allocation_t *allocation)
{
    return allocation->kind == MEMORY_MAPPED ? memory_find(allocation_end(allocation)) : NULL;
}

region_t memory_region(const allocation_t *allocation, CUdevice device)
{
    if (is_host_memory(allocation) || allocation->device == THE_HOST) {
        return REGION_HOST;
    }
    if (allocation->kind == MEMORY_IMPORTED) {
        return REGION_PEER;
    }
    const bool is_local = allocation->kind == MEMORY_MANAGED || allocation->device == device;
    return is_local ? REGION_LOCAL : REGION_PEER;
}

bool memory_is_across_bridges(const allocation_t *allocation, CUdevice device)
{
    REQUIRE(memory_region(allocation, device) == REGION_PEER, false);
    const int board =
        allocation->kind == MEMORY_IMPORTED ? allocation->board : device_board(allocation->device);
    return boards_are_across_bridges(board, device_board(device));
}

bool memory_loses_stores(const allocation_t *allocation)
{
    return machine.loses_peer_stores && allocation != NULL && allocation->kind == MEMORY_IMPORTED;
}

/* Memory that has been freed stays allocated for as long as another process has it mapped. */
typedef struct freed {
    struct freed *next;
    CUdevice device;
    extent_t extent;
    char *bytes;
} freed_t;

static freed_t *still_mapped;

static void reclaim(CUdevice device, const extent_t *extent, char *bytes)
{
    used_by_device[device] -= extent->size;
    counters.live_bytes -= device != THE_HOST ? extent->size : 0;
    backing_close(extent, bytes);
}

void memory_reclaim_unmapped(void)
{
    for (freed_t **link = &still_mapped; *link != NULL;) {
        freed_t *freed = *link;
        if (backing_revoke(freed->bytes)) {
            *link = freed->next;
            reclaim(freed->device, &freed->extent, freed->bytes);
            free(freed);
        } else {
            link = &freed->next;
        }
    }
}

size_t memory_used(CUdevice device)
{
    memory_reclaim_unmapped();
    return used_by_device[device];
}

/* Counts and poisons new bytes. */
static void issue(char *bytes, size_t size, bool on_device)
{
    memset(bytes, POISON, size < POISONED_BYTES ? size : POISONED_BYTES);
    counters.live_bytes += on_device ? size : 0;
    if (counters.live_bytes > counters.peak_bytes) {
        counters.peak_bytes = counters.live_bytes;
    }
    counters.allocations++;
}

char *memory_take(CUdevice device, size_t size, extent_t *extent)
{
    REQUIRE(size <= BOARD_MEMORY_BYTES - memory_used(device), NULL);
    char *bytes = backing_create(size, extent);
    REQUIRE(bytes != NULL, NULL);
    used_by_device[device] += size;
    issue(bytes, size, device != THE_HOST);
    return bytes;
}

void memory_give_back(CUdevice device, const extent_t *extent, char *bytes)
{
    counters.frees++;
    freed_t *freed = backing_revoke(bytes) ? NULL : malloc(sizeof *freed);
    if (freed == NULL) {
        reclaim(device, extent, bytes);
        return;
    }
    *freed = (freed_t){still_mapped, device, *extent, bytes};
    still_mapped = freed;
}

CUresult memory_show_to_host(const allocation_t *mapping)
{
    static const int protections[] = {[ACCESS_NONE] = PROT_NONE,
                                      [ACCESS_READ] = PROT_READ,
                                      [ACCESS_WRITE] = PROT_READ | PROT_WRITE};
    char *address = (char *)mapping->address;
    TRY(backing_alias(&mapping->extent, address, mapping->size));
    REQUIRE(mprotect(address, mapping->size, protections[grants_of(mapping->grants, THE_HOST)]) ==
                0,
            CUDA_ERROR_OUT_OF_MEMORY);
    return CUDA_SUCCESS;
}

static CUresult choose_device_address(allocation_t *allocation)
{
    allocation->address = table_fit(&allocations, zones, allocation->size, DEVICE_ALIGNMENT);
    REQUIRE(allocation_end(allocation) < reservation_zone(), CUDA_ERROR_OUT_OF_MEMORY);
    return CUDA_SUCCESS;
}

/* Gives an allocation its address and its bytes. */
static CUresult place(allocation_t *allocation)
{
    const size_t size = allocation->size;
    REQUIRE(size < ZONE_BYTES, CUDA_ERROR_OUT_OF_MEMORY);
    switch (allocation->kind) {
    case MEMORY_DEVICE:
    case MEMORY_POOLED:
        TRY(choose_device_address(allocation));
        allocation->bytes = memory_take(allocation->device, size, &allocation->extent);
        return allocation->bytes != NULL ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
    case MEMORY_MAPPED:
        allocation->bytes = (char *)(allocation->address + ZONE_BYTES);
        return backing_alias(&allocation->extent, allocation->bytes, size);
    case MEMORY_IMPORTED:
        TRY(choose_device_address(allocation));
        allocation->bytes = backing_open(&allocation->extent);
        REQUIRE(allocation->bytes != NULL, CUDA_ERROR_INVALID_HANDLE);
        counters.imports++;
        return CUDA_SUCCESS;
    case MEMORY_REGISTERED:
        allocation->bytes = (char *)allocation->address;
        counters.allocations++;
        return CUDA_SUCCESS;
    default:
        allocation->bytes = map_anonymous(NULL, size, PROT_READ | PROT_WRITE);
        REQUIRE(allocation->bytes != NULL, CUDA_ERROR_OUT_OF_MEMORY);
        allocation->address = (CUdeviceptr)allocation->bytes;
        issue(allocation->bytes, size, allocation->kind == MEMORY_MANAGED);
        return CUDA_SUCCESS;
    }
}

static void unplace(const allocation_t *allocation)
{
    bool released = true;
    switch (allocation->kind) {
    case MEMORY_DEVICE:
    case MEMORY_POOLED:
        memory_give_back(allocation->device, &allocation->extent, allocation->bytes);
        break;
    case MEMORY_MAPPED:
        released =
            map_anonymous(allocation->bytes, allocation->size, PROT_NONE) != NULL &&
            (allocation->device != THE_HOST ||
             map_anonymous((char *)allocation->address, allocation->size, PROT_NONE) != NULL);
        break;
    case MEMORY_IMPORTED:
        backing_close(&allocation->extent, allocation->bytes);
        break;
    case MEMORY_REGISTERED:
        counters.frees++;
        break;
    default:
        counters.frees++;
        counters.live_bytes -= allocation->kind == MEMORY_MANAGED ? allocation->size : 0;
        released = munmap(allocation->bytes, allocation->size) == 0;
    }
    if (!released) {
        complain("cannot release memory: %s", strerror(errno));
    }
}

CUresult memory_create(allocation_t model, allocation_t **allocation)
{
    static unsigned long long last_id;
    model.id = ++last_id;
    model.device = model.context != NULL ? model.context->device : model.device;
    TRY(place(&model));
    *allocation = table_add(&allocations, &model);
    if (*allocation == NULL) {
        unplace(&model);
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    count_call();
    return CUDA_SUCCESS;
}

void memory_release_now(allocation_t *allocation)
{
    unplace(allocation);
    table_remove(&allocations, allocation);
}

CUresult memory_release(CUdeviceptr address)
{
    scheduler_drain(NULL);
    allocation_t *allocation = memory_find(address);
    /* Another thread may have freed it meanwhile. */
    REQUIRE_VALID(allocation != NULL && allocation->context != NULL);
    const CUresult fault = allocation->context->fault;
    memory_release_now(allocation);
    count_call();
    return fault;
}

void memory_release_owned(const context_t *owner)
{
    for (size_t position = allocations.count; position-- > 0;) {
        if (allocations.items[position]->context == owner) {
            memory_release_now(allocations.items[position]);
        }
    }
}
