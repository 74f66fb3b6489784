#include "staging.h"

#include <errno.h>
#include <sys/mman.h>

#include "support/fault.h"

enum {
    RUNS_AT_ONCE = 256,
    SHIFT_BYTES = 1 << 20
};

typedef enum {
    PACK,
    UNPACK
} direction_t;

static bool copy(stream_t *stream, void *to, const void *from, size_t bytes)
{
    const fold_t fold = {bytes, &to, 1, &from, 1};
    return fold_on(stream, REDUCTION_NONE, &fold);
}

static bool is_dense(const argument_t *argument)
{
    return ompi_datatype_is_contiguous_memory_layout(argument->type,
                                                     (int)LESSER(argument->count, 2));
}

/* Copies between `count` elements at `elements` and their packed bytes, and touches no gap. */
static bool convert(stream_t *stream, direction_t direction, const char *elements, size_t count,
                    ompi_datatype_t *type, char *packed)
{
    if (count == 0) {
        return true;
    }
    if (ompi_datatype_is_contiguous_memory_layout(type, (int)LESSER(count, 2))) {
        char *data = (char *)elements + type->super.true_lb;
        return copy(stream, direction == PACK ? packed : data, direction == PACK ? data : packed,
                    count * type_bytes(type));
    }
    opal_convertor_t convertor;
    OBJ_CONSTRUCT(&convertor, opal_convertor_t);
    bool ok =
        opal_convertor_copy_and_prepare_for_send(ompi_mpi_local_convertor, &type->super, count,
                                                 elements, 0, &convertor) == OPAL_SUCCESS ||
        FAIL("Open MPI could not walk the datatype");
    for (int last = 0; ok && last == 0;) {
        struct iovec runs[RUNS_AT_ONCE];
        uint32_t run_count = RUNS_AT_ONCE;
        size_t bytes;
        last = opal_convertor_raw(&convertor, runs, &run_count, &bytes);
        ok = last >= 0 || FAIL("Open MPI could not walk the datatype");
        for (uint32_t i = 0; ok && i < run_count; packed += runs[i++].iov_len) {
            char *data = runs[i].iov_base;
            ok = runs[i].iov_len == 0 || copy(stream, direction == PACK ? packed : data,
                                              direction == PACK ? data : packed, runs[i].iov_len);
        }
    }
    OBJ_DESTRUCT(&convertor);
    return ok;
}

/* Packs or unpacks the elements that the call reads, of a buffer that starts at `base`. */
static bool convert_input(const stand_in_t *stand_in, stream_t *stream, direction_t direction,
                          const char *base)
{
    const argument_t *argument = stand_in->argument;
    const ptrdiff_t extent = argument->type->super.ub - argument->type->super.lb;
    return convert(stream, direction, base + (ptrdiff_t)argument->read_first * extent,
                   argument->read_count, argument->type,
                   stand_in->packed.memory + argument->read_first * type_bytes(argument->type));
}

/* The gaps of a sparse datatype take address space here, but no memory. */
static bool reserve_spread(stand_in_t *stand_in)
{
    const argument_t *argument = stand_in->argument;
    const opal_datatype_t *type = &argument->type->super;
    const ptrdiff_t reach = (ptrdiff_t)(argument->count - 1) * (type->ub - type->lb);
    const ptrdiff_t lowest = type->true_lb + LESSER(reach, 0);
    const ptrdiff_t phase = (ptrdiff_t)(((uintptr_t)argument->address + (uintptr_t)lowest) % 64);
    stand_in->spread_bytes = (size_t)(phase + type->true_ub + GREATER(reach, 0) - lowest);
    void *memory = mmap(NULL, stand_in->spread_bytes, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (memory == MAP_FAILED) {
        return FAIL("mmap failed for a datatype that spans %s: %s",
                    format_bytes((double)stand_in->spread_bytes).text, strerror(errno));
    }
    stand_in->spread = memory;
    stand_in->spread_is_stale = true;
    stand_in->address = stand_in->spread + phase - lowest;
    return true;
}

static bool load(stand_in_t *stand_in, const call_t *call, staging_purpose_t purpose)
{
    const argument_t *argument = stand_in->argument;
    gpu_t *gpu = argument->location.gpu;
    if (gpu != NULL) {
        stand_in->stream = stream_acquire(gpu);
        if (stand_in->stream == NULL || !stream_follow_default(stand_in->stream)) {
            return false;
        }
    }
    const ptrdiff_t first_byte = argument->type->super.true_lb;
    const bool for_schedule = purpose == STAGE_FOR_SCHEDULE;
    const bool misaligned = gpu != NULL && call->op != NULL &&
                            (uintptr_t)argument->address % type_bytes(argument->type) != 0;
    if (for_schedule ? is_dense(argument) && !misaligned : gpu == NULL) {
        stand_in->address += for_schedule ? first_byte : 0;
        return true;
    }

    site_t *site = site_of(gpu);
    if (site == NULL ||
        !lease_take(&stand_in->packed, site, for_schedule ? MEMORY_NEAR : MEMORY_PINNED,
                    argument->count * type_bytes(argument->type), true)) {
        return false;
    }
    stand_in->address = stand_in->packed.memory - (for_schedule ? 0 : first_byte);
    stand_in->exportable = true;
    return (for_schedule || is_dense(argument) || reserve_spread(stand_in)) &&
           convert_input(stand_in, stand_in->stream, PACK, argument->address) &&
           (stand_in->stream == NULL || stream_submit(stand_in->stream));
}

static bool is_empty(const stand_in_t *stand_in)
{
    return stand_in->argument->count == 0 || type_bytes(stand_in->argument->type) == 0;
}

/* The two buffers may be on different GPUs, so each step enters its buffer's own context. */
#define IN_CONTEXT(stand_in, step)                                           \
    (is_empty(stand_in) || (gpu_enter((stand_in)->argument->location.gpu) && \
                            leave((stand_in)->argument->location.gpu, step)))

static bool leave(gpu_t *gpu, bool ok)
{
    return gpu_leave(gpu) && ok;
}

static stand_in_t stand_in_for(const argument_t *argument)
{
    return (stand_in_t){argument, (char *)argument->address,
                        .exportable = argument->location.exportable};
}

bool staging_load(staging_t *staging, const call_t *call, staging_purpose_t purpose)
{
    *staging = (staging_t){stand_in_for(&call->send), stand_in_for(&call->receive)};
    return IN_CONTEXT(&staging->send, load(&staging->send, call, purpose)) &&
           IN_CONTEXT(&staging->receive, load(&staging->receive, call, purpose));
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
    site_t *site = site_of(stand_in->argument->location.gpu);
    bool ok = site != NULL &&
              lease_take(&stand_in->shifted, site, MEMORY_NEAR, LESSER(bytes, SHIFT_BYTES), true);
    for (size_t done = 0; ok && done < bytes; done += SHIFT_BYTES) {
        const size_t piece = LESSER(bytes - done, SHIFT_BYTES);
        ok =
            stream_copy(stand_in->stream, stand_in->shifted.memory, front + offset + done, piece) &&
            stream_copy(stand_in->stream, front + done, stand_in->shifted.memory, piece);
    }
    return ok;
}

static bool store(stand_in_t *stand_in, size_t offset)
{
    const argument_t *argument = stand_in->argument;
    const size_t count = argument->write_count;
    char *packed = stand_in->packed.memory;
    bool ok = stand_in->spread == NULL ||
              convert(NULL, PACK, stand_in->address, count, argument->type, packed);
    if (packed != NULL) {
        ok = ok && convert(stand_in->stream, UNPACK, argument->address, count, argument->type,
                           packed + offset);
    } else if (offset > 0 && count > 0) {
        ok = shift(stand_in, offset, count * type_bytes(argument->type));
    }
    return ok && (stand_in->stream == NULL || stream_submit(stand_in->stream));
}

bool staging_store(staging_t *staging, size_t offset)
{
    return IN_CONTEXT(&staging->receive, store(&staging->receive, offset));
}

static bool poll(stand_in_t *stand_in, bool *all_finished)
{
    bool finished = true;
    bool ok = stand_in->stream == NULL || stream_poll(stand_in->stream, &finished);
    if (ok && finished && stand_in->spread_is_stale) {
        stand_in->spread_is_stale = false;
        ok = convert_input(stand_in, NULL, UNPACK, stand_in->address);
    }
    *all_finished &= finished;
    return ok;
}

bool staging_poll(staging_t *staging, bool *finished)
{
    *finished = true;
    const bool ok = IN_CONTEXT(&staging->send, poll(&staging->send, finished)) &&
                    IN_CONTEXT(&staging->receive, poll(&staging->receive, finished));
    *finished &= ok;
    return ok;
}

/* The leases must leave their pools' lists even if the context has failed. */
static bool release(stand_in_t *stand_in)
{
    gpu_t *gpu = stand_in->argument->location.gpu;
    const bool entered = gpu_enter(gpu);
    if (stand_in->stream != NULL) {
        stream_release(stand_in->stream);
    }
    bool ok = stand_in->spread == NULL || munmap(stand_in->spread, stand_in->spread_bytes) == 0 ||
              FAIL("munmap failed: %s", strerror(errno));
    ok &= lease_return(&stand_in->packed);
    ok &= lease_return(&stand_in->shifted);
    return entered && leave(gpu, ok);
}

bool staging_release(staging_t *staging)
{
    const bool released = release(&staging->send);
    return release(&staging->receive) && released;
}
