#include "operation/short/operands.h"

#include "support/recycling.h"

static bool lies_on(const argument_t *argument, const gpu_t *gpu)
{
    return argument->bytes == 0 || (argument->location.gpu == gpu && !argument->scattered);
}

static bool is_plain(const argument_t *argument)
{
    return argument->bytes == 0 || argument->sole_run != NULL;
}

bool operands_reserve(operands_t *operands, reduction_t reduction)
{
    const call_t *call = operands->call;
    const gpu_t *gpu = call_gpu(call);
    if (gpu == NULL) {
        operands->place =
            is_plain(&call->send) && is_plain(&call->receive) ? OPERANDS_PLAIN : OPERANDS_ON_HOST;
        return true;
    }
    if (lies_on(&call->send, gpu) && lies_on(&call->receive, gpu)) {
        operands->place = OPERANDS_ON_ONE_GPU;
        return staging_reserve(operands->staging, call, STAGING_IN_ONE_RUN, reduction);
    }
    operands->place = OPERANDS_STAGED;
    return staging_reserve(operands->staging, call, STAGING_FOR_MESSAGES, REDUCTION_NONE);
}

/* NULL if the range must be packed, as a pair must, whose padding is not the call's to touch. */
static char *place_of(const argument_t *argument, byte_range_t range)
{
    if (range.bytes == 0 || argument->padded) {
        return NULL;
    }
    char *start = argument_packed_start(argument);
    return start != NULL ? start + range.first : NULL;
}

static bool open_on_host(operands_t *operands)
{
    const argument_t *source = input_argument(operands->call);
    const argument_t *target = &operands->call->receive;
    operands->input = place_of(source, source->read);
    operands->output = place_of(target, target->written);
    const bool packs_input = operands->input == NULL && operands->input_bytes > 0;
    const bool packs_output = operands->output == NULL && operands->output_bytes > 0;
    if (!packs_input && !packs_output) {
        return true;
    }
    operands->packed = recycling_take(operands->output_bytes + operands->input_bytes);
    if (operands->packed == NULL) {
        return false;
    }
    if (packs_output) {
        operands->output = operands->packed;
    }
    if (!packs_input) {
        return true;
    }
    char *packed_input = operands->packed + operands->output_bytes;
    operands->input = packed_input;
    return repack(&(packer_t){.argument = source}, PACK, source->read, packed_input);
}

static const staging_buffer_t *input_buffer(const operands_t *operands)
{
    const staging_t *staging = operands->staging;
    return operands->call->send.parts > 0 ? &staging->send : &staging->receive;
}

static const char *staged_input(const operands_t *operands)
{
    const staging_buffer_t *buffer = input_buffer(operands);
    return displaced(buffer->address, (ptrdiff_t)buffer->argument->read.first);
}

static bool open_bridge(operands_t *operands, uint32_t budget_nanoseconds)
{
    const staging_buffer_t *receive = &operands->staging->receive;
    char *output = receive->result.memory != NULL ? receive->result.memory : receive->address;
    const crossing_t crossing = {staged_input(operands), output, operands->input_bytes,
                                 operands->output_bytes, budget_nanoseconds};
    const staging_buffer_t *with_stream =
        receive->stream != NULL ? receive : input_buffer(operands);
    if (!bridge_open(&operands->bridge, with_stream, crossing)) {
        return false;
    }
    operands->input = operands->bridge.input;
    operands->output = operands->bridge.output;
    return true;
}

bool operands_open_copies(operands_t *operands, uint32_t budget_nanoseconds)
{
    operands->has_copies = true;
    operands->packed = NULL;
    switch (operands->place) {
    case OPERANDS_ON_HOST:
        return open_on_host(operands);
    case OPERANDS_ON_ONE_GPU:
        operands->bridge = (bridge_t){0};
        return IN_CONTEXT(call_gpu(operands->call), open_bridge(operands, budget_nanoseconds));
    default:
        operands->input = staged_input(operands);
        operands->output = operands->staging->receive.address;
        return true;
    }
}

bool operands_read_copy(operands_t *operands, bool *has_come)
{
    switch (operands->place) {
    case OPERANDS_ON_HOST:
        *has_come = true;
        return true;
    case OPERANDS_ON_ONE_GPU:
        return IN_CONTEXT(call_gpu(operands->call), bridge_read(&operands->bridge, has_come));
    default:
        return staging_poll(operands->staging, has_come);
    }
}

bool operands_deliver_copy(operands_t *operands, size_t bytes)
{
    if (operands->place == OPERANDS_ON_HOST) {
        if (operands->packed == NULL || operands->output != operands->packed) {
            return true;
        }
        return repack(&(packer_t){.argument = &operands->call->receive}, UNPACK,
                      (byte_range_t){0, bytes}, operands->packed);
    }
    operands->staging->receive.written.bytes = bytes;
    if (operands->place == OPERANDS_STAGED) {
        return true;
    }
    return IN_CONTEXT(call_gpu(operands->call), bridge_answer(&operands->bridge, bytes));
}

bool operands_poll_bridge(operands_t *operands, bool *is_delivered)
{
    return IN_CONTEXT(call_gpu(operands->call), bridge_poll(&operands->bridge, is_delivered));
}

void operands_close_copies(operands_t *operands)
{
    operands->has_copies = false;
    if (operands->place == OPERANDS_ON_ONE_GPU) {
        bridge_close(&operands->bridge);
    } else if (operands->packed != NULL) {
        recycling_give_back(operands->packed, operands->output_bytes + operands->input_bytes);
    }
}
