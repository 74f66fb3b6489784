#include "operation/capture_check.h"

#include "state/module.h"

/* Any other fault of the stream's is found, and told to all ranks, when the call follows it. */
bool call_check_capture(const call_t *call)
{
    const program_stream_t stream = call->module->hints.stream;
    if (stream == PROGRAM_DEFAULT_STREAM || call->module->hints.bad_stream[0] != '\0' ||
        call_stream_gpu(call) == NULL || call_is_local(call)) {
        return true;
    }
    bool is_captured = false;
    (void)IN_CONTEXT(call_stream_gpu(call), program_stream_is_captured(stream, &is_captured));
    if (is_captured) {
        return FAIL("the stream that the info key gpuring_stream names is being captured, and only "
                    "gpuring_enqueue can be part of a graph");
    }
    return true;
}
