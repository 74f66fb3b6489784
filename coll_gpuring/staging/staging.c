#include "staging/staging.h"

#include "state/module.h"

packer_t staging_packer(const staging_buffer_t *buffer)
{
    return (packer_t){buffer->argument, buffer->stream, 0, &buffer->typemaps,
                      buffer->device_loops.memory};
}

/* Between the argument and the packed copy. */
static bool repack_original(const staging_buffer_t *buffer, direction_t direction,
                            byte_range_t range)
{
    const packer_t packer = staging_packer(buffer);
    if (buffer->goes_by_tile) {
        return true;
    }
    return repack(&packer, direction, range, buffer->packed.memory + range.first);
}

static bool repack_spread(const staging_buffer_t *buffer, direction_t direction, byte_range_t range)
{
    const packer_t packer = {buffer->argument, .shift = buffer->spread.shift};
    return repack(&packer, direction, range, buffer->packed.memory + range.first);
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
    if (!gpu_locate(address, &here)) {
        return false;
    }
    if (here.gpu == NULL || here.gpu == staging_gpu(buffer)) {
        return true;
    }
    return IN_CONTEXT(here.gpu, program_stream_await_default());
}

/* In the caller's context, which decides where managed memory counts as lying. */
static bool await_other_gpus(staging_buffer_t *buffer)
{
    if (!buffer->argument->scattered) {
        return true;
    }
    return argument_for_each_object(buffer->argument, await_other_gpu, buffer);
}

/* The communicator's stream is for the call's GPU. A buffer on another follows its default one. */
static bool follow_program(const staging_buffer_t *buffer, const call_t *call)
{
    program_stream_t leader = PROGRAM_DEFAULT_STREAM;
    if (buffer->stream == NULL || buffer->shares_stream) {
        return true;
    }
    const bool has_hints = staging_gpu(buffer) == call_stream_gpu(call) && !call_is_local(call);
    if (has_hints && !hints_stream(&call->module->hints, &leader)) {
        return false;
    }
    return stream_follow_program(buffer->stream, leader);
}

static bool load(staging_buffer_t *buffer, const call_t *call)
{
    buffer->spread_is_stale = mirror_exists(&buffer->spread);
    if (!follow_program(buffer, call)) {
        return false;
    }
    if (!has_copy(buffer)) {
        return true;
    }
    if (!repack_original(buffer, PACK, buffer->argument->read)) {
        return false;
    }
    return submit(buffer);
}

bool staging_load(staging_t *staging)
{
    if (!await_other_gpus(&staging->send) || !await_other_gpus(&staging->receive)) {
        return false;
    }
    return ON_BOTH(staging, load, staging->call);
}

bool staging_record_load(const staging_t *staging)
{
    const staging_buffer_t *buffers[] = {&staging->send, &staging->receive};
    for (int i = 0; i < LENGTH(buffers); i++) {
        const staging_buffer_t *buffer = buffers[i];
        if (has_copy(buffer) && (!repack_original(buffer, PACK, buffer->argument->read) ||
                                 !stream_flush(buffer->stream))) {
            return false;
        }
    }
    return true;
}

static bool store(staging_buffer_t *buffer)
{
    const byte_range_t written = buffer->written;
    if (buffer->result.memory != NULL) {
        const packer_t packer = staging_packer(buffer);
        if (!repack(&packer, UNPACK, written, buffer->result.memory)) {
            return false;
        }
        return submit(buffer);
    }
    if (!has_copy(buffer)) {
        return true;
    }
    if ((mirror_exists(&buffer->spread) && !repack_spread(buffer, PACK, written)) ||
        !repack_original(buffer, UNPACK, written)) {
        return false;
    }
    return submit(buffer);
}

bool staging_store(staging_t *staging)
{
    return IN_CONTEXT(staging_gpu(&staging->receive), store(&staging->receive));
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

/* Return the allocations even if the context has failed, since their pools list them. */
static bool release(staging_buffer_t *buffer)
{
    if (buffer->stream == NULL && buffer->packed.memory == NULL && buffer->result.memory == NULL) {
        free(buffer->displacements); /* all else comes after one of the three */
        return true;
    }
    const bool entered = gpu_enter(staging_gpu(buffer));
    if (buffer->stream != NULL && !buffer->shares_stream) {
        stream_release(buffer->stream);
    }
    const bool ok = mirror_release(&buffer->spread);
    allocation_return(&buffer->packed);
    allocation_return(&buffer->device_loops);
    allocation_return(&buffer->result);
    typemaps_release(&buffer->typemaps);
    free(buffer->displacements);
    return entered && gpu_leave(staging_gpu(buffer)) && ok;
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
