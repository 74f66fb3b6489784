#include "routes/operation.h"

#include "call/reductions.h"
#include "engine/host_fold.h"
#include "settings/current.h"
#include "support/error.h"

int call_underlying(const call_t *call, ompi_request_t **request)
{
    underlying_call_t *own = own_underlying_call();
    if (is_inside_underlying(own)) {
        return call->function->call_underlying(call, request);
    }
    own->module = call->module;
    own->name = call_name(call);
    own->call = call;
    const int status = call->function->call_underlying(call, request);
    own->call = NULL;
    return underlying_call_end(own, status);
}

static void fold_pair(ompi_op_t *op, const void *in, void *inout, int count, ompi_datatype_t *type)
{
    const void *operands[] = {in, inout};
    host_fold(reduction_for(op, type),
              &(fold_t){(size_t)count * (size_t)type_extent(type), &inout, 1, operands, 2});
}

/* A user's function is not told its operator, so there is one for each that needs correcting. */
#define FOR_EACH_CORRECTED(X) X(SUM) X(MIN) X(MAX) X(LAND) X(LOR) X(LXOR)
#define DEFINE_CORRECTED(name)                                                          \
    static void corrected_##name(void *in, void *inout, int *count, MPI_Datatype *type) \
    {                                                                                   \
        fold_pair(MPI_##name, in, inout, *count, *type);                                \
    }
FOR_EACH_CORRECTED(DEFINE_CORRECTED) /* NOLINT(readability-non-const-parameter) */

static bool correct_operator(underlying_t *underlying, const ompi_op_t *op)
{
#define CHOOSE_CORRECTED(name) op == MPI_##name ? corrected_##name:
    MPI_User_function *function = FOR_EACH_CORRECTED(CHOOSE_CORRECTED) NULL;
    return function == NULL ||
           PMPI_Op_create(function, true, &underlying->corrected_op) == MPI_SUCCESS ||
           FAIL("Open MPI could not make an operator");
}

static int call_with_staging_buffers(operation_t *operation)
{
    underlying_t *underlying = &operation->underlying;
    call_t call = *operation->call;
    call.send.address = operation->staging.send.address;
    call.receive.address = operation->staging.receive.address;
    call.op = underlying->corrected_op != NULL ? underlying->corrected_op : call.op;
    const int status = call_underlying(&call, &underlying->request);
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
    const bool ok =
        staging_reserve_on_host(&operation->staging, call) &&
        (!operation->routing.miscomputed || correct_operator(&operation->underlying, call->op));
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
    if (underlying->corrected_op != NULL) {
        OBJ_RELEASE(underlying->corrected_op);
    }
    return underlying->request == NULL || ompi_request_free(&underlying->request) == OMPI_SUCCESS ||
           FAIL("the underlying component could not free its request");
}

const route_t route_underlying = {"underlying", prepare, progress, .wind_down = wind_down,
                                  .release = release};
