#include "transport/departure.h"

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

/* It may outlive the context, and with it the worker_t. */
struct departure {
    worker_t stopped; /* the worker, once it is left to the exit */
    pid_t pid;
    ARRAY(uint64_t) departed;    /* the processes whose farewells have come */
    ARRAY(endpoint_t *) awaited; /* those that were sent one */
    int farewells_unsent;
    bool has_lost_count; /* for want of memory, so that it might wait in vain */
    uint64_t farewell;   /* this process's name */
};

static ucs_status_t on_farewell(void *argument, const void *header, size_t header_bytes,
                                void *payload, size_t bytes, const ucp_am_recv_param_t *param)
{
    (void)payload, (void)bytes, (void)param;
    departure_t *departure = argument;
    uint64_t process = 0;
    memcpy(&process, header, MIN(header_bytes, sizeof process));
    departure->has_lost_count |= !ARRAY_PUSH(departure->departed, process);
    return UCS_OK;
}

bool departure_prepare(worker_t *worker)
{
    worker->departure = allocate(1, sizeof *worker->departure);
    return worker->departure != NULL &&
           worker_subscribe(worker, AM_FAREWELL, on_farewell, worker->departure);
}

static void on_farewell_sent(void *request, ucs_status_t status, void *departure)
{
    (void)status; /* a failed endpoint reports itself */
    ((departure_t *)departure)->farewells_unsent--;
    ucx.ucp_request_free(request);
}

/* Another job may live on for hours, and has met this one when they disconnected. */
static void bid_farewell(endpoint_t *endpoint)
{
    departure_t *departure = endpoint->worker->departure;
    if (endpoint->handle == NULL || endpoint->is_unreachable ||
        !are_of_one_job(endpoint->process, departure->farewell)) {
        return;
    }
    ucp_request_param_t param = watched_request(departure, false);
    param.cb.send = on_farewell_sent;
    ucs_status_ptr_t request =
        ucx.ucp_am_send_nbx(endpoint->handle, AM_FAREWELL, &departure->farewell,
                            sizeof departure->farewell, NULL, 0, &param);
    departure->farewells_unsent += UCS_PTR_IS_PTR(request);
    if (!UCS_PTR_IS_ERR(request)) {
        /* NOLINTNEXTLINE(bugprone-sizeof-expression): the items are pointers */
        departure->has_lost_count |= !ARRAY_PUSH(departure->awaited, endpoint);
    }
}

static bool has_departed(const departure_t *departure, const endpoint_t *endpoint)
{
    ARRAY_FOR_EACH (process, departure->departed) {
        if (*process == endpoint->process) {
            return true;
        }
    }
    return endpoint->status != UCS_OK;
}

static bool may_leave(departure_t *departure)
{
    while (departure->awaited.count > 0 &&
           has_departed(departure, departure->awaited.items[departure->awaited.count - 1])) {
        departure->awaited.count--;
    }
    return departure->has_lost_count ||
           (departure->awaited.count == 0 && departure->farewells_unsent == 0);
}

static bool await_peers(const worker_t *worker, double deadline)
{
    while (!may_leave(worker->departure)) {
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
    const departure_t *departure = argument;
    if (status == EXIT_SUCCESS && getpid() == departure->pid) {
        const float_mode_t float_mode = float_mode_enter_default();
        ucx_hush();
        await_peers(&departure->stopped, INFINITY);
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

static bool hear_only_farewells(worker_t *worker)
{
    bool ok = true;
    for (am_id_t id = 0; ok && id < AM_COUNT; id++) {
        ok = id == AM_FAREWELL || worker_subscribe(worker, id, ignore, NULL);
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
    departure_t *departure = worker->departure;
    if (!stay_loaded() || on_exit(await_peers_at_exit, departure) != 0) {
        return false;
    }
    departure->pid = getpid();
    cells_close(&worker->cells);
    departure->stopped = *worker;
    FOR_EACH_ENDPOINT (endpoint, worker) {
        endpoint->worker = &departure->stopped;
    }
    worker_init(worker, worker->process);
    return true;
}

void worker_depart(worker_t *worker, bool has_fence)
{
    departure_t *departure = worker->departure;
    if (worker->handle != NULL && !has_fence) {
        ucx_hush();
        departure->farewell = worker->process;
        FOR_EACH_ENDPOINT (endpoint, worker) {
            bid_farewell(endpoint);
        }
        /* Orphans must not go on once their memory is freed. */
        const bool may_wait = worker->orphans == 0 && hear_only_farewells(worker);
        const bool peers_have_left =
            may_wait && await_peers(worker, clock_seconds() + PATIENCE_SECONDS);
        ucx_unhush();
        if (may_wait && !peers_have_left && leave_to_exit(worker)) {
            return;
        }
    }
    worker_stop(worker);
    if (departure != NULL) {
        free(departure->departed.items);
        free(departure->awaited.items);
        free(departure);
    }
}
