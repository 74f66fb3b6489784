#include "transport/disconnect.h"

#include <dlfcn.h>
#include <math.h>
#include <unistd.h>

#include "support/clock.h"
#include "support/error.h"
#include "support/float_mode.h"

enum {
    PATIENCE_SECONDS = 1,
    NAP_MICROSECONDS = 1000
};

/* This state may outlive the context, and with it the worker_t. */
struct disconnect {
    worker_t stopped; /* the worker, once it is left to the exit */
    pid_t pid;
    ARRAY(uint64_t) disconnected; /* the processes whose disconnect messages have come */
    ARRAY(endpoint_t *) awaited;  /* those that were sent one */
    int messages_unsent;
    bool has_lost_count; /* for want of memory, so that it might wait in vain */
    uint64_t process;    /* this process's name */
};

static ucs_status_t on_disconnect(void *argument, const void *header, size_t header_bytes,
                                  void *payload, size_t bytes, const ucp_am_recv_param_t *param)
{
    (void)payload, (void)bytes, (void)param;
    disconnect_t *disconnect = argument;
    uint64_t process = 0;
    memcpy(&process, header, MIN(header_bytes, sizeof process));
    disconnect->has_lost_count |= !ARRAY_PUSH(disconnect->disconnected, process);
    return UCS_OK;
}

bool disconnect_prepare(worker_t *worker)
{
    worker->disconnect = allocate(1, sizeof *worker->disconnect);
    if (worker->disconnect == NULL) {
        return false;
    }
    return worker_subscribe(worker, AM_DISCONNECT, on_disconnect, worker->disconnect);
}

static void on_disconnect_sent(void *request, ucs_status_t status, void *disconnect)
{
    (void)status; /* a failed endpoint reports itself */
    ((disconnect_t *)disconnect)->messages_unsent--;
    ucx.ucp_request_free(request);
}

/* Another job may live on for hours, and has met this one when they disconnected. */
static void send_disconnect(endpoint_t *endpoint)
{
    disconnect_t *disconnect = endpoint->worker->disconnect;
    if (endpoint->handle == NULL || endpoint->is_unreachable ||
        !are_of_one_job(endpoint->process, disconnect->process)) {
        return;
    }
    ucp_request_param_t param = watched_request(disconnect, false);
    param.cb.send = on_disconnect_sent;
    ucs_status_ptr_t request =
        ucx.ucp_am_send_nbx(endpoint->handle, AM_DISCONNECT, &disconnect->process,
                            sizeof disconnect->process, NULL, 0, &param);
    disconnect->messages_unsent += UCS_PTR_IS_PTR(request);
    if (!UCS_PTR_IS_ERR(request)) {
        /* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
        disconnect->has_lost_count |= !ARRAY_PUSH(disconnect->awaited, endpoint);
    }
}

static bool has_disconnected(const disconnect_t *disconnect, const endpoint_t *endpoint)
{
    ARRAY_FOR_EACH (process, disconnect->disconnected) {
        if (*process == endpoint->process) {
            return true;
        }
    }
    return endpoint->status != UCS_OK;
}

static bool may_leave(disconnect_t *disconnect)
{
    while (disconnect->awaited.count > 0 &&
           has_disconnected(disconnect, disconnect->awaited.items[disconnect->awaited.count - 1])) {
        disconnect->awaited.count--;
    }
    return disconnect->has_lost_count ||
           (disconnect->awaited.count == 0 && disconnect->messages_unsent == 0);
}

static bool await_peers(const worker_t *worker, double deadline)
{
    while (!may_leave(worker->disconnect)) {
        if (clock_seconds() > deadline) {
            return false;
        }
        if (ucx.ucp_worker_progress(worker->handle) == 0) {
            usleep(NAP_MICROSECONDS);
        }
    }
    return true;
}

/* A process that has failed ends the job. A forked child only shares its parent's sockets. */
static void await_peers_at_exit(int status, void *argument)
{
    const disconnect_t *disconnect = argument;
    if (status == EXIT_SUCCESS && getpid() == disconnect->pid) {
        const float_mode_t float_mode = float_mode_enter_default();
        ucx_hush();
        await_peers(&disconnect->stopped, INFINITY);
        ucx_unhush();
        float_mode_restore(float_mode);
    }
}

static ucs_status_t ignore(void *argument, const void *header, size_t header_bytes, void *payload,
                           size_t bytes, const ucp_am_recv_param_t *param)
{
    (void)argument, (void)header, (void)header_bytes, (void)payload, (void)bytes, (void)param;
    return UCS_OK;
}

static bool hear_only_disconnects(worker_t *worker)
{
    bool ok = true;
    for (am_id_t id = 0; ok && id < AM_COUNT; id++) {
        ok = id == AM_DISCONNECT || worker_subscribe(worker, id, ignore, NULL);
    }
    return ok;
}

/* Open MPI is about to unload the component. */
static bool stay_loaded(void)
{
    Dl_info self;
    return dladdr(&ucx, &self) != 0 &&
           dlopen(self.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE) != NULL;
}

static bool leave_to_exit(worker_t *worker)
{
    disconnect_t *disconnect = worker->disconnect;
    if (!stay_loaded() || on_exit(await_peers_at_exit, disconnect) != 0) {
        return false;
    }
    disconnect->pid = getpid();
    cells_close(&worker->cells);
    disconnect->stopped = *worker;
    FOR_EACH_ENDPOINT (endpoint, worker) {
        endpoint->worker = &disconnect->stopped;
    }
    worker_init(worker, worker->process);
    return true;
}

void worker_disconnect(worker_t *worker, bool has_fence)
{
    disconnect_t *disconnect = worker->disconnect;
    if (worker->handle != NULL && !has_fence) {
        ucx_hush();
        disconnect->process = worker->process;
        FOR_EACH_ENDPOINT (endpoint, worker) {
            send_disconnect(endpoint);
        }
        /* Abandoned transfers must not go on once their memory is freed. */
        const bool may_wait = worker->abandoned_transfers == 0 && hear_only_disconnects(worker);
        const bool peers_have_left =
            may_wait && await_peers(worker, clock_seconds() + PATIENCE_SECONDS);
        ucx_unhush();
        if (may_wait && !peers_have_left && leave_to_exit(worker)) {
            return;
        }
    }
    worker_stop(worker);
    if (disconnect != NULL) {
        free(disconnect->disconnected.items);
        free(disconnect->awaited.items);
        free(disconnect);
    }
}
