/* A CUDA-aware UCX hooks the allocation of pool and mapped memory, and must tell what each is. */
#include "support.h"

#include <ucp/api/ucp.h>

enum {
    BYTES = 4096,
};

static ucp_context_h ucx;

/* UCX uses memory that has no context from its device's primary one. */
static int start_ucx(void **state)
{
    (void)state;
    CUcontext primary;
    OK(cuDevicePrimaryCtxRetain(&primary, 0));
    OK(cuCtxSetCurrent(primary));
    return ucp_init(
        &(ucp_params_t){.field_mask = UCP_PARAM_FIELD_FEATURES, .features = UCP_FEATURE_RMA}, NULL,
        &ucx);
}

static int stop_ucx(void **state)
{
    (void)state;
    ucp_cleanup(ucx);
    return cuDevicePrimaryCtxRelease(0);
}

static ucs_memory_type_t registered_type(CUdeviceptr buffer)
{
    const ucp_mem_map_params_t range = {.field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS |
                                                      UCP_MEM_MAP_PARAM_FIELD_LENGTH,
                                        .address = (void *)buffer,
                                        .length = BYTES};
    ucp_mem_attr_t attributes = {.field_mask = UCP_MEM_ATTR_FIELD_MEM_TYPE};
    ucp_mem_h registration;
    OK(ucp_mem_map(ucx, &range, &registration));
    OK(ucp_mem_query(registration, &attributes));
    OK(ucp_mem_unmap(ucx, registration));
    return attributes.mem_type;
}

/* The software device gives both the same address, which UCX must have forgotten in between. */
TEST(pool_memory_counts_as_managed_and_its_successor_does_not)
{
    const CUdeviceptr pooled = new_pool_buffer(BYTES, NULL);
    EXPECT(UCS_MEMORY_TYPE_CUDA_MANAGED, registered_type(pooled));
    OK(cuMemFreeAsync(pooled, NULL));
    OK(cuCtxSynchronize());
    EXPECT(UCS_MEMORY_TYPE_CUDA, registered_type(new_device_buffer(BYTES, 0)));
}

TEST(mapped_memory_counts_as_device_memory_also_across_a_seam)
{
    const CUdeviceptr buffer = new_mappings(2);
    grant_access(buffer, 2, 0, READ_WRITE);
    EXPECT(UCS_MEMORY_TYPE_CUDA, registered_type(buffer + granule_bytes() - BYTES / 2));
    EXPECT(UCS_MEMORY_TYPE_CUDA, registered_type(buffer));
    free_mappings(buffer, 2);
}

int main(void)
{
    require_device();
    const struct CMUnitTest classification[] = {
        cmocka_unit_test(pool_memory_counts_as_managed_and_its_successor_does_not),
        cmocka_unit_test(mapped_memory_counts_as_device_memory_also_across_a_seam),
    };
    return cmocka_run_group_tests(classification, start_ucx, stop_ucx) != 0;
}
