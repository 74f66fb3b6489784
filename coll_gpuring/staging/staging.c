#include "staging/staging.h"

#include "call/reductions.h"
#include "state/context.h"
#include "support/error.h"

enum {
    /* Such a copy ends within microseconds, in which no message needs this rank. */
    LONGEST_BLOCKING_COPY = 64 << 10
};

static gpu_t *gpu_of(const staging_buffer_t *buffer)
{
    return buffer->argument != NULL ? buffer->argument->location.gpu : NULL;
}

/* The two buffers may be on different GPUs, so each step enters its buffer's own context. */
#define ON_BOTH(staging, step, ...)                                                 \
    (IN_CONTEXT(gpu_of(&(staging)->send), step(&(staging)->send, ##__VA_ARGS__)) && \
     IN_CONTEXT(gpu_of(&(staging)->receive), step(&(staging)->receive, ##__VA_ARGS__)))

bool staging_borrow(const staging_buffer_t *buffer, allocation_t *allocation, memory_kind_t kind,
                    size_t bytes)
{
    resources_t *resources = resources_of(&gpuring.pools, gpu_of(buffer));
    return resources != NULL &&
           (buffer->lasting ? allocation_take_apart(allocation, resources, kind, bytes)
                            : allocation_take(allocation, resources, kind, bytes, true));
}

static bool upload_typemaps(staging_buffer_t *buffer)
{
    const typemaps_t *typemaps = &buffer->typemaps;
    if (!typemaps_build(&buffer->typemaps, buffer->argument)) {
        return false;
    }
    const size_t bytes = (size_t)typemaps->loops.count * sizeof *typemaps->loops.items;
    return bytes == 0 ||
           (staging_borrow(buffer, &buffer->device_loops, MEMORY_NEAR, bytes) &&
            stream_copy(buffer->stream, buffer->device_loops.memory, typemaps->loops.items, bytes));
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
    buffer->exportable = gpu_of(buffer) == NULL || allocation_is_on_device(&buffer->packed);
    return buffer->stream == NULL || buffer->argument->scattered || upload_typemaps(buffer);
}

static bool acquire_stream(staging_buffer_t *buffer, const staging_buffer_t *send)
{
    if (gpu_of(buffer) == NULL) {
        return true;
    }
    buffer->shares_stream = buffer != send && gpu_of(buffer) == gpu_of(send);
    buffer->stream = buffer->shares_stream ? send->stream : stream_acquire(gpu_of(buffer));
    return buffer->stream != NULL;
}

static bool reserve_spread(staging_buffer_t *buffer)
{
    const bool ok = mirror_reserve(&buffer->spread, buffer->argument);
    buffer->address = displaced(buffer->argument->address, buffer->spread.shift);
    return ok;
}

static bool reserve_on_host(staging_buffer_t *buffer, const staging_t *staging)
{
    if (gpu_of(buffer) == NULL) {
        return true;
    }
    /* A packing kernel could wait for the application's to make room. */
    buffer->blocks = staging->call->form == FORM_BLOCKING && buffer->argument->sole_run != NULL &&
                     buffer->argument->bytes <= LONGEST_BLOCKING_COPY;
    if (!acquire_stream(buffer, &staging->send) || !reserve_copy(buffer, MEMORY_PINNED)) {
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

static bool reserve_packed(staging_buffer_t *buffer, const staging_t *staging, size_t alignment)
{
    char *run = buffer->argument->sole_run;
    if (run != NULL && (uintptr_t)run % alignment == 0) {
        buffer->address = run;
        return acquire_stream(buffer, &staging->send);
    }
    return acquire_stream(buffer, &staging->send) &&
           (needs_copy(buffer->argument, alignment) ? reserve_copy(buffer, MEMORY_NEAR)
                                                    : use_where_it_lies(buffer));
}

static void staging_buffer_for(staging_buffer_t *buffer, const argument_t *argument,
                               const call_t *call)
{
    *buffer = (staging_buffer_t){.argument = argument,
                                 .address = (char *)argument->address,
                                 .exportable = argument->location.exportable,
                                 .written = argument->written,
                                 .lasting = call->form == FORM_PERSISTENT};
}

static void begin(staging_t *staging, const call_t *call)
{
    staging->call = call;
    staging_buffer_for(&staging->send, &call->send, call);
    staging_buffer_for(&staging->receive, &call->receive, call);
}

/*
 * With a lower bound, a staging buffer's address lies outside its memory, and may happen to be the
 * other's. Open MPI would take that for a call in place.
 */
static bool keep_apart(staging_t *staging)
{
    staging_buffer_t *moved =
        gpu_of(&staging->receive) != NULL ? &staging->receive : &staging->send;
    if (gpu_of(moved) == NULL || staging->send.address != staging->receive.address) {
        return true;
    }
    mirror_t old = moved->spread;
    const bool reserved = reserve_spread(moved);
    return mirror_release(&old) && reserved;
}

bool staging_reserve_on_host(staging_t *staging, const call_t *call)
{
    begin(staging, call);
    return ON_BOTH(staging, reserve_on_host, staging) && keep_apart(staging);
}

static bool reserve_for_messages(staging_buffer_t *buffer, const staging_t *staging)
{
    return buffer->argument->bytes == 0 ||
           (acquire_stream(buffer, &staging->send) &&
            reserve_copy(buffer, gpu_of(buffer) != NULL ? MEMORY_PINNED : MEMORY_NEAR));
}

bool staging_reserve_for_messages(staging_t *staging, const call_t *call)
{
    begin(staging, call);
    return ON_BOTH(staging, reserve_for_messages, staging);
}

/* Only kernels need it, but a host buffer passes its alignment on to their scratch. */
static size_t alignment_for(const call_t *call, reduction_t reduction)
{
    return call_gpu(call) != NULL ? reduction_alignment(reduction) : 1;
}

bool staging_reserve_packed(staging_t *staging, const call_t *call, reduction_t reduction)
{
    begin(staging, call);
    return ON_BOTH(staging, reserve_packed, staging, alignment_for(call, reduction));
}

static bool reserve_in_one_run(staging_buffer_t *buffer, const staging_t *staging, size_t alignment)
{
    const argument_t *argument = buffer->argument;
    if (argument->bytes == 0) {
        return true;
    }
    if (!acquire_stream(buffer, &staging->send)) {
        return false;
    }
    buffer->address = argument->padded ? NULL : argument_packed_start(argument);
    if (buffer->address != NULL && (uintptr_t)buffer->address % alignment == 0) {
        return true;
    }
    return reserve_copy(buffer, MEMORY_NEAR);
}

bool staging_reserve_in_one_run(staging_t *staging, const call_t *call, reduction_t reduction)
{
    begin(staging, call);
    return ON_BOTH(staging, reserve_in_one_run, staging, alignment_for(call, reduction));
}

bool staging_keep_result_apart(staging_t *staging)
{
    staging_buffer_t *receive = &staging->receive;
    return IN_CONTEXT(gpu_of(receive), staging_borrow(receive, &receive->result, MEMORY_NEAR,
                                                      receive->written.bytes));
}

static bool may_go_by_tile(const argument_t *argument, const call_t *call)
{
    return !argument->scattered && argument->location.gpu == call_gpu(call);
}

bool staging_reserve_for_schedule(staging_t *staging, const call_t *call, reduction_t reduction,
                                  bool result_apart)
{
    begin(staging, call);
    staging->send.may_go_by_tile = may_go_by_tile(&call->send, call);
    staging->receive.may_go_by_tile = may_go_by_tile(&call->receive, call);
    if (!ON_BOTH(staging, reserve_packed, staging, alignment_for(call, reduction))) {
        return false;
    }
    return !result_apart || staging_keep_result_apart(staging);
}

packer_t staging_packer(const staging_buffer_t *buffer)
{
    return (packer_t){buffer->argument, buffer->stream, 0, &buffer->typemaps,
                      buffer->device_loops.memory};
}

/* Between the argument and the packed copy. */
static bool repack_original(const staging_buffer_t *buffer, direction_t direction,
                            stretch_t stretch)
{
    const packer_t packer = staging_packer(buffer);
    return buffer->goes_by_tile ||
           repack(&packer, direction, stretch, buffer->packed.memory + stretch.first);
}

static bool repack_spread(const staging_buffer_t *buffer, direction_t direction, stretch_t stretch)
{
    const packer_t packer = {buffer->argument, .shift = buffer->spread.shift};
    return repack(&packer, direction, stretch, buffer->packed.memory + stretch.first);
}

static bool has_copy(const staging_buffer_t *buffer)
{
    return buffer->packed.memory != NULL || buffer->goes_by_tile;
}

static bool submit(const staging_buffer_t *buffer)
{
    if (buffer->stream == NULL) {
        return true;
    }
    return buffer->blocks && stream_is_idle(buffer->stream) ? stream_finish(buffer->stream)
                                                            : stream_submit(buffer->stream);
}

/* A stream follows only its own GPU's default stream, and a scattered buffer may be on others. */
static bool await_other_gpu(void *buffer, char *address, size_t bytes)
{
    (void)bytes;
    location_t here;
    return gpu_locate(address, &here) && (here.gpu == NULL || here.gpu == gpu_of(buffer) ||
                                          IN_CONTEXT(here.gpu, stream_await_default()));
}

/* In the caller's context, which decides where managed memory counts as lying. */
static bool await_other_gpus(staging_buffer_t *buffer)
{
    return !buffer->argument->scattered ||
           argument_for_each_object(buffer->argument, await_other_gpu, buffer);
}

/* The communicator's stream is for the call's GPU. A buffer on another follows its default one. */
static bool follow_program(const staging_buffer_t *buffer, const call_t *call)
{
    program_stream_t leader = PROGRAM_DEFAULT_STREAM;
    if (buffer->stream == NULL || buffer->shares_stream) {
        return true;
    }
    const bool has_hints = gpu_of(buffer) == call_stream_gpu(call) && !call_is_local(call);
    return (!has_hints || hints_stream(&call->module->hints, &leader)) &&
           stream_follow_program(buffer->stream, leader);
}

static bool load(staging_buffer_t *buffer, const call_t *call)
{
    buffer->spread_is_stale = mirror_exists(&buffer->spread);
    return follow_program(buffer, call) &&
           (!has_copy(buffer) ||
            (repack_original(buffer, PACK, buffer->argument->read) && submit(buffer)));
}

bool staging_load(staging_t *staging)
{
    return await_other_gpus(&staging->send) && await_other_gpus(&staging->receive) &&
           ON_BOTH(staging, load, staging->call);
}

static bool store(staging_buffer_t *buffer)
{
    const stretch_t written = buffer->written;
    if (buffer->result.memory != NULL) {
        const packer_t packer = staging_packer(buffer);
        return repack(&packer, UNPACK, written, buffer->result.memory) && submit(buffer);
    }
    return !has_copy(buffer) ||
           ((!mirror_exists(&buffer->spread) || repack_spread(buffer, PACK, written)) &&
            repack_original(buffer, UNPACK, written) && submit(buffer));
}

bool staging_store(staging_t *staging)
{
    return IN_CONTEXT(gpu_of(&staging->receive), store(&staging->receive));
}

static bool poll(staging_buffer_t *buffer, bool *all_finished)
{
    bool finished = true;
    bool ok = buffer->stream == NULL || stream_poll(buffer->stream, &finished);
    if (ok && finished && buffer->spread_is_stale) {
        buffer->spread_is_stale = false;
        ok = repack_spread(buffer, UNPACK, buffer->argument->read);
    }
    *all_finished &= finished;
    return ok;
}

bool staging_poll(staging_t *staging, bool *finished)
{
    *finished = true;
    return ON_BOTH(staging, poll, finished);
}

static bool drain(staging_buffer_t *buffer)
{
    if (buffer->stream != NULL) {
        stream_drain(buffer->stream);
    }
    return true;
}

void staging_drain(staging_t *staging)
{
    if (staging_is_used(staging)) {
        (void)ON_BOTH(staging, drain); /* a context that cannot be entered runs nothing any more */
    }
}

/* The allocations must leave their pools' lists even if the context has failed. */
static bool release(staging_buffer_t *buffer)
{
    if (buffer->stream == NULL && buffer->packed.memory == NULL && buffer->result.memory == NULL) {
        free(buffer->displacements); /* all else comes after one of the three */
        return true;
    }
    const bool entered = gpu_enter(gpu_of(buffer));
    if (buffer->stream != NULL && !buffer->shares_stream) {
        stream_release(buffer->stream);
    }
    const bool ok = mirror_release(&buffer->spread);
    allocation_return(&buffer->packed);
    allocation_return(&buffer->device_loops);
    allocation_return(&buffer->result);
    typemaps_release(&buffer->typemaps);
    free(buffer->displacements);
    return entered && gpu_leave(gpu_of(buffer)) && ok;
}

bool staging_release(staging_t *staging)
{
    if (!staging_is_used(staging)) {
        return true;
    }
    staging->call = NULL;
    const bool released = release(&staging->send);
    return release(&staging->receive) && released;
}
