/* Decides which arguments need a staging buffer, and takes the memory and the streams for those. */
#include "call/reductions.h"
#include "settings/current.h"
#include "staging/staging.h"
#include "state/context.h"

enum {
    /* Such a copy ends within microseconds, in which no message needs this rank. */
    LONGEST_BLOCKING_COPY = 64 << 10
};

bool staging_borrow(const staging_buffer_t *buffer, allocation_t *allocation, memory_kind_t kind,
                    size_t bytes)
{
    resources_t *resources = resources_of(&gpuring.pools, staging_gpu(buffer));
    if (resources == NULL) {
        return false;
    }
    if (buffer->lasting) {
        return allocation_take_apart(allocation, resources, kind, bytes);
    }
    return allocation_take(allocation, resources, kind, bytes, true);
}

static bool upload_typemaps(staging_buffer_t *buffer)
{
    const typemaps_t *typemaps = &buffer->typemaps;
    if (!typemaps_build(&buffer->typemaps, buffer->argument)) {
        return false;
    }
    const size_t bytes = (size_t)typemaps->loops.count * sizeof *typemaps->loops.items;
    if (bytes == 0) {
        return true;
    }
    if (!staging_borrow(buffer, &buffer->device_loops, MEMORY_LOCAL, bytes)) {
        return false;
    }
    return stream_copy(buffer->stream, buffer->device_loops.memory, typemaps->loops.items, bytes);
}

static bool reserve_copy(staging_buffer_t *buffer, memory_kind_t kind)
{
    /* The engine takes half of a pool, and two shorter copies fit into the other half. */
    buffer->goes_by_tile =
        buffer->may_go_by_tile && buffer->argument->bytes > gpuring.pools.pool_bytes / 4;
    if (!buffer->goes_by_tile &&
        !staging_borrow(buffer, &buffer->packed, kind, buffer->argument->bytes)) {
        return false;
    }
    buffer->address = buffer->packed.memory;
    buffer->exportable = staging_gpu(buffer) == NULL || allocation_is_on_device(&buffer->packed);
    if (buffer->stream == NULL || buffer->argument->scattered) {
        return true;
    }
    return upload_typemaps(buffer);
}

static bool reserve_spread(staging_buffer_t *buffer)
{
    const bool ok = mirror_reserve(&buffer->spread, buffer->argument);
    buffer->address = displaced(buffer->argument->address, buffer->spread.shift);
    return ok;
}

static bool reserve_on_host(staging_buffer_t *buffer, const call_t *call)
{
    if (staging_gpu(buffer) == NULL) {
        return true;
    }
    /* A packing kernel could wait for the application's to make room. */
    buffer->blocks = call->form == FORM_BLOCKING && buffer->argument->sole_run != NULL &&
                     buffer->argument->bytes <= LONGEST_BLOCKING_COPY;
    if (!reserve_copy(buffer, MEMORY_PINNED)) {
        return false;
    }
    const char *start = argument_packed_start(buffer->argument);
    if (start == NULL) {
        return reserve_spread(buffer);
    }
    buffer->address = displaced(buffer->argument->address,
                                (ptrdiff_t)((uintptr_t)buffer->packed.memory - (uintptr_t)start));
    return true;
}

static bool needs_copy(const argument_t *argument, size_t alignment)
{
    bool needed = argument->scattered;
    parts_t parts = parts_of(argument);
    for (part_t part; !needed && parts_next(&parts, &part);) {
        needed = argument->padded || !part_is_dense(part) ||
                 (uintptr_t)part_first_byte(part) % alignment != 0;
    }
    return needed;
}

static bool use_where_it_lies(staging_buffer_t *buffer)
{
    const argument_t *argument = buffer->argument;
    const bool varying = argument->parts > 0 && argument_has_varying_parts(argument);
    if (varying) {
        buffer->displacements = allocate((size_t)argument->parts, sizeof(ptrdiff_t));
        if (buffer->displacements == NULL) {
            return false;
        }
    }
    parts_t parts = parts_of(argument);
    for (part_t part; parts_next(&parts, &part);) {
        buffer->address = part.offset == 0 ? part_first_byte(part) : buffer->address;
        if (varying) {
            buffer->displacements[part.index] = part_first_byte(part) - buffer->address;
        }
    }
    return true;
}

static bool reserve_for_kernels(staging_buffer_t *buffer, size_t alignment, bool in_one_run)
{
    const argument_t *argument = buffer->argument;
    char *run = argument->sole_run;
    if (in_one_run && !argument->padded) {
        run = argument_packed_start(argument);
    }
    if (run != NULL && (uintptr_t)run % alignment == 0) {
        buffer->address = run;
        return true;
    }
    if (in_one_run || needs_copy(argument, alignment)) {
        return reserve_copy(buffer, MEMORY_LOCAL);
    }
    return use_where_it_lies(buffer);
}

static bool reserve(staging_buffer_t *buffer, const staging_t *staging, staging_use_t use,
                    reduction_t reduction)
{
    const call_t *call = staging->call;
    const argument_t *argument = buffer->argument;
    gpu_t *gpu = staging_gpu(buffer);
    if (argument->bytes == 0 && (use == STAGING_FOR_MESSAGES || use == STAGING_IN_ONE_RUN)) {
        return true;
    }
    if (gpu != NULL) {
        buffer->shares_stream = buffer == &staging->receive && gpu == staging_gpu(&staging->send);
        buffer->stream = buffer->shares_stream ? staging->send.stream : stream_acquire(gpu);
        if (buffer->stream == NULL) {
            return false;
        }
        if (call->form != FORM_BLOCKING) {
            stream_limit_blocks(buffer->stream, (unsigned)settings.max_blocks);
        }
    }
    if (use == STAGING_FOR_OPEN_MPI) {
        return reserve_on_host(buffer, call);
    }
    if (use == STAGING_FOR_MESSAGES) {
        return reserve_copy(buffer, gpu != NULL ? MEMORY_PINNED : MEMORY_LOCAL);
    }
    buffer->may_go_by_tile =
        use == STAGING_FOR_SCHEDULE && !argument->scattered && gpu == call_gpu(call);
    /* Only kernels need the alignment, but a host buffer passes its own on to their scratch. */
    const size_t alignment = call_gpu(call) != NULL ? reduction_alignment(reduction) : 1;
    return reserve_for_kernels(buffer, alignment, use == STAGING_IN_ONE_RUN);
}

static staging_buffer_t buffer_for(const argument_t *argument, const call_t *call)
{
    return (staging_buffer_t){.argument = argument,
                              .address = (char *)argument->address,
                              .exportable = argument->location.exportable,
                              .written = argument->written,
                              .lasting = call->form == FORM_PERSISTENT};
}

/*
 * With a lower bound, a staging buffer's address lies outside its memory, and may happen to be the
 * other's. Open MPI would take that for a call in place.
 */
static bool keep_apart(staging_t *staging)
{
    staging_buffer_t *moved =
        staging_gpu(&staging->receive) != NULL ? &staging->receive : &staging->send;
    if (staging_gpu(moved) == NULL || staging->send.address != staging->receive.address) {
        return true;
    }
    mirror_t old = moved->spread;
    const bool reserved = reserve_spread(moved);
    return mirror_release(&old) && reserved;
}

bool staging_reserve(staging_t *staging, const call_t *call, staging_use_t use,
                     reduction_t reduction)
{
    staging->call = call;
    staging->send = buffer_for(&call->send, call);
    staging->receive = buffer_for(&call->receive, call);
    if (!ON_BOTH(staging, reserve, staging, use, reduction)) {
        return false;
    }
    if (use != STAGING_FOR_OPEN_MPI) {
        return true;
    }
    return keep_apart(staging);
}

bool staging_keep_result_apart(staging_t *staging)
{
    staging_buffer_t *receive = &staging->receive;
    return IN_CONTEXT(staging_gpu(receive), staging_borrow(receive, &receive->result, MEMORY_LOCAL,
                                                           receive->written.bytes));
}
