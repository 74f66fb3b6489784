/* Which device may use which memory, and when. */
#ifndef SIM_DRIVER_ACCESS_H
#define SIM_DRIVER_ACCESS_H

#include "driver/memory.h"

#define ACCESS_NONE CU_MEM_ACCESS_FLAGS_PROT_NONE
#define ACCESS_READ CU_MEM_ACCESS_FLAGS_PROT_READ
#define ACCESS_WRITE CU_MEM_ACCESS_FLAGS_PROT_READWRITE

CUresult location_check(const CUmemLocation *location);

/* A device, or THE_HOST. */
CUdevice location_processor(const CUmemLocation *location);

/* The type, handle types and location that a pool or physical memory is asked to have. */
CUresult properties_check(CUmemAllocationType type, CUmemAllocationHandleType handle_types,
                          const CUmemLocation *location);

/* For memory that lies on `owner`. Changes nothing if it fails. */
CUresult grants_update(grants_t *grants, CUdevice owner, const CUmemAccessDesc *changes,
                       size_t count);
CUmemAccess_flags grants_of(grants_t grants, CUdevice device);

/* What a context's kernels may do. */
CUmemAccess_flags kernel_access(const allocation_t *allocation, const struct context *context);

/* Why a kernel may not use an allocation now, or NULL. */
const char *kernel_objection(const allocation_t *allocation, const struct context *context,
                             CUmemAccess_flags need);

/* What a copy or fill will use. The memory may go before the work runs, so it holds no pointer. */
typedef struct {
    CUdeviceptr address;
    size_t size;
    CUdevice device;
    CUmemAccess_flags need;
    unsigned long long id; /* of the allocation at `address`, or 0 for pageable memory */
} full_signature_t;

/* Whether the range lies in one allocation or in adjacent mappings, which the device may use. */
bool claim_is_granted(const full_signature_t *claim);

/* For work that is about to run. False, with a line on stderr, if it may not. */
bool claim_check(const full_signature_t *claim);

#endif
