/* How coll_gpuring/cuda treats the program around it, and a driver that behaves in other ways. */
#include "support.h"

#undef IN_CONTEXT /* gpu.h has its own */
#include "cuda/driver.h"

enum {
    BYTES = 4096
};

#define WITH_CONTEXT(test) cmocka_unit_test_setup_teardown(test, enter_context, leave_context)

static gpu_t *gpu_at(CUdeviceptr address)
{
    location_t location;
    assert_true(gpu_locate((void *)address, &location));
    return location.gpu;
}

static CUresult pointer_answer;

static CUresult answer_pointer_query(unsigned count, CUpointer_attribute *names, void **values,
                                     CUdeviceptr address)
{
    (void)count, (void)names, (void)values, (void)address;
    return pointer_answer;
}

TEST(a_pointer_that_the_driver_disowns_is_host_memory)
{
    char buffer[BYTES];
    location_t location;
    assert_true(driver_load());
    __typeof__(cuPointerGetAttributes) *query = driver.cuPointerGetAttributes;
    driver.cuPointerGetAttributes = answer_pointer_query;
    pointer_answer = CUDA_ERROR_INVALID_VALUE;
    assert_null(gpu_at((CUdeviceptr)buffer));
    pointer_answer = CUDA_ERROR_INVALID_CONTEXT;
    assert_null(gpu_at((CUdeviceptr)buffer));
    pointer_answer = CUDA_ERROR_UNKNOWN;
    assert_false(gpu_locate(buffer, &location));
    driver.cuPointerGetAttributes = query;
}

TEST(managed_memory_belongs_to_the_current_context_or_else_to_its_own)
{
    CUdeviceptr managed;
    CUcontext popped;
    OK(cuMemAllocManaged(&managed, BYTES, CU_MEM_ATTACH_GLOBAL));
    CUcontext other = new_context(0);
    assert_ptr_equal(gpu_at(managed)->context, other);
    OK(cuCtxDestroy(other));
    OK(cuCtxPopCurrent(&popped));
    assert_ptr_equal(gpu_at(managed)->context, *state);

    /* A reset leaves the context current. */
    OK(cuDevicePrimaryCtxRetain(&other, 0));
    OK(cuCtxPushCurrent(other));
    OK(cuDevicePrimaryCtxReset(0));
    assert_ptr_equal(gpu_at(managed)->context, *state);
    OK(cuDevicePrimaryCtxRelease(0));
    OK(cuCtxSetCurrent(*state));
}

TEST(host_pages_are_used_by_whoever_may_do_most_with_them)
{
    const CUdeviceptr pages = new_host_mapping();
    grant_access(pages, 1, 0, READ_ONLY);
    assert_ptr_equal(gpu_at(pages + 1)->context, *state);
    grant_host_access(pages, READ_WRITE);
    assert_null(gpu_at(pages + 1));
    grant_access(pages, 1, 0, READ_WRITE);
    assert_ptr_equal(gpu_at(pages + 1)->context, *state);
    free_mappings(pages, 1);
}

static bool has_primary_context(CUdevice device)
{
    unsigned flags;
    int is_active;
    OK(cuDevicePrimaryCtxGetState(device, &flags, &is_active));
    return is_active;
}

TEST(host_pages_wake_a_gpu_only_if_nobody_else_may_use_them)
{
    require_two_devices();
    const CUdeviceptr pages = new_host_mapping();
    grant_access(pages, 1, 1, READ_WRITE);
    grant_host_access(pages, READ_WRITE);
    assert_null(gpu_at(pages));
    assert_false(has_primary_context(1));

    grant_host_access(pages, READ_ONLY);
    EXPECT(1, gpu_at(pages)->device);
    grant_host_access(pages, READ_WRITE);
    EXPECT(1, gpu_at(pages)->device); /* its default stream may now have work on them */
    grant_access(pages, 1, 0, READ_WRITE);
    assert_ptr_equal(gpu_at(pages)->context, *state);
    free_mappings(pages, 1);
}

int main(void)
{
    require_device();
    const struct CMUnitTest manners[] = {
        cmocka_unit_test(a_pointer_that_the_driver_disowns_is_host_memory),
        WITH_CONTEXT(managed_memory_belongs_to_the_current_context_or_else_to_its_own),
        WITH_CONTEXT(host_pages_are_used_by_whoever_may_do_most_with_them),
        WITH_CONTEXT(host_pages_wake_a_gpu_only_if_nobody_else_may_use_them),
    };
    const int failures = cmocka_run_group_tests(manners, NULL, NULL);
    gpu_forget_all();
    return failures != 0;
}
