/* Memory that exists only between two points in streams. Its address is known before the first. */
#include "driver/contexts.h"
#include "driver/pools.h"
#include "driver/streams.h"

#include <stdlib.h>

typedef struct {
    work_t work;
    CUdeviceptr address;
    unsigned long long id;
} release_t;

/* Hardware would reuse the memory of frees that are still queued, so let them run if need be. */
static CUresult allocate(CUmemoryPool handle, size_t size, allocation_t **allocation)
{
    pool_t *pool;
    TRY(pool_find(handle, &pool));
    const CUresult status = pool_allocate(pool, size, allocation);
    REQUIRE(status != CUDA_SUCCESS && pool->reserved.current > pool->used.current, status);
    scheduler_drain(NULL);
    TRY(pool_find(handle, &pool)); /* the wait gave up the lock */
    return pool_allocate(pool, size, allocation);
}

static CUresult submit_allocation(CUstream handle, allocation_t *allocation)
{
    stream_t *stream;
    TRY(stream_find(handle, &stream));
    TRY(stream_await(stream, (mark_t){0}));
    allocation->ready = stream_end(stream);
    return CUDA_SUCCESS;
}

CUresult cuMemAllocFromPoolAsync(CUdeviceptr *dptr, size_t bytesize, CUmemoryPool pool,
                                 CUstream hStream)
{
    ENTER_STREAM(NEEDS_INIT, hStream);
    REQUIRE_VALID(dptr != NULL);
    *dptr = 0;
    if (bytesize == 0) {
        return CUDA_SUCCESS;
    }
    allocation_t *allocation;
    TRY(allocate(pool, bytesize, &allocation));
    const CUresult status = submit_allocation(hStream, allocation);
    if (status == CUDA_SUCCESS) {
        *dptr = allocation->address;
    } else {
        pool_begin_free(allocation);
        pool_finish_free(allocation);
    }
    return status;
}

CUresult cuMemAllocAsync(CUdeviceptr *dptr, size_t bytesize, CUstream hStream)
{
    ENTER_STREAM(NEEDS_INIT, hStream);
    CUmemoryPool pool;
    TRY(cuDeviceGetMemPool(&pool, stream->object.context->device));
    return cuMemAllocFromPoolAsync(dptr, bytesize, pool, hStream);
}

static CUresult run_release(work_t *work, context_t *context)
{
    (void)context;
    const release_t *release = (release_t *)work;
    allocation_t *allocation = memory_find_for_work(release->address);
    if (allocation == NULL || allocation->id != release->id) {
        return CUDA_SUCCESS; /* it went with its context */
    }
    const bool in_order = mark_reached(allocation->ready);
    if (!in_order) {
        complain("a stream frees %#llx: its stream has not yet allocated it", release->address);
    }
    pool_finish_free(allocation);
    return in_order ? CUDA_SUCCESS : CUDA_ERROR_ILLEGAL_ADDRESS;
}

CUresult cuMemFreeAsync(CUdeviceptr dptr, CUstream hStream)
{
    ENTER_STREAM(NEEDS_INIT, hStream);
    if (dptr == 0) {
        return CUDA_SUCCESS;
    }
    allocation_t *allocation = memory_find(dptr);
    REQUIRE_VALID(allocation != NULL && allocation->address == dptr);
    REQUIRE_VALID(allocation->kind == MEMORY_POOLED || allocation->kind == MEMORY_DEVICE);
    release_t *release = malloc(sizeof *release);
    REQUIRE(release != NULL, CUDA_ERROR_OUT_OF_MEMORY);
    /* Pool memory outlives a spoilt context, and nobody could free it a second time. */
    *release = (release_t){
        .work = {.run = run_release, .despite_fault = true}, .address = dptr, .id = allocation->id};
    TRY(stream_submit(stream, &release->work));
    pool_begin_free(allocation);
    return CUDA_SUCCESS;
}
