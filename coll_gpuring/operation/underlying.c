/* The route through the underlying component, which gets staging buffers in host memory. */
#include "operation/underlying.h"

#include "call/substitutes.h"

operation_t *sole_underlying_operation;
_Thread_local operation_t *thread_underlying_operation;

static int call_with_substitutes(const operation_t *operation, ompi_request_t **request)
{
    const call_t *call = &operation->call;
    const staging_t *staging = &operation->staging;
    if (call->op == NULL && !staging_is_used(staging)) {
        return call->function->call_underlying(call, request);
    }
    call_t substituted = *call;
    if (call->op != NULL) {
        substituted.op = underlying_operator(call->op, call->receive.type);
    }
    if (staging_is_used(staging)) {
        substituted.send.address = staging->send.address;
        substituted.receive.address = staging->receive.address;
    }
    return call->function->call_underlying(&substituted, request);
}

static void call_underlying(operation_t *operation)
{
    operation_t **own = own_underlying_operation();
    operation_t *outer = *own;
    *own = operation;
    operation->status = call_with_substitutes(operation, &operation->underlying.request);
    *own = outer;
    if (operation->status != OMPI_SUCCESS) {
        operation->underlying.request = NULL;
    }
}

static bool prepare(operation_t *operation)
{
    const call_t *call = &operation->call;
    operation->underlying.request = NULL;
    operation->underlying.is_under_way = false;
    if (settings.strict && call_gpu(call) != NULL && call->payload_bytes > settings.small_bytes) {
        return FAIL("coll_gpuring_strict forbids copying GPU buffers to the host, for "
                    "underlying:%s",
                    operation->routing.fallback);
    }
    if (call_gpu(call) != NULL &&
        !staging_reserve(&operation->staging, call, STAGING_FOR_OPEN_MPI, REDUCTION_NONE)) {
        return false;
    }
    if (call->form == FORM_PERSISTENT) {
        call_underlying(operation);
    }
    return true;
}

static bool progress(operation_t *operation, bool *busy, bool *done)
{
    ompi_request_t **request = &operation->underlying.request;
    if (!operation->underlying.is_under_way) {
        *busy = true;
        if (operation->call.form != FORM_PERSISTENT) {
            call_underlying(operation);
        } else if ((*request)->req_type != OMPI_REQUEST_NOOP) {
            operation->status = (*request)->req_start(1, request);
        }
    }
    const bool has_request = operation->status == OMPI_SUCCESS && *request != NULL;
    *done = !has_request || REQUEST_COMPLETE(*request);
    operation->underlying.is_under_way = !*done;
    if (*done && has_request) {
        opal_atomic_rmb();
        operation->status = (*request)->req_status.MPI_ERROR;
    }
    return true;
}

/* The underlying component's requests cannot be cancelled. */
static bool wind_down(operation_t *operation, bool is_late)
{
    (void)is_late;
    return !operation->underlying.is_under_way || REQUEST_COMPLETE(operation->underlying.request);
}

static bool release(operation_t *operation)
{
    ompi_request_t **request = &operation->underlying.request;
    if (*request != NULL && ompi_request_free(request) != OMPI_SUCCESS) {
        return FAIL("the underlying component could not free its request");
    }
    return true;
}

const route_steps_t route_underlying = {"underlying", .prepare = prepare, .progress = progress,
                                        .wind_down = wind_down, .release = release};
