#include "progress/enqueue.h"

#include "errors/display.h"
#include "operation/rounds/rounds.h"
#include "progress/drive.h"
#include "progress/request.h"
#include "state/context.h"
#include "support/exports.h"
#include "support/log.h"

bool enqueue_is_asked_for(ompi_info_t *info, bool *is_asked_for)
{
    string_t value;
    *is_asked_for = false;
    if (info == NULL || !info_find(info, "gpuring_enqueue", &value)) {
        return true;
    }
    char *text = text_normalise(value.text);
    const bool is_valid = text != NULL && parse_boolean(text, is_asked_for);
    free(text);
    if (!is_valid) {
        return FAIL("the info key gpuring_enqueue is \"%.64s\": %s", value.text, error_cause());
    }
    return true;
}

static int note_obstacle(request_t *request, const call_t *call, const char *obstacle)
{
    LOG(VERBOSE_CALLS, "%s: its rounds are not queued, since %s", describe_call(call).text,
        obstacle);
    request->why_not_queued = strdup(obstacle);
    if (request->why_not_queued == NULL) {
        error_set("out of host memory");
        return report_error(call);
    }
    return MPI_SUCCESS;
}

static int prepare_rounds(request_t *request, const call_t *call)
{
    routing_t routing = request->operation->routing;
    const char *obstacle = rounds_known_obstacle(call, &routing);
    if (obstacle != NULL) {
        return note_obstacle(request, call, obstacle);
    }
    routing.route = ROUTE_ROUNDS;
    routing.fallback = NULL;
    operation_t *operation = request->rounds = operation_create(call, &routing, false);
    if (operation == NULL) {
        return fail_call(call, &routing);
    }
    if (operation->status == MPI_SUCCESS) {
        drive_to_end(operation);
    }
    if (operation->status != MPI_SUCCESS) {
        return operation->status;
    }
    const rounds_t *rounds = &operation->rounds;
    if (rounds->obstacle.text[0] == '\0') {
        LOG(VERBOSE_CALLS, "%s: its rounds are queued; launches and copies in each: %d",
            describe_call(call).text,
            rounds->recording != NULL ? recording_length(rounds->recording) : 0);
        return MPI_SUCCESS;
    }
    const int status = note_obstacle(request, call, rounds->obstacle.text);
    return status != MPI_SUCCESS ? status : request_drop_rounds(request);
}

int enqueue_prepare(const call_t *call, ompi_request_t **handle)
{
    request_t *request = request_of(*handle);
    request->has_enqueue_key = true;
    const int status = request->operation != NULL ? prepare_rounds(request, call) : MPI_SUCCESS;
    if (status != MPI_SUCCESS) {
        (*handle)->req_status.MPI_ERROR = status;
        (void)ompi_request_free(handle); /* the first error stands */
    }
    return status;
}

/* With this thread's error. */
static int raise_error(ompi_request_t *handle, const char *function)
{
    ompi_communicator_t *comm = comm_for_errors_of(handle);
    const request_t *request = request_of(handle);
    string_t activity = string_of("%s", function);
    if (request != NULL && request->operation != NULL) {
        string_add(&activity, " of %s", describe_call(&request->operation->call).text);
    }
    return OMPI_ERRHANDLER_INVOKE(comm, report_error_in(comm, activity.text), function);
}

/* Open MPI makes the request of most empty calls itself, and does not keep its info. */
static bool is_empty_call(const ompi_request_t *handle)
{
    return handle != NULL && handle->req_type == OMPI_REQUEST_NOOP && handle->req_persistent;
}

static bool check_key(ompi_request_t *handle)
{
    if (handle == NULL || handle == MPI_REQUEST_NULL) {
        return FAIL("the request is MPI_REQUEST_NULL");
    }
    const request_t *request = request_of(handle);
    if (!is_empty_call(handle) && (request == NULL || !request->has_enqueue_key)) {
        return FAIL(
            "the request is not that of a persistent collective with the info key gpuring_enqueue");
    }
    return true;
}

/* The program's messages must move meanwhile, since the stream's work may depend on them. */
static bool await_stream(const request_t *request, program_stream_t stream)
{
    gpu_t *gpu = call_gpu(&request->operation->call);
    stream_state_t state;
    do {
        opal_progress();
        if (!IN_CONTEXT(gpu, program_stream_ask(stream, &state))) {
            return false;
        }
    } while (state == STREAM_IS_BUSY);
    if (state == STREAM_IS_CAPTURED) {
        return FAIL("it cannot be captured in a graph, since %s", request->why_not_queued);
    }
    return true;
}

static int run_at_once(ompi_request_t **handle)
{
    int status = (*handle)->req_start(1, handle);
    if (status != MPI_SUCCESS) {
        return status;
    }
    status = ompi_request_wait(handle, MPI_STATUS_IGNORE);
    if (status != MPI_SUCCESS) {
        return OMPI_ERRHANDLER_INVOKE(comm_for_errors_of(*handle), status, "gpuring_enqueue");
    }
    return MPI_SUCCESS;
}

static bool check_use(ompi_request_t *handle, program_stream_t stream)
{
    if (!check_key(handle)) {
        return false;
    }
    if (handle->req_state == OMPI_REQUEST_ACTIVE) {
        return FAIL("the request is active: it was started, and must be waited for first");
    }
    if (!program_stream_is_plausible(stream)) {
        return FAIL("%p is no CUDA stream's handle", (void *)stream);
    }
    return true;
}

static int enqueue(void *request_place, void *stream_handle)
{
    ompi_request_t **place = request_place;
    ompi_request_t *handle = place != NULL ? *place : NULL;
    const program_stream_t stream = (program_stream_t)stream_handle;
    if (!check_use(handle, stream)) {
        return raise_error(handle, "gpuring_enqueue");
    }
    const request_t *request = request_of(handle);
    if (request == NULL || request->operation == NULL) {
        return MPI_SUCCESS;
    }
    if (request->rounds != NULL) {
        return rounds_queue(request->rounds, stream) ? MPI_SUCCESS
                                                     : raise_error(handle, "gpuring_enqueue");
    }
    return await_stream(request, stream) ? run_at_once(place)
                                         : raise_error(handle, "gpuring_enqueue");
}

static int is_queued(void *handle)
{
    const request_t *request = request_of(handle);
    if (request == NULL) {
        return is_empty_call(handle);
    }
    return request->has_enqueue_key && request->why_not_queued == NULL;
}

static int check(void *handle)
{
    const request_t *request = request_of(handle);
    if (!check_key(handle) ||
        (request != NULL && request->rounds != NULL && !rounds_check(request->rounds))) {
        return raise_error(handle, "gpuring_check");
    }
    return MPI_SUCCESS;
}

static int is_active(void *comm)
{
    engine_lock();
    const module_t *module = module_of(comm);
    const bool serves =
        module != NULL && module->outer_table->coll_allreduce_module == &module->super;
    engine_unlock();
    return serves;
}

__attribute__((visibility("default")))
const exports_t gpuring_exports = {enqueue, is_queued, check, is_active};
