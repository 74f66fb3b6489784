#include "coll_gpuring.h"

#include "comm/context.h"
#include "comm/quarantine.h"
#include "diagnosis/errors.h"
#include "routes/progress_thread.h"
#include "support/error.h"
#include "support/recycling.h"

typedef struct request {
    ompi_coll_base_nbc_request_t super; /* Open MPI's bindings cast a collective's request to it */
    TAILQ_ENTRY(request) link;          /* in one of the context's queues, or in its module's */
    atomic_bool running; /* hands it from the thread that completes it back to the application */
    lane_t *lane;        /* NULL if it is polled however many others are */
    prepared_t *prepared;
    bool has_retained; /* the handles and arrays of its call */
} request_t;

/* Of one poll. It ends earlier, at the first in which nothing happens, unless the peers keep pace.
 */
enum {
    MOST_PASSES = 256
};

/* Even an idle progress function slows all messages, but to register it takes as long as a call. */
enum {
    MOST_IDLE_POLLS = 1024
};

static OBJ_CLASS_INSTANCE(request_t, ompi_coll_base_nbc_request_t, NULL, NULL);

static void complete(request_t *request)
{
    ompi_request_t *handle = &request->super.super;
    handle->req_status.MPI_ERROR = request->prepared->operation.status;
    if (!handle->req_persistent) {
        /* Now, since its scratch may be what other calls are waiting for. */
        const int released = prepared_finish(request->prepared);
        handle->req_status.MPI_ERROR =
            released != MPI_SUCCESS ? released : request->prepared->operation.status;
    }
    /* For a collective's request, Open MPI would call the error handler of MPI_COMM_WORLD. */
    if (handle->req_status.MPI_ERROR != MPI_SUCCESS) {
        handle->req_type = OMPI_REQUEST_PML;
    }
    atomic_store_explicit(&request->running, false, memory_order_release);
    ompi_request_complete(handle, true);
}

/* Calls that wait for their turn (scheduled.h) or for a slot are not even polled. */
static lane_t *lane_of(const call_t *call, const routing_t *routing)
{
    if (call->form != FORM_NONBLOCKING) {
        return NULL;
    }
    if (routing->route == &route_short) {
        return &call->module->short_lane;
    }
    return routing_is_scheduled(routing) ? &call->module->long_lane : NULL;
}

/* Lets the lane's next calls advance, if there is room. */
static void admit(const module_t *module, lane_t *lane)
{
    const int most = lane == &module->short_lane ? (int)BOARD_SLOTS : (int)MOST_ADVANCING;
    while (lane->advancing < most && !TAILQ_EMPTY(&lane->waiting)) {
        request_t *request = TAILQ_FIRST(&lane->waiting);
        TAILQ_REMOVE(&lane->waiting, request, link);
        TAILQ_INSERT_TAIL(&gpuring.requests.active, request, link);
        lane->advancing++;
    }
}

/*
 * Requests are started from within progress callbacks too, so starting one must not wait for the
 * thread that is polling. It joins `started`, and that thread takes it over from there.
 */
static void take_over_started(void)
{
    lock_if_threaded(&gpuring.requests.lock);
    while (!TAILQ_EMPTY(&gpuring.requests.started)) {
        request_t *request = TAILQ_FIRST(&gpuring.requests.started);
        TAILQ_REMOVE(&gpuring.requests.started, request, link);
        if (request->lane != NULL) {
            TAILQ_INSERT_TAIL(&request->lane->waiting, request, link);
            admit(request->prepared->call.module, request->lane);
        } else {
            TAILQ_INSERT_TAIL(&gpuring.requests.active, request, link);
        }
    }
    unlock_if_threaded(&gpuring.requests.lock);
}

static void retire(request_t *request)
{
    TAILQ_REMOVE(&gpuring.requests.active, request, link);
    if (request->lane != NULL) {
        request->lane->advancing--;
        admit(request->prepared->call.module, request->lane);
    }
    count_among_threads(&gpuring.requests.running, -1);
    complete(request);
}

static bool advance_active_requests(void)
{
    take_over_started();
    bool busy = false;
    for (request_t *request = TAILQ_FIRST(&gpuring.requests.active), *next; request != NULL;
         request = next) {
        next = TAILQ_NEXT(request, link);
        busy |= operation_progress(&request->prepared->operation);
        if (operation_is_over(&request->prepared->operation)) {
            retire(request);
        }
    }
    return busy;
}

/* It does all that is ready, since a program that computes may not test again for a long time. */
static int poll_requests(void)
{
    if (atomic_load_explicit(&gpuring.requests.running, memory_order_relaxed) == 0) {
        /* Under threads it stays, since another one may be about to need it. */
        if (!opal_using_threads() && ++gpuring.requests.idle_polls == MOST_IDLE_POLLS) {
            requests_stop();
        }
        return 0;
    }
    if (engine_is_held() || atomic_exchange(&gpuring.requests.is_polled, true)) {
        return 0;
    }
    int passes = 0;
    while (passes < MOST_PASSES && advance_active_requests()) {
        passes++;
        /* btl/tcp reads one message per turn of Open MPI's loop, however many have come. */
        if (gpuring.has_had_relay && !TAILQ_EMPTY(&gpuring.requests.active)) {
            opal_progress();
        }
    }
    atomic_store_explicit(&gpuring.requests.is_polled, false, memory_order_release);
    return passes;
}

/* It stays for MOST_IDLE_POLLS from now. */
static bool register_callback(void)
{
    if (!opal_using_threads()) {
        gpuring.requests.idle_polls = 0;
    }
    if (gpuring.requests.has_callback || atomic_exchange(&gpuring.requests.has_callback, true) ||
        opal_progress_register(poll_requests) == OPAL_SUCCESS) {
        return true;
    }
    gpuring.requests.has_callback = false;
    return FAIL("Open MPI could not register a progress function");
}

/* A call that has begun cannot be left unpolled, and cannot be taken back. */
static void leave_to_progress(request_t *request)
{
    const call_t *call = &request->prepared->call;
    if (!register_callback()) {
        stop_for_call(call->comm, call_name(call), call->number);
    }
    count_among_threads(&gpuring.requests.running, 1);
    lock_if_threaded(&gpuring.requests.lock);
    TAILQ_INSERT_TAIL(&gpuring.requests.started, request, link);
    unlock_if_threaded(&gpuring.requests.lock);
    progress_thread_take_over();
}

static void start(request_t *request)
{
    ompi_request_t *handle = &request->super.super;
    atomic_store_explicit(&request->running, true, memory_order_relaxed);
    handle->req_type = OMPI_REQUEST_COLL;
    handle->req_complete = REQUEST_PENDING;
    handle->req_state = OMPI_REQUEST_ACTIVE;
    handle->req_status = ompi_status_empty;

    operation_t *operation = &request->prepared->operation;
    operation_start(operation);
    /* A GPU gets all that can be queued. The host's arithmetic would keep the program waiting. */
    const int most_passes = call_gpu(&request->prepared->call) != NULL ? MOST_PASSES : 1;
    for (int pass = 0; pass < most_passes && operation_progress(operation); pass++) {
    }
    /* What the default stream is doing may depend on a message, or on another call. */
    while (operation_takes_tags(operation) && operation->phase == PHASE_LOAD) {
        opal_progress();
        operation_progress(operation);
    }
    if (operation_is_over(operation)) {
        if (operation->routing.route == &route_short) {
            let_messages_move(operation->call->module);
        }
        complete(request);
    } else {
        leave_to_progress(request);
    }
}

static int start_persistent(size_t count, ompi_request_t **handles)
{
    for (size_t i = 0; i < count; i++) {
        if (((request_t *)handles[i])->running) {
            return MPI_ERR_REQUEST;
        }
        start((request_t *)handles[i]);
    }
    return MPI_SUCCESS;
}

static void destroy(request_t *request)
{
    ompi_request_t *handle = &request->super.super;
    call_t *call = &request->prepared->call;
    ompi_communicator_t *comm = call->comm;
    if (request->has_retained) {
        call_release(call);
    }
    /* Open MPI frees a failed request first, and then calls its communicator's error handler. */
    if (handle->req_status.MPI_ERROR != MPI_SUCCESS) {
        quarantine_add(call->module);
    }
    prepared_give_back(request->prepared);
    OBJ_RELEASE(comm);
    OMPI_REQUEST_FINI(handle);
    OBJ_DESTRUCT(request);
    recycling_give_back(request, sizeof *request);
}

static int free_request(ompi_request_t **handle)
{
    request_t *request = (request_t *)*handle;
    if (request->running) {
        return MPI_ERR_REQUEST;
    }
    int status = (*handle)->req_persistent ? prepared_finish(request->prepared) : MPI_SUCCESS;
    if (status != MPI_SUCCESS) {
        status = raise_in_request_free(request->prepared->call.comm, status);
    }
    destroy(request);
    *handle = MPI_REQUEST_NULL;
    return status;
}

static int refuse_cancel(ompi_request_t *handle, int flag)
{
    (void)handle, (void)flag;
    return MPI_ERR_REQUEST;
}

static void describe_request(ompi_request_t *handle, const call_t *call,
                             ompi_request_start_fn_t start_function,
                             ompi_request_free_fn_t free_function)
{
    OMPI_REQUEST_INIT(handle, call->form == FORM_PERSISTENT);
    handle->req_type = OMPI_REQUEST_COLL;
    handle->req_status = ompi_status_empty;
    handle->req_start = start_function;
    handle->req_free = free_function;
    handle->req_cancel = refuse_cancel;
    handle->req_mpi_object.comm = call->comm;
}

/* NULL on failure. */
static request_t *create(prepared_t *prepared, const routing_t *routing)
{
    request_t *request = recycling_take(sizeof *request);
    if (request == NULL) {
        return NULL;
    }
    OBJ_CONSTRUCT(request, request_t);
    describe_request(&request->super.super, &prepared->call, start_persistent, free_request);
    atomic_init(&request->running, false);
    request->lane = lane_of(&prepared->call, routing);
    request->prepared = prepared;
    request->has_retained = false;
    OBJ_RETAIN(prepared->call.comm);
    return request;
}

static int prepare(request_t *request, const routing_t *routing)
{
    prepared_t *prepared = request->prepared;
    request->has_retained = !prepared->may_be_kept;
    if (request->has_retained && !call_retain(&prepared->call)) {
        return fail_call(&prepared->call, routing);
    }
    operation_prepare(&prepared->operation, &prepared->call, routing);
    const int status = prepared->operation.status;
    if (status != MPI_SUCCESS) {
        (void)prepared_finish(prepared); /* the first error stands */
    }
    return status;
}

int request_create(prepared_t *prepared, const routing_t *routing, ompi_request_t **handle)
{
    request_t *request = create(prepared, routing);
    if (request == NULL) {
        const int status = fail_call(&prepared->call, routing);
        prepared->may_be_kept = false;
        prepared_give_back(prepared);
        return status;
    }
    const int status = prepare(request, routing);
    if (status != MPI_SUCCESS) {
        destroy(request);
        return status;
    }
    if (prepared->call.form == FORM_NONBLOCKING) {
        start(request);
    }
    *handle = &request->super.super;
    return MPI_SUCCESS;
}

int request_create_again(prepared_t *prepared, ompi_request_t **handle)
{
    request_t *request = create(prepared, &prepared->operation.routing);
    if (request == NULL) {
        const int status = fail_call(&prepared->call, &prepared->operation.routing);
        prepared_give_back(prepared);
        return status;
    }
    start(request);
    *handle = &request->super.super;
    return MPI_SUCCESS;
}

static int start_empty(size_t count, ompi_request_t **handles)
{
    for (size_t i = 0; i < count; i++) {
        handles[i]->req_state = OMPI_REQUEST_ACTIVE; /* and it is complete already */
    }
    return MPI_SUCCESS;
}

static int free_empty(ompi_request_t **handle)
{
    OBJ_RELEASE((*handle)->req_mpi_object.comm);
    OMPI_REQUEST_FINI(*handle);
    OBJ_RELEASE(*handle);
    *handle = MPI_REQUEST_NULL;
    return MPI_SUCCESS;
}

int request_create_empty(const call_t *call, ompi_request_t **handle)
{
    ompi_coll_base_nbc_request_t *request = OBJ_NEW(ompi_coll_base_nbc_request_t);
    if (request == NULL) {
        error_set("out of host memory for a request");
        return report_error(call->comm, call_name(call), 0);
    }
    *handle = &request->super;
    describe_request(*handle, call, start_empty, free_empty);
    OBJ_RETAIN(call->comm);
    return MPI_SUCCESS;
}

void requests_stop(void)
{
    if (atomic_exchange(&gpuring.requests.has_callback, false)) {
        opal_progress_unregister(poll_requests);
    }
}
