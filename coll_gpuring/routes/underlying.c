#include "routes/operation.h"

#include "call/substitutes.h"
#include "settings/current.h"
#include "support/error.h"

static int call_with_right_arithmetic(const call_t *call, ompi_request_t **request)
{
    if (call->op == NULL) {
        return call->function->call_underlying(call, request);
    }
    call_t substituted = *call;
    substituted.op = underlying_operator(call->op, call->receive.type);
    return call->function->call_underlying(&substituted, request);
}

static int call_underlying(const call_t *call, ompi_request_t **request)
{
    underlying_call_t *own = own_underlying_call();
    if (is_inside_underlying(own)) {
        return call_with_right_arithmetic(call, request);
    }
    own->call = call;
    const int status = call_with_right_arithmetic(call, request);
    own->call = NULL;
    watch_end(&own->watch, call->module);
    return status;
}

static int call_with_staging_buffers(operation_t *operation)
{
    underlying_t *underlying = &operation->underlying;
    int status;
    if (staging_is_used(&operation->staging)) {
        call_t call = *operation->call;
        call.send.address = operation->staging.send.address;
        call.receive.address = operation->staging.receive.address;
        status = call_underlying(&call, &underlying->request);
    } else {
        status = call_underlying(operation->call, &underlying->request);
    }
    underlying->request = status == OMPI_SUCCESS ? underlying->request : NULL;
    return status;
}

static bool prepare(operation_t *operation)
{
    const call_t *call = operation->call;
    if (settings.strict && call_gpu(call) != NULL && call->payload_bytes > settings.small_bytes) {
        return FAIL("coll_gpuring_strict forbids copying GPU buffers to the host, for "
                    "underlying:%s",
                    operation->routing.fallback);
    }
    const bool ok = call_gpu(call) == NULL || staging_reserve_on_host(&operation->staging, call);
    if (ok && call->form == FORM_PERSISTENT) {
        operation->status = call_with_staging_buffers(operation);
    }
    return ok;
}

static int restart(ompi_request_t **request)
{
    return (*request)->req_type == OMPI_REQUEST_NOOP ? OMPI_SUCCESS
                                                     : (*request)->req_start(1, request);
}

static bool progress(operation_t *operation, bool *busy, bool *done)
{
    underlying_t *underlying = &operation->underlying;
    if (!underlying->started) {
        *busy = true;
        operation->status = operation->call->form == FORM_PERSISTENT
                                ? restart(&underlying->request)
                                : call_with_staging_buffers(operation);
    }
    const bool has_request = operation->status == OMPI_SUCCESS && underlying->request != NULL;
    *done = !has_request || REQUEST_COMPLETE(underlying->request);
    underlying->started = !*done;
    if (*done && has_request) {
        opal_atomic_rmb();
        operation->status = underlying->request->req_status.MPI_ERROR;
    }
    return true;
}

/* The underlying component's requests cannot be cancelled. */
static bool wind_down(operation_t *operation, bool is_late)
{
    (void)is_late;
    const underlying_t *underlying = &operation->underlying;
    return !underlying->started || REQUEST_COMPLETE(underlying->request);
}

static bool release(operation_t *operation)
{
    underlying_t *underlying = &operation->underlying;
    return underlying->request == NULL || ompi_request_free(&underlying->request) == OMPI_SUCCESS ||
           FAIL("the underlying component could not free its request");
}

const route_t route_underlying = {"underlying", prepare, progress, .wind_down = wind_down,
                                  .release = release};
