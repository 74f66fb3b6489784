#include "driver/transfer.h"

#include "driver/access.h"
#include "driver/capture.h"
#include "driver/contexts.h"
#include "driver/counters.h"
#include "driver/streams.h"

#include <stdlib.h>
#include <string.h>

enum {
    STAGING_BYTES = 4 << 20, /* how much of a pageable upload may be in flight after its call */
};

/* A side that has been checked. */
typedef struct {
    const allocation_t *allocation; /* NULL for pageable memory; valid only during the call */
    full_signature_t claim;
    char *bytes;
    size_t pitch;
    region_t region;
    bool loses_stores, is_across_bridges;
} place_t;

typedef struct {
    work_t work;
    place_t to;
    place_t from;
    shape_t shape;
    uint32_t pattern; /* of a fill */
    char staged[];
} transfer_t;

static CUresult locate(const stream_t *stream, side_t side, shape_t shape, CUmemAccess_flags need,
                       place_t *place)
{
    size_t span;
    REQUIRE_VALID(side.address != 0 && (shape.height == 1 || side.pitch >= shape.width));
    REQUIRE_VALID(!__builtin_mul_overflow(shape.height - 1, side.pitch, &span) &&
                  !__builtin_add_overflow(span, shape.width, &span));
    REQUIRE_VALID(side.type != CU_MEMORYTYPE_HOST || !is_device_address(side.address));
    const allocation_t *allocation = memory_find(side.address);
    const CUdevice device = stream->object.context->device;
    *place = (place_t){.allocation = allocation,
                       .bytes = (char *)side.address,
                       .pitch = side.pitch,
                       .region = memory_region(allocation, device),
                       .loses_stores = memory_loses_stores(allocation),
                       .is_across_bridges = memory_is_across_bridges(allocation, device)};
    if (allocation == NULL) {
        REQUIRE_VALID(side.type != CU_MEMORYTYPE_DEVICE && !is_device_address(side.address));
    } else {
        const context_t *user = side.context != NULL ? side.context : stream->object.context;
        place->claim = (full_signature_t){side.address, span, user->device, need, allocation->id};
        REQUIRE_VALID(claim_is_granted(&place->claim));
        place->bytes = allocation->bytes + (side.address - allocation->address);
    }
    return CUDA_SUCCESS;
}

static void copy_rows(place_t to, place_t from, shape_t shape)
{
    for (size_t row = 0; row < shape.height; row++) {
        memmove(to.bytes + row * to.pitch, from.bytes + row * from.pitch, shape.width);
    }
}

static CUresult run_copy(work_t *work, context_t *context)
{
    (void)context;
    const transfer_t *copy = (transfer_t *)work;
    REQUIRE(claim_check(&copy->to.claim) && claim_check(&copy->from.claim),
            CUDA_ERROR_ILLEGAL_ADDRESS);
    if (!copy->to.loses_stores) {
        copy_rows(copy->to, copy->from, copy->shape);
    }
    return CUDA_SUCCESS;
}

static CUresult run_fill(work_t *work, context_t *context)
{
    (void)context;
    const transfer_t *fill = (transfer_t *)work;
    REQUIRE(claim_check(&fill->to.claim), CUDA_ERROR_ILLEGAL_ADDRESS);
    const size_t width = fill->shape.width;
    for (size_t row = 0; row < fill->shape.height && !fill->to.loses_stores; row++) {
        char *bytes = fill->to.bytes + row * fill->to.pitch;
        memcpy(bytes, &fill->pattern, width < sizeof fill->pattern ? width : sizeof fill->pattern);
        for (size_t done = sizeof fill->pattern; done < width; done *= 2) {
            memcpy(bytes + done, bytes, done < width - done ? done : width - done);
        }
    }
    return CUDA_SUCCESS;
}

/* Queues a transfer. With `stage`, its source is read now. */
static CUresult submit(stream_t *stream, const transfer_t *model, bool stage)
{
    const shape_t shape = model->shape;
    transfer_t *transfer = malloc(sizeof *transfer + (stage ? shape.width * shape.height : 0));
    REQUIRE(transfer != NULL, CUDA_ERROR_OUT_OF_MEMORY);
    *transfer = *model;
    if (stage) {
        transfer->from = (place_t){.bytes = transfer->staged, .pitch = shape.width};
        copy_rows(transfer->from, model->from, shape);
    }
    return stream_submit(stream, &transfer->work);
}

/* From pageable memory, which the caller may reuse as soon as the call returns. */
static CUresult submit_upload(stream_t *stream, transfer_t *upload)
{
    if (upload->shape.height == 1 && upload->shape.width > STAGING_BYTES) {
        upload->shape.width -= STAGING_BYTES;
        TRY(submit(stream, upload, false));
        TRY(stream_synchronize(stream));
        upload->to.bytes += upload->shape.width;
        upload->from.bytes += upload->shape.width;
        upload->shape.width = STAGING_BYTES;
    }
    return submit(stream, upload, true);
}

static bool is_another_contexts(const allocation_t *allocation, const context_t *context)
{
    return allocation->context != NULL && allocation->context != context;
}

static bool may_stay_in_flight(const allocation_t *allocation, const context_t *context)
{
    return allocation == NULL || (!is_host_memory(allocation) && !allocation->sync_memops &&
                                  !is_another_contexts(allocation, context));
}

/* Ends a "synchronous" call, which waits only if the host or another context could tell. */
static CUresult finish_synchronous(stream_t *stream, const transfer_t *transfer)
{
    context_t *context = stream->object.context;
    if ((context->flags & CONTEXT_SYNC_MEMOPS) ||
        !may_stay_in_flight(transfer->to.allocation, context) ||
        !may_stay_in_flight(transfer->from.allocation, context)) {
        return stream_synchronize(stream);
    }
    context->returned_early = stream_end(stream);
    return CUDA_SUCCESS;
}

/* A synchronous transfer also follows the legacy stream of the context that owns its memory. */
static CUresult follow_owner(stream_t *stream, const allocation_t *allocation)
{
    if (is_host_memory(allocation) || !is_another_contexts(allocation, stream->object.context)) {
        return CUDA_SUCCESS;
    }
    return stream_await(stream, stream_end(allocation->context->legacy_stream));
}

static void count_copy(const work_t *work, const stream_t *stream)
{
    (void)stream;
    const transfer_t *copy = (const transfer_t *)work;
    const size_t bytes = copy->shape.width * copy->shape.height;
    const region_t from = copy->from.region;
    const region_t to = copy->to.region;
    counters.host_bridge_bytes += copy->to.is_across_bridges ? bytes : 0;
    if (to != REGION_HOST) {
        *(from == REGION_HOST ? &counters.h2d_bytes : &counters.d2d_bytes) += bytes;
        *(to == REGION_PEER ? &counters.peer_written_bytes : &counters.local_written_bytes) +=
            bytes;
    } else if (from != REGION_HOST) {
        counters.d2h_bytes += bytes;
    }
    if (from != REGION_HOST) {
        *(from == REGION_PEER ? &counters.peer_read_bytes : &counters.local_read_bytes) += bytes;
    }
    counters.copies++;
}

CUresult transfer_copy(side_t to, side_t from, shape_t shape, timing_t timing)
{
    stream_t *stream;
    TRY(stream_find(timing.stream, &stream));
    if (shape.width == 0 || shape.height == 0) {
        return CUDA_SUCCESS;
    }
    transfer_t copy = {.work.run = run_copy, .shape = shape};
    TRY(locate(stream, to, shape, ACCESS_WRITE, &copy.to));
    TRY(locate(stream, from, shape, ACCESS_READ, &copy.from));
    if (!timing.synchronous && capture_is_under_way(stream)) {
        copy.work.count = count_copy;
        copy.work.node_bytes = sizeof copy;
        return submit(stream, &copy, false); /* a graph reads even pageable memory at each launch */
    }
    count_copy(&copy.work, stream);
    if (timing.synchronous) {
        TRY(follow_owner(stream, copy.to.allocation));
        TRY(follow_owner(stream, copy.from.allocation));
    }
    if (copy.to.allocation == NULL ||
        (is_host_memory(copy.to.allocation) && is_host_memory(copy.from.allocation))) {
        TRY(submit(stream, &copy, false));
        return stream_synchronize(stream);
    }
    if (copy.from.allocation == NULL && timing.synchronous) {
        TRY(stream_synchronize(stream));
    }
    TRY(copy.from.allocation == NULL ? submit_upload(stream, &copy) : submit(stream, &copy, false));
    return timing.synchronous ? finish_synchronous(stream, &copy) : CUDA_SUCCESS;
}

CUresult transfer_fill(side_t to, uint32_t value, size_t size, shape_t shape, timing_t timing)
{
    stream_t *stream;
    TRY(stream_find(timing.stream, &stream));
    if (shape.width == 0 || shape.height == 0) {
        return CUDA_SUCCESS;
    }
    REQUIRE_VALID(to.address % size == 0 && (shape.height == 1 || to.pitch % size == 0));
    REQUIRE_VALID(!__builtin_mul_overflow(shape.width, size, &shape.width));
    const uint32_t repeat = size == 1 ? 0x01010101 : size == 2 ? 0x00010001 : 1;
    transfer_t fill = {.work = {.run = run_fill, .node_bytes = sizeof fill},
                       .shape = shape,
                       .pattern = value * repeat};
    TRY(locate(stream, to, shape, ACCESS_WRITE, &fill.to));
    if (timing.synchronous) {
        TRY(follow_owner(stream, fill.to.allocation));
    }
    TRY(submit(stream, &fill, false));
    return timing.synchronous ? finish_synchronous(stream, &fill) : CUDA_SUCCESS;
}
