#include "progress/request.h"

#include "errors/display.h"
#include "errors/quarantine.h"
#include "operation/capture_check.h"
#include "operation/kept.h"
#include "operation/queue.h"
#include "operation/rounds/rounds.h"
#include "progress/drive.h"
#include "progress/thread.h"
#include "state/context.h"
#include "support/recycling.h"

enum {
    /* Of one poll, which ends earlier with the first pass in which nothing happens. */
    MOST_PASSES = 256,
    /* Even an idle progress function slows all messages, but to register it takes as long as a
     * call. */
    MOST_IDLE_POLLS = 1024
};

static atomic_int requests_left_to_progress;
static atomic_bool is_polling, has_callback;
static int idle_polls;

static OBJ_CLASS_INSTANCE(request_t, ompi_coll_base_nbc_request_t, NULL, NULL);

/*
 * MPI_Wait sees a completion inside libmpi, which is not instrumented. So to ThreadSanitizer, the
 * reuse of a request would seem to race with the accesses that have completed it.
 */
#ifdef __SANITIZE_THREAD__
void AnnotateIgnoreReadsBegin(const char *file, int line); /* which ignores writes too */
void AnnotateIgnoreReadsEnd(const char *file, int line);
#define UNSEEN_BY_TSAN(call)                               \
    (AnnotateIgnoreReadsBegin(__FILE__, __LINE__), (call), \
     AnnotateIgnoreReadsEnd(__FILE__, __LINE__))
#else
#define UNSEEN_BY_TSAN(call) (call)
#endif

static void complete(request_t *request)
{
    ompi_request_t *handle = &request->super.super;
    if (request->holds_thread) {
        request->holds_thread = false;
        progress_thread_release();
    }
    int status = request->operation->status;
    /* Release it now, since its memory may be what other calls are waiting for. */
    if (!handle->req_persistent) {
        const int released = operation_release(request->operation);
        status = status != MPI_SUCCESS ? status : released;
    }
    handle->req_status.MPI_ERROR = status;
    /* For a collective's request, Open MPI would call the error handler of MPI_COMM_WORLD. */
    if (status != MPI_SUCCESS) {
        handle->req_type = OMPI_REQUEST_PML;
    }
    atomic_store_explicit(&request->is_running, false, memory_order_release);
    UNSEEN_BY_TSAN(ompi_request_complete(handle, true));
}

static void offer_to_thread(request_t *request)
{
    if (request->operation->suits_thread && !request->holds_thread) {
        request->holds_thread = progress_thread_hold(request->operation);
    }
}

static bool poll_once(void)
{
    bool busy = false;
    queue_walk_t walk = {0};
    queue_walk(&walk);
    while (walk.operation != NULL) {
        request_t *request = walk.operation->request;
        queue_walk(&walk); /* before the operation can leave its queue */
        busy |= drive_poll(request->operation);
        if (operation_is_over(request->operation)) {
            count_among_threads(&requests_left_to_progress, -1);
            complete(request);
        } else {
            offer_to_thread(request);
        }
    }
    return busy;
}

/* Does all that is ready, since a program that computes may not test again for a long time. */
static int poll_requests(void)
{
    if (atomic_load_explicit(&requests_left_to_progress, memory_order_relaxed) == 0) {
        /* Under threads the callback stays, since another thread may be about to need it. */
        if (!opal_using_threads() && ++idle_polls == MOST_IDLE_POLLS) {
            requests_stop();
        }
        return 0;
    }
    if (engine_is_held() || atomic_exchange(&is_polling, true)) {
        return 0;
    }
    int passes = 0;
    while (passes < MOST_PASSES && poll_once()) {
        passes++;
        /* btl/tcp reads one message per turn of Open MPI's loop, however many have come. */
        if (gpuring.has_had_relay && requests_left_to_progress > 0) {
            opal_progress();
        }
    }
    atomic_store_explicit(&is_polling, false, memory_order_release);
    return passes;
}

static void leave_to_progress(request_t *request)
{
    if (!opal_using_threads()) {
        idle_polls = 0;
    }
    const bool must_register = !has_callback && !atomic_exchange(&has_callback, true);
    if (must_register && opal_progress_register(poll_requests) != OPAL_SUCCESS) {
        /* A call that has begun cannot be left unpolled, and cannot be taken back. */
        error_set("Open MPI could not register a progress function");
        stop_for_call(&request->operation->call);
    }
    offer_to_thread(request);
    count_among_threads(&requests_left_to_progress, 1);
    queue_leave_to_progress(request->operation, request);
    engine_forget_lockers();
}

static void start(request_t *request)
{
    ompi_request_t *handle = &request->super.super;
    operation_t *operation = request->operation;
    handle->req_state = OMPI_REQUEST_ACTIVE;
    if (operation == NULL) {
        return; /* it is complete already */
    }
    atomic_store_explicit(&request->is_running, true, memory_order_relaxed);
    handle->req_type = OMPI_REQUEST_COLL;
    handle->req_complete = REQUEST_PENDING;
    handle->req_status = ompi_status_empty;

    drive_start(operation);
    /* A GPU gets all that can be queued. The host's arithmetic would keep the program waiting. */
    int passes_left = call_gpu(&operation->call) != NULL ? MOST_PASSES : 1;
    while (drive_poll(operation) && !operation_is_over(operation) && --passes_left > 0) {
    }
    /* What the default stream is doing may depend on a message, or on another call. */
    while (operation_takes_tags(operation) && operation->state == OPERATION_LOADING) {
        opal_progress();
        drive_poll(operation);
    }
    if (operation_is_over(operation)) {
        let_messages_move(operation);
        complete(request);
    } else {
        leave_to_progress(request);
    }
}

static int start_persistent(size_t count, ompi_request_t **handles)
{
    for (size_t i = 0; i < count; i++) {
        request_t *request = (request_t *)handles[i];
        if (request->is_running) {
            return MPI_ERR_REQUEST;
        }
        /* MPI_Start calls no error handler. */
        if (request->operation != NULL && !call_check_capture(&request->operation->call)) {
            const call_t *call = &request->operation->call;
            return OMPI_ERRHANDLER_INVOKE(call->comm, report_error(call), "MPI_Start");
        }
        start(request);
    }
    return MPI_SUCCESS;
}

int request_drop_rounds(request_t *request)
{
    operation_t *rounds = request->rounds;
    const int status = operation_release(rounds);
    operation_destroy(rounds);
    request->rounds = NULL;
    return status;
}

static int free_request(ompi_request_t **handle_place)
{
    ompi_request_t *handle = *handle_place;
    request_t *request = (request_t *)handle;
    if (request->is_running) {
        return MPI_ERR_REQUEST;
    }
    ompi_communicator_t *comm = handle->req_mpi_object.comm;
    int status = MPI_SUCCESS;
    if (request->rounds != NULL) {
        if (!rounds_await(request->rounds)) {
            return raise_in_request_free(comm, report_error(&request->rounds->call));
        }
        status = rounds_check(request->rounds) ? MPI_SUCCESS : report_error(&request->rounds->call);
        const int dropped = request_drop_rounds(request);
        status = status != MPI_SUCCESS ? status : dropped;
    }
    free(request->why_not_queued);
    if (request->operation != NULL) {
        if (handle->req_persistent) {
            const int released = operation_release(request->operation);
            status = status != MPI_SUCCESS ? status : released;
        }
        /* Open MPI frees a failed request before it calls the communicator's error handler. */
        if (handle->req_status.MPI_ERROR != MPI_SUCCESS) {
            quarantine_add(request->operation->call.module);
        }
        kept_give_back(request->operation);
    }
    if (status != MPI_SUCCESS) {
        status = raise_in_request_free(comm, status);
    }
    OBJ_RELEASE(comm);
    OMPI_REQUEST_FINI(handle);
    OBJ_DESTRUCT(request);
    recycling_give_back(request, sizeof *request);
    *handle_place = MPI_REQUEST_NULL;
    return status;
}

request_t *request_of(ompi_request_t *handle)
{
    return handle != NULL && handle->req_free == free_request ? (request_t *)handle : NULL;
}

static int refuse_cancel(ompi_request_t *handle, int flag)
{
    (void)handle, (void)flag;
    return MPI_ERR_REQUEST;
}

bool request_create(const call_t *call, operation_t *operation, ompi_request_t **handle_place)
{
    request_t *request = recycling_take(sizeof *request);
    if (request == NULL) {
        return false;
    }
    OBJ_CONSTRUCT(request, request_t);
    request->operation = operation;
    atomic_init(&request->is_running, false);
    request->holds_thread = request->has_enqueue_key = false;
    request->rounds = NULL;
    request->why_not_queued = NULL;

    ompi_request_t *handle = &request->super.super;
    OMPI_REQUEST_INIT(handle, call->form == FORM_PERSISTENT);
    handle->req_type = OMPI_REQUEST_COLL;
    handle->req_status = ompi_status_empty;
    handle->req_start = start_persistent;
    handle->req_free = free_request;
    handle->req_cancel = refuse_cancel;
    handle->req_mpi_object.comm = call->comm;
    OBJ_RETAIN(call->comm);
    if (call->form == FORM_NONBLOCKING) {
        start(request);
    }
    *handle_place = handle;
    return true;
}

void requests_stop(void)
{
    if (atomic_exchange(&has_callback, false)) {
        opal_progress_unregister(poll_requests);
    }
}
