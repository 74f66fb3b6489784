/* Each entry point stores its parameters in a call_t, from which they can be passed on again. */
#include "coll_gpuring.h"

#include "call/buffer_usage.h"
#include "operation/kept.h"
#include "operation/underlying.h"

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define DECLARE(T, parameter, member) T parameter,
#define STORE(T, parameter, member) .member = (parameter),
#define PASS(T, parameter, member) (T) call->member,
/* NOLINTEND(bugprone-macro-parentheses) */

#define UNDERLYING(name, ...) \
    call->module->underlying.coll_##name(__VA_ARGS__ call->module->underlying.coll_##name##_module)

static int restore_outer_table(const module_t *module, int status)
{
    module->comm->c_coll = module->outer_table;
    return status;
}

/* Evaluates a blocking call with the communicator's inner table in place. */
#define WITH_INNER_TABLE(module, call) \
    ((module)->comm->c_coll = (module)->inner_table, restore_outer_table(module, call))

#define CALL(name, signature, its_form, its_info)                                                  \
    (call_t)                                                                                       \
    {                                                                                              \
        &function_##name, its_form, comm, (module_t *)module, .info = (its_info), signature(STORE) \
    }

/* Each use of CALL makes a call_t of its own, so that the first can stay in registers. */
#define RETURN_DISPATCHED(name, signature, form, request)                              \
    operation_t *kept =                                                                \
        is_inside_underlying() ? NULL : kept_take(&CALL(name, signature, form, NULL)); \
    if (kept != NULL) {                                                                \
        return dispatch_kept(kept, request);                                           \
    }                                                                                  \
    return dispatch(&CALL(name, signature, form, NULL), request)

#define DEFINE_FUNCTION(name, signature, usage, collective)                                        \
    static int underlying_##name(const call_t *call, ompi_request_t **request)                     \
    {                                                                                              \
        switch (call->form) {                                                                      \
        case FORM_BLOCKING:                                                                        \
            return WITH_INNER_TABLE(call->module, UNDERLYING(name, signature(PASS) call->comm, )); \
        case FORM_NONBLOCKING:                                                                     \
            return UNDERLYING(i##name, signature(PASS) call->comm, request, );                     \
        default:                                                                                   \
            return UNDERLYING(name##_init, signature(PASS) call->comm, call->info, request, );     \
        }                                                                                          \
    }                                                                                              \
                                                                                                   \
    static const function_t function_##name = {{#name, "i" #name, #name "_init"},                  \
                                               ID_##name,                                          \
                                               collective,                                         \
                                               describe_##usage,                                   \
                                               underlying_##name};                                 \
                                                                                                   \
    int gpuring_##name(signature(DECLARE) ompi_communicator_t *comm,                               \
                       mca_coll_base_module_t *module)                                             \
    {                                                                                              \
        RETURN_DISPATCHED(name, signature, FORM_BLOCKING, NULL);                                   \
    }                                                                                              \
                                                                                                   \
    int gpuring_i##name(signature(DECLARE) ompi_communicator_t *comm, ompi_request_t **request,    \
                        mca_coll_base_module_t *module)                                            \
    {                                                                                              \
        RETURN_DISPATCHED(name, signature, FORM_NONBLOCKING, request);                             \
    }                                                                                              \
                                                                                                   \
    int gpuring_##name##_init(signature(DECLARE) ompi_communicator_t *comm, ompi_info_t *info,     \
                              ompi_request_t **request, mca_coll_base_module_t *module)            \
    {                                                                                              \
        return dispatch(&CALL(name, signature, FORM_PERSISTENT, info), request);                   \
    }

FOR_EACH_FUNCTION(DEFINE_FUNCTION)

static int underlying_reduce_local(const call_t *call, ompi_request_t **request)
{
    (void)request;
    return UNDERLYING(reduce_local, LIKE_ALLREDUCE(PASS));
}

static const function_t function_reduce_local = {
    {"reduce_local"}, NO_FUNCTION, NO_SCHEDULE, describe_reduce_local, underlying_reduce_local};

int gpuring_reduce_local(LIKE_ALLREDUCE(DECLARE) mca_coll_base_module_t *module)
{
    ompi_communicator_t *comm = MPI_COMM_SELF;
    return dispatch(&CALL(reduce_local, LIKE_ALLREDUCE, FORM_BLOCKING, NULL), NULL);
}
