#include "driver/access.h"

#include "driver/call.h"
#include "driver/contexts.h"
#include "driver/devices.h"
#include "driver/pools.h"

/* The cuda.h of toolkits before 12.2 lacks them. */
enum {
    LOCATION_HOST = 2,
    LOCATION_HOST_NUMA = 3
};

CUdevice location_processor(const CUmemLocation *location)
{
    return location->type == CU_MEM_LOCATION_TYPE_DEVICE ? location->id : THE_HOST;
}

CUresult location_check(const CUmemLocation *location)
{
    REQUIRE_VALID(location != NULL && location->type != CU_MEM_LOCATION_TYPE_INVALID);
    if ((int)location->type == LOCATION_HOST || (int)location->type == LOCATION_HOST_NUMA) {
        return CUDA_SUCCESS;
    }
    REQUIRE_VALID(location->type == CU_MEM_LOCATION_TYPE_DEVICE);
    return device_check(location->id);
}

CUresult properties_check(CUmemAllocationType type, CUmemAllocationHandleType handle_types,
                          const CUmemLocation *location)
{
    REQUIRE_VALID(type != CU_MEM_ALLOCATION_TYPE_INVALID);
    REQUIRE(type == CU_MEM_ALLOCATION_TYPE_PINNED && handle_types == CU_MEM_HANDLE_TYPE_NONE,
            CUDA_ERROR_NOT_SUPPORTED);
    return location_check(location);
}

CUresult grants_update(grants_t *grants, CUdevice owner, const CUmemAccessDesc *changes,
                       size_t count)
{
    REQUIRE_VALID(changes != NULL && count > 0);
    grants_t updated = *grants;
    for (const CUmemAccessDesc *change = changes; change < changes + count; change++) {
        const CUmemAccess_flags flags = change->flags;
        TRY(location_check(&change->location));
        REQUIRE_VALID(flags == ACCESS_NONE || flags == ACCESS_READ || flags == ACCESS_WRITE);
        const CUdevice user = location_processor(&change->location);
        REQUIRE(user != THE_HOST || owner == THE_HOST, CUDA_ERROR_NOT_SUPPORTED);
        const unsigned bit = 1U << user;
        updated.readers = (updated.readers & ~bit) | (flags != ACCESS_NONE ? bit : 0);
        updated.writers = (updated.writers & ~bit) | (flags == ACCESS_WRITE ? bit : 0);
    }
    *grants = updated;
    return CUDA_SUCCESS;
}

CUmemAccess_flags grants_of(grants_t grants, CUdevice device)
{
    const unsigned bit = 1U << device;
    return grants.writers & bit ? ACCESS_WRITE : grants.readers & bit ? ACCESS_READ : ACCESS_NONE;
}

/* A copy reaches every context's memory, without peer access. */
static CUmemAccess_flags copy_access(const allocation_t *allocation, CUdevice device)
{
    if (allocation->context != NULL) {
        return ACCESS_WRITE;
    }
    return grants_of(allocation->pool != NULL ? allocation->pool->grants : allocation->grants,
                     device);
}

static bool lacks_peer_access(const allocation_t *allocation, const context_t *context)
{
    return allocation->context != NULL && is_device_address(allocation->address) &&
           !context_reaches(context, allocation->device);
}

CUmemAccess_flags kernel_access(const allocation_t *allocation, const context_t *context)
{
    return lacks_peer_access(allocation, context) ? ACCESS_NONE
                                                  : copy_access(allocation, context->device);
}

static const char *lifetime_objection(const allocation_t *allocation)
{
    if (allocation->kind == MEMORY_IMPORTED &&
        !backing_is_live(&allocation->extent, allocation->bytes)) {
        return "it is an IPC mapping, used after its owner freed the memory";
    }
    return mark_reached(allocation->ready) ? NULL : "its stream has not yet allocated it";
}

const char *kernel_objection(const allocation_t *allocation, const context_t *context,
                             CUmemAccess_flags need)
{
    if (lacks_peer_access(allocation, context)) {
        return "it is another device's memory, and peer access is not enabled";
    }
    const CUmemAccess_flags access = copy_access(allocation, context->device);
    if (access < need) {
        return access == ACCESS_READ ? "it is read-only for this device"
                                     : "its pool or mapping grants this device no access";
    }
    return lifetime_objection(allocation);
}

bool claim_is_granted(const full_signature_t *claim)
{
    for (const allocation_t *piece = memory_find_for_work(claim->address);
         piece != NULL && copy_access(piece, claim->device) >= claim->need;
         piece = memory_next_mapping(piece)) {
        if (allocation_holds(piece, claim->address, claim->size)) {
            return true;
        }
    }
    return false;
}

static const char *claim_objection(const full_signature_t *claim)
{
    const allocation_t *allocation = memory_find_for_work(claim->address);
    if (allocation == NULL || allocation->id != claim->id) {
        return "it has been freed or unmapped";
    }
    return claim_is_granted(claim) ? lifetime_objection(allocation)
                                   : "part of it has been unmapped, or its access withdrawn";
}

bool claim_check(const full_signature_t *claim)
{
    const char *cause = claim->id != 0 ? claim_objection(claim) : NULL;
    if (cause != NULL) {
        complain("a copy or fill %s %zu bytes at %#llx: %s",
                 claim->need == ACCESS_WRITE ? "writes" : "reads", claim->size, claim->address,
                 cause);
    }
    return cause == NULL;
}
