#include "operation/rounds/rounds.h"

#include "errors/failure.h"

const char *rounds_known_obstacle(const call_t *call, const routing_t *routing)
{
    if (OMPI_COMM_IS_INTER(call->comm)) {
        return "it is on an intercommunicator";
    }
    if (!call->module->in_one_node) {
        return "the ranks are on several nodes";
    }
    if (fault_tolerance_is_on()) {
        return "fault tolerance is on";
    }
    if (settings.route == ROUTE_NONE) {
        return "coll_gpuring_route is none";
    }
    if (call->function->collective == NO_SCHEDULE) {
        return "the function has no schedule";
    }
    if (call->op != NULL && routing->reduction == REDUCTION_NONE) {
        return "no kernel has its operator for its datatype";
    }
    return settings.tuning.model.mapping ? NULL : "coll_gpuring_mapping is 0";
}

static bool queue_in_context(rounds_t *rounds, program_stream_t stream)
{
    bool is_on_gpu;
    if (!program_stream_is_on(stream, rounds->gpu, &is_on_gpu)) {
        return false;
    }
    if (!is_on_gpu) {
        return FAIL("the stream belongs to another GPU or context than the request's buffers");
    }
    rounds->has_been_queued = true;
    if (!recording_queue(rounds->recording, stream)) {
        /* A part of the round may run. */
        round_watch_end(rounds->watch);
        return false;
    }
    return true;
}

bool rounds_queue(operation_t *operation, program_stream_t stream)
{
    rounds_t *rounds = &operation->rounds;
    const call_t *call = &operation->call;
    if (!rounds_check(operation)) {
        return false;
    }
    if (module_is_broken(call->module)) {
        return fail_as_broken(call->module);
    }
    if (rounds->gpu == NULL) {
        return true;
    }
    round_watch_note_handler(rounds->watch);
    return IN_CONTEXT(rounds->gpu, queue_in_context(rounds, stream));
}

bool rounds_check(const operation_t *operation)
{
    return operation->rounds.watch == NULL || round_watch_check(operation->rounds.watch);
}

bool rounds_await(const operation_t *operation)
{
    const rounds_t *rounds = &operation->rounds;
    if (!rounds->has_been_queued || !gpu_is_alive(rounds->gpu)) {
        return true;
    }
    if (!gpu_synchronise(rounds->gpu)) {
        return FAIL("its rounds must be waited for, and not during a capture: %s", error_cause());
    }
    return true;
}
