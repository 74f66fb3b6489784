/* The route of MPI_Reduce_local when an operand is on a GPU. */
#include "operation/operation.h"

#include "state/context.h"

enum {
    PIECE_BYTES = 4 << 20
};

static bool prepare(operation_t *operation)
{
    memset(&operation->local, 0, sizeof operation->local);
    return staging_reserve(&operation->staging, &operation->call, STAGING_FOR_KERNELS,
                           operation->routing.reduction);
}

static bool is_local(const operation_t *operation, const staging_buffer_t *buffer)
{
    return buffer->argument->location.gpu == call_gpu(&operation->call);
}

static stream_t *stream_of(const operation_t *operation)
{
    const staging_t *staging = &operation->staging;
    return is_local(operation, &staging->receive) ? staging->receive.stream : staging->send.stream;
}

static bool queue_piece(const operation_t *operation, size_t offset, size_t bytes)
{
    const staging_buffer_t *buffers[] = {&operation->staging.send, &operation->staging.receive};
    stream_t *stream = stream_of(operation);
    void *operands[LENGTH(buffers)];
    for (int i = 0; i < LENGTH(buffers); i++) {
        char *home = buffers[i]->address + offset;
        operands[i] = is_local(operation, buffers[i]) ? home : operation->local.piece.memory;
        if (operands[i] != home && !stream_copy_remote(stream, operands[i], home, bytes)) {
            return false;
        }
    }
    char *result = operation->staging.receive.address + offset;
    const fold_t fold = {bytes, &operands[1], 1, (const void *const *)operands,
                         .sources = LENGTH(operands)};
    if (!stream_fold(stream, operation->routing.reduction, &fold) || !stream_submit(stream)) {
        return false;
    }
    if (operands[1] == result) {
        return true;
    }
    if (!stream_copy_remote(stream, result, operands[1], bytes)) {
        return false;
    }
    return stream_submit(stream);
}

/* An operand that kernels cannot reach comes to the GPU piece by piece. */
static bool queue(operation_t *operation)
{
    const size_t bytes = operation->call.vector_bytes;
    if (is_local(operation, &operation->staging.send) &&
        is_local(operation, &operation->staging.receive)) {
        return queue_piece(operation, 0, bytes);
    }
    resources_t *resources = resources_of(&gpuring.pools, call_gpu(&operation->call));
    bool ok = resources != NULL && allocation_take(&operation->local.piece, resources, MEMORY_LOCAL,
                                                   MIN(bytes, PIECE_BYTES), true);
    for (size_t offset = 0; ok && offset < bytes; offset += PIECE_BYTES) {
        ok = queue_piece(operation, offset, MIN(bytes - offset, PIECE_BYTES));
    }
    return ok;
}

static bool progress(operation_t *operation, bool *busy, bool *done)
{
    gpu_t *gpu = call_gpu(&operation->call);
    if (!operation->local.is_queued) {
        operation->local.is_queued = *busy = true;
        if (!IN_CONTEXT(gpu, queue(operation))) {
            return false;
        }
    }
    return IN_CONTEXT(gpu, stream_poll(stream_of(operation), done));
}

static bool release(operation_t *operation)
{
    allocation_return(&operation->local.piece);
    return true;
}

const route_steps_t route_local = {"kernel", .prepare = prepare, .progress = progress,
                                   .release = release};
