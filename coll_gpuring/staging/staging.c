#include "staging/staging.h"

#include "call/reductions.h"
#include "support/fault.h"

enum {
    SHIFT_BYTES = 1 << 20
};

static gpu_t *gpu_of(const stand_in_t *stand_in)
{
    return stand_in->argument != NULL ? stand_in->argument->location.gpu : NULL;
}

/* The two buffers may be on different GPUs, so each step enters its buffer's own context. */
#define ON_BOTH(staging, step, ...)                                                 \
    (IN_CONTEXT(gpu_of(&(staging)->send), step(&(staging)->send, ##__VA_ARGS__)) && \
     IN_CONTEXT(gpu_of(&(staging)->receive), step(&(staging)->receive, ##__VA_ARGS__)))

static bool borrow(const stand_in_t *stand_in, allocation_t *allocation, memory_kind_t kind,
                   size_t bytes)
{
    resources_t *resources = resources_of(gpu_of(stand_in));
    return resources != NULL &&
           (stand_in->lasting ? allocation_take_apart(allocation, resources, kind, bytes)
                              : allocation_take(allocation, resources, kind, bytes, true));
}

static bool upload_typemaps(stand_in_t *stand_in)
{
    const typemaps_t *typemaps = &stand_in->typemaps;
    if (!typemaps_build(&stand_in->typemaps, stand_in->argument)) {
        return false;
    }
    const size_t bytes = (size_t)typemaps->loops.count * sizeof *typemaps->loops.items;
    return bytes == 0 || (borrow(stand_in, &stand_in->device_loops, MEMORY_NEAR, bytes) &&
                          stream_copy(stand_in->stream, stand_in->device_loops.memory,
                                      typemaps->loops.items, bytes));
}

static bool reserve_copy(stand_in_t *stand_in, memory_kind_t kind)
{
    if (!borrow(stand_in, &stand_in->packed, kind, stand_in->argument->bytes)) {
        return false;
    }
    stand_in->address = stand_in->packed.memory;
    stand_in->exportable = true;
    return stand_in->stream == NULL || stand_in->argument->scattered || upload_typemaps(stand_in);
}

static bool acquire_stream(stand_in_t *stand_in)
{
    stand_in->stream = gpu_of(stand_in) != NULL ? stream_acquire(gpu_of(stand_in)) : NULL;
    return gpu_of(stand_in) == NULL || stand_in->stream != NULL;
}

static bool reserve_spread(stand_in_t *stand_in)
{
    const bool ok = mirror_reserve(&stand_in->spread, stand_in->argument);
    stand_in->address = displaced(stand_in->argument->address, stand_in->spread.shift);
    return ok;
}

/* Whether the argument looks like its packed form, which then starts at `start`. */
static bool lies_packed(const argument_t *argument, uintptr_t *start)
{
    parts_t parts = parts_of(argument);
    for (part_t part; parts_next(&parts, &part);) {
        *start = part.offset == 0 ? (uintptr_t)part_first_byte(part) : *start;
        if (!(argument->padded || part_is_dense(part)) ||
            (uintptr_t)part_first_byte(part) != *start + part.offset) {
            return false;
        }
    }
    return true;
}

static bool reserve_on_host(stand_in_t *stand_in)
{
    if (gpu_of(stand_in) == NULL) {
        return true;
    }
    if (!acquire_stream(stand_in) || !reserve_copy(stand_in, MEMORY_PINNED)) {
        return false;
    }
    uintptr_t start = 0;
    if (!lies_packed(stand_in->argument, &start)) {
        return reserve_spread(stand_in);
    }
    stand_in->address = displaced(stand_in->argument->address,
                                  (ptrdiff_t)((uintptr_t)stand_in->packed.memory - start));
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

static bool use_where_it_lies(stand_in_t *stand_in)
{
    const argument_t *argument = stand_in->argument;
    const bool varying = argument->parts > 0 && argument->counts != 0;
    if (varying) {
        stand_in->displacements = allocate((size_t)argument->parts, sizeof(ptrdiff_t));
        if (stand_in->displacements == NULL) {
            return false;
        }
    }
    parts_t parts = parts_of(argument);
    for (part_t part; parts_next(&parts, &part);) {
        stand_in->address = part.offset == 0 ? part_first_byte(part) : stand_in->address;
        if (varying) {
            stand_in->displacements[part.index] = part_first_byte(part) - stand_in->address;
        }
    }
    return true;
}

static bool reserve_packed(stand_in_t *stand_in, size_t alignment)
{
    char *run = stand_in->argument->sole_run;
    if (run != NULL && (uintptr_t)run % alignment == 0) {
        stand_in->address = run;
        return acquire_stream(stand_in);
    }
    return acquire_stream(stand_in) &&
           (needs_copy(stand_in->argument, alignment) ? reserve_copy(stand_in, MEMORY_NEAR)
                                                      : use_where_it_lies(stand_in));
}

static void stand_in_for(stand_in_t *stand_in, const argument_t *argument, const call_t *call)
{
    stand_in->argument = argument;
    stand_in->address = (char *)argument->address;
    stand_in->exportable = argument->location.exportable;
    stand_in->lasting = call->form == FORM_PERSISTENT;
}

static void begin(staging_t *staging, const call_t *call)
{
    stand_in_for(&staging->send, &call->send, call);
    stand_in_for(&staging->receive, &call->receive, call);
}

/*
 * With a lower bound, a stand-in's address lies outside its memory, and may happen to be the
 * other's. Open MPI would take that for a call in place.
 */
static bool keep_apart(staging_t *staging)
{
    stand_in_t *moved = gpu_of(&staging->receive) != NULL ? &staging->receive : &staging->send;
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
    return ON_BOTH(staging, reserve_on_host) && keep_apart(staging);
}

bool staging_reserve_packed(staging_t *staging, const call_t *call, reduction_t reduction)
{
    begin(staging, call);
    /* Only kernels need it, but a host buffer passes its alignment on to their scratch. */
    const size_t alignment = call_gpu(call) != NULL ? reduction_alignment(reduction) : 1;
    return ON_BOTH(staging, reserve_packed, alignment);
}

/* Between the argument and the packed copy. */
static bool repack_original(const stand_in_t *stand_in, direction_t direction, stretch_t stretch,
                            size_t offset)
{
    const packer_t packer = {stand_in->argument, stand_in->stream, 0, &stand_in->typemaps,
                             stand_in->device_loops.memory};
    return repack(&packer, direction, stretch, stand_in->packed.memory + offset);
}

static bool repack_spread(const stand_in_t *stand_in, direction_t direction, stretch_t stretch)
{
    const packer_t packer = {stand_in->argument, .shift = stand_in->spread.shift};
    return repack(&packer, direction, stretch, stand_in->packed.memory);
}

static bool submit(const stand_in_t *stand_in)
{
    return stand_in->stream == NULL || stream_submit(stand_in->stream);
}

/* A stream follows only its own GPU's default stream, and a scattered buffer may be on others. */
static bool await_other_gpu(void *stand_in, char *address, size_t bytes)
{
    (void)bytes;
    location_t here;
    return gpu_locate(address, &here) && (here.gpu == NULL || here.gpu == gpu_of(stand_in) ||
                                          IN_CONTEXT(here.gpu, stream_await_default()));
}

static bool load(stand_in_t *stand_in)
{
    stand_in->spread_is_stale = mirror_exists(&stand_in->spread);
    return (!stand_in->argument->scattered ||
            argument_for_each_object(stand_in->argument, await_other_gpu, stand_in)) &&
           (stand_in->stream == NULL || stream_follow_default(stand_in->stream)) &&
           (stand_in->packed.memory == NULL ||
            (repack_original(stand_in, PACK, stand_in->argument->read, 0) && submit(stand_in)));
}

bool staging_load(staging_t *staging)
{
    return ON_BOTH(staging, load);
}

/* Moves bytes to the front of their own buffer. Where the two places overlap, it goes by pieces. */
static bool shift(stand_in_t *stand_in, size_t offset, size_t bytes)
{
    char *front = stand_in->address;
    if (stand_in->stream == NULL) {
        memmove(front, front + offset, bytes);
        return true;
    }
    if (offset >= bytes) {
        return stream_copy(stand_in->stream, front, front + offset, bytes);
    }
    bool ok = stand_in->shifted.memory != NULL ||
              borrow(stand_in, &stand_in->shifted, MEMORY_NEAR, MIN(bytes, SHIFT_BYTES));
    for (size_t done = 0; ok && done < bytes; done += SHIFT_BYTES) {
        const size_t piece = MIN(bytes - done, SHIFT_BYTES);
        ok =
            stream_copy(stand_in->stream, stand_in->shifted.memory, front + offset + done, piece) &&
            stream_copy(stand_in->stream, front + done, stand_in->shifted.memory, piece);
    }
    return ok;
}

static bool store(stand_in_t *stand_in, size_t offset)
{
    const stretch_t written = stand_in->argument->written;
    if (stand_in->packed.memory == NULL) {
        return offset == 0 || written.bytes == 0 ||
               (shift(stand_in, offset, written.bytes) && submit(stand_in));
    }
    return (!mirror_exists(&stand_in->spread) || repack_spread(stand_in, PACK, written)) &&
           repack_original(stand_in, UNPACK, written, offset) && submit(stand_in);
}

bool staging_store(staging_t *staging, size_t offset)
{
    return IN_CONTEXT(gpu_of(&staging->receive), store(&staging->receive, offset));
}

static bool poll(stand_in_t *stand_in, bool *all_finished)
{
    bool finished = true;
    bool ok = stand_in->stream == NULL || stream_poll(stand_in->stream, &finished);
    if (ok && finished && stand_in->spread_is_stale) {
        stand_in->spread_is_stale = false;
        ok = repack_spread(stand_in, UNPACK, stand_in->argument->read);
    }
    *all_finished &= finished;
    return ok;
}

bool staging_poll(staging_t *staging, bool *finished)
{
    *finished = true;
    return ON_BOTH(staging, poll, finished);
}

static bool drain(stand_in_t *stand_in)
{
    if (stand_in->stream != NULL) {
        stream_drain(stand_in->stream);
    }
    return true;
}

void staging_drain(staging_t *staging)
{
    (void)ON_BOTH(staging, drain); /* a context that cannot be entered runs nothing any more */
}

/* The allocations must leave their pools' lists even if the context has failed. */
static bool release(stand_in_t *stand_in)
{
    if (stand_in->stream == NULL && stand_in->packed.memory == NULL) {
        free(stand_in->displacements); /* all else comes after one of the two */
        return true;
    }
    const bool entered = gpu_enter(gpu_of(stand_in));
    if (stand_in->stream != NULL) {
        stream_release(stand_in->stream);
    }
    const bool ok = mirror_release(&stand_in->spread);
    allocation_return(&stand_in->packed);
    allocation_return(&stand_in->device_loops);
    allocation_return(&stand_in->shifted);
    typemaps_release(&stand_in->typemaps);
    free(stand_in->displacements);
    return entered && gpu_leave(gpu_of(stand_in)) && ok;
}

bool staging_release(staging_t *staging)
{
    const bool released = release(&staging->send);
    return release(&staging->receive) && released;
}
