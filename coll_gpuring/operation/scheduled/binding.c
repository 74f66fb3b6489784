#include "operation/scheduled/binding.h"

#include "staging/tiles.h"
#include "state/context.h"
#include "transport/registration.h"
#include "wireup/wireup.h"

/*
 * The result of an in-place reduce_scatter takes the place of other ranks' input, and the rest of
 * the buffer must stay as it is. So it waits elsewhere until the end, unless its block comes first.
 */
static bool keeps_result_apart(const operation_t *operation)
{
    const call_t *call = operation->scheduled.call;
    if (!call->in_place || call->function->collective != REDUCE_SCATTER) {
        return false;
    }
    const int rank = ompi_comm_rank(call->comm);
    if (call->shares == 0) {
        return rank > 0;
    }
    for (int earlier = 0; earlier < rank; earlier++) {
        if (call_block_bytes(call, &call->receive, earlier) > 0) {
            return true;
        }
    }
    return false;
}

bool reserve_result(operation_t *operation)
{
    if (!keeps_result_apart(operation)) {
        return true;
    }
    return staging_keep_result_apart(&operation->staging);
}

/* Arithmetic runs on the output's GPU if it has one, so at most one buffer is out of its reach. */
buffers_t buffers_of(const operation_t *operation)
{
    const call_t *call = operation->scheduled.call;
    gpu_t *gpu = call_gpu(call);
    if (call->in_place) {
        return keeps_result_apart(operation) ? BUFFERS_SEPARATE : BUFFERS_IN_PLACE;
    }
    if (call->send.bytes > 0 && call->send.location.gpu != gpu) {
        return BUFFERS_INACCESSIBLE_INPUT;
    }
    if (call->receive.bytes > 0 && call->receive.location.gpu != gpu) {
        return BUFFERS_INACCESSIBLE_OUTPUT;
    }
    return BUFFERS_SEPARATE;
}

/* In place, the receive buffer is the input, except for a scatter's root. */
static bool reads_receive_buffer(const call_t *call)
{
    return call->in_place && call->send.parts == 0;
}

static bool repack_tile(void *context, direction_t direction, size_t tile, stream_t *stream)
{
    const operation_t *operation = context;
    const staging_t *staging = &operation->staging;
    const bool is_input = direction == PACK;
    const staging_buffer_t *buffer = is_input && !reads_receive_buffer(operation->scheduled.call)
                                         ? &staging->send
                                         : &staging->receive;
    if (!buffer->goes_by_tile || (!is_input && keeps_result_apart(operation))) {
        return true;
    }
    return staging_repack_tile(buffer, &operation->scheduled.execution.task,
                               is_input ? BUFFER_INPUT : BUFFER_OUTPUT, direction, tile, stream);
}

/* Inside a node, too, UCX registers what it is given with the NICs. */
static bool may_meet_nics(const task_t *task, const wireup_t *wireup)
{
    if (gpuring.worker.rdma_domains == 0 || task->plan->peer_count == 0) {
        return false;
    }
    for (int i = 0; i < task->plan->peer_count; i++) {
        if (!task->mapping || task->team->peers[task->plan->peers[i]]->link == NULL) {
            return true;
        }
    }
    const topology_t *topology = wireup->first.topology;
    return topology != NULL && topology->nodes.clusters > 1;
}

/*
 * A NIC that has taken the pool may still refuse a GPU buffer, as when BAR1 is full, and that would
 * fail the transfer. Such a buffer's data passes through the pool.
 */
static bool ucx_may_use(const call_t *call, const task_t *task, const staging_buffer_t *buffer)
{
    resources_t *resources = task->resources;
    const argument_t *argument = buffer->argument;
    if (!buffer->exportable || argument->bytes == 0 || argument->location.gpu == NULL ||
        !may_meet_nics(task, call->module->wireup)) {
        return buffer->exportable;
    }
    if (argument->location.gpu != call_gpu(call)) {
        return false;
    }
    if (buffer->displacements == NULL) {
        return nics_accept(&gpuring.worker, resources, buffer->address, argument->bytes);
    }
    bool accepted = true;
    parts_t parts = parts_of(argument);
    for (part_t part; accepted && parts_next(&parts, &part);) {
        accepted = nics_accept(&gpuring.worker, resources, part_first_byte(part),
                               argument_part_bytes(argument, part.index));
    }
    return accepted;
}

static bool lend(const call_t *call, staging_buffer_t *buffer, task_t *task, buffer_t side)
{
    if (!staging_lend(buffer, task, side)) {
        return false;
    }
    task->buffers[side].exportable = ucx_may_use(call, task, buffer);
    return true;
}

bool bind_buffers(operation_t *operation, task_t *task)
{
    const call_t *call = operation->scheduled.call;
    staging_t *staging = &operation->staging;
    const buffers_t buffers = buffers_of(operation);
    user_buffer_t *input = &task->buffers[BUFFER_INPUT];
    user_buffer_t *output = &task->buffers[BUFFER_OUTPUT];
    task->in_place = buffers == BUFFERS_IN_PLACE;
    task->repack_tile =
        staging->send.goes_by_tile || staging->receive.goes_by_tile ? repack_tile : NULL;
    input->inaccessible = buffers == BUFFERS_INACCESSIBLE_INPUT;
    output->inaccessible = buffers == BUFFERS_INACCESSIBLE_OUTPUT;
    if (!reads_receive_buffer(call)) {
        input->own_block_only = !call_is_irregular(call) && call_sends_one_block(call);
        output->own_block_only = !call_is_irregular(call) && call_receives_one_block(call);
        if (!lend(call, &staging->send, task, BUFFER_INPUT)) {
            return false;
        }
        return lend(call, &staging->receive, task, BUFFER_OUTPUT);
    }
    if (!lend(call, &staging->receive, task, BUFFER_INPUT)) {
        return false;
    }
    *output = *input;
    if (keeps_result_apart(operation)) {
        const allocation_t *result = &staging->receive.result;
        *output =
            (user_buffer_t){result->memory, .own_block_only = true,
                            .exportable = task->gpu == NULL || allocation_is_on_device(result)};
    }
    return true;
}
