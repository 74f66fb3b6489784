#include "driver/memory.h"

#include "common/machine.h"
#include "driver/call.h"
#include "driver/contexts.h"
#include "driver/counters.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define DEVICE_RANGE_BYTES (UINT64_C(512) << 30)

enum {
    DEVICE_ALIGNMENT = 256,
    POISONED_BYTES = 1 << 20, /* beyond these, fresh memory stays unbacked */
    POISON = 0xa5,
};

static CUdeviceptr device_range;
static allocation_t **allocations; /* by address */
static size_t allocation_count;
static size_t used_by_device[MAX_BOARDS];
static size_t used; /* device and managed memory */

static char *map_anonymous(size_t size, int protection)
{
    char *bytes = mmap(NULL, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return bytes == MAP_FAILED ? NULL : bytes;
}

CUresult memory_configure(void)
{
    device_range = (CUdeviceptr)map_anonymous(DEVICE_RANGE_BYTES, PROT_NONE);
    if (device_range == 0) {
        complain("cannot reserve the device's addresses (see ulimit -v): %s", strerror(errno));
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    return backing_configure();
}

bool is_device_address(CUdeviceptr address)
{
    return address - device_range < DEVICE_RANGE_BYTES;
}

/* The index of the first allocation that ends after an address. */
static size_t position_of(CUdeviceptr address)
{
    size_t low = 0;
    for (size_t high = allocation_count; low < high;) {
        const size_t middle = low + (high - low) / 2;
        if (allocations[middle]->address + allocations[middle]->size <= address) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

bool memory_overlaps(CUdeviceptr address, size_t size)
{
    const size_t position = position_of(address);
    return position < allocation_count && allocations[position]->address < address + size;
}

allocation_t *memory_find(CUdeviceptr address)
{
    const size_t position = position_of(address);
    const bool found = position < allocation_count && allocations[position]->address <= address;
    return found ? allocations[position] : NULL;
}

allocation_t *memory_find_import(const context_t *context, const extent_t *extent)
{
    for (size_t i = 0; i < allocation_count; i++) {
        if (allocations[i]->context == context &&
            memcmp(&allocations[i]->extent, extent, sizeof *extent) == 0) {
            return allocations[i];
        }
    }
    return NULL;
}

size_t memory_used(CUdevice device)
{
    return used_by_device[device];
}

bool allocation_check_live(const allocation_t *allocation)
{
    if (allocation == NULL || allocation->kind != MEMORY_IMPORTED ||
        backing_is_live(&allocation->extent, allocation->bytes)) {
        return true;
    }
    complain("the IPC mapping at %#llx is used after its owner freed the memory",
             allocation->address);
    return false;
}

/* The lowest fit, so that freed addresses come back at once. Gaps make an overrun hit nothing. */
static CUdeviceptr choose_device_address(size_t size)
{
    CUdeviceptr address = device_range + DEVICE_ALIGNMENT;
    for (size_t i = position_of(address);
         i < allocation_count && allocations[i]->address <= address + size; i++) {
        const CUdeviceptr end = allocations[i]->address + allocations[i]->size;
        address = (end / DEVICE_ALIGNMENT + 1) * DEVICE_ALIGNMENT;
    }
    return is_device_address(address + size) ? address : 0;
}

/* Gives an allocation its address and its bytes. */
static CUresult place(allocation_t *allocation)
{
    const size_t size = allocation->size;
    REQUIRE(size < DEVICE_RANGE_BYTES, CUDA_ERROR_OUT_OF_MEMORY);
    if (allocation->kind == MEMORY_DEVICE || allocation->kind == MEMORY_IMPORTED) {
        allocation->address = choose_device_address(size);
        REQUIRE(allocation->address != 0, CUDA_ERROR_OUT_OF_MEMORY);
    }
    switch (allocation->kind) {
    case MEMORY_IMPORTED:
        allocation->bytes = backing_open(&allocation->extent);
        return allocation->bytes != NULL ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
    case MEMORY_REGISTERED:
        allocation->bytes = (char *)allocation->address;
        return CUDA_SUCCESS;
    case MEMORY_DEVICE:
        REQUIRE(size <= BOARD_MEMORY_BYTES - memory_used(allocation->context->device),
                CUDA_ERROR_OUT_OF_MEMORY);
        allocation->bytes = backing_create(size, &allocation->extent);
        break;
    default:
        allocation->bytes = map_anonymous(size, PROT_READ | PROT_WRITE);
        allocation->address = (CUdeviceptr)allocation->bytes;
    }
    REQUIRE(allocation->bytes != NULL, CUDA_ERROR_OUT_OF_MEMORY);
    memset(allocation->bytes, POISON, size < POISONED_BYTES ? size : POISONED_BYTES);
    return CUDA_SUCCESS;
}

/* `change` is the allocation's size, or its negation. */
static void account(const allocation_t *allocation, size_t change)
{
    if (allocation->kind == MEMORY_DEVICE) {
        used_by_device[allocation->context->device] += change;
    }
    if (allocation->kind == MEMORY_DEVICE || allocation->kind == MEMORY_MANAGED) {
        used += change;
    }
    if (used > counters.peak_bytes) {
        counters.peak_bytes = used;
    }
}

CUresult memory_create(allocation_t model, allocation_t **allocation)
{
    static unsigned long long last_id;
    allocation_t **grown = realloc(allocations, (allocation_count + 1) * sizeof(allocation_t *));
    REQUIRE(grown != NULL, CUDA_ERROR_OUT_OF_MEMORY);
    allocations = grown;
    allocation_t *created = malloc(sizeof *created);
    const CUresult status = created != NULL ? place(&model) : CUDA_ERROR_OUT_OF_MEMORY;
    if (status != CUDA_SUCCESS) {
        free(created);
        return status;
    }
    *created = model;
    created->id = ++last_id;

    const size_t position = position_of(model.address);
    memmove(&allocations[position + 1], &allocations[position],
            (allocation_count++ - position) * sizeof(allocation_t *));
    *allocation = allocations[position] = created;
    account(created, created->size);
    counters.allocations += created->kind != MEMORY_IMPORTED;
    return CUDA_SUCCESS;
}

static void release_at(size_t position)
{
    allocation_t *allocation = allocations[position];
    memmove(&allocations[position], &allocations[position + 1],
            (--allocation_count - position) * sizeof(allocation_t *));
    account(allocation, -allocation->size);
    if (is_device_address(allocation->address)) {
        backing_close(&allocation->extent, allocation->bytes);
    } else if (allocation->kind != MEMORY_REGISTERED &&
               munmap(allocation->bytes, allocation->size) != 0) {
        complain("cannot release host memory: %s", strerror(errno));
    }
    free(allocation);
}

CUresult memory_release(CUdeviceptr address)
{
    scheduler_drain(NULL);
    const allocation_t *allocation = memory_find(address);
    REQUIRE_VALID(allocation != NULL); /* another thread freed it meanwhile */
    const CUresult fault = allocation->context->fault;
    release_at(position_of(address));
    return fault;
}

void memory_release_owned(const context_t *owner)
{
    for (size_t position = allocation_count; position-- > 0;) {
        if (allocations[position]->context == owner) {
            release_at(position);
        }
    }
}
