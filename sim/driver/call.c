#include "driver/call.h"

#include "common/machine.h"
#include "driver/capture.h"
#include "driver/contexts.h"
#include "driver/counters.h"
#include "driver/devices.h"
#include "driver/failure.h"
#include "driver/memory.h"

#include <stdatomic.h>
#include <string.h>

pthread_mutex_t driver_lock = PTHREAD_MUTEX_INITIALIZER;

static atomic_bool initialized;
static CUresult init_status = CUDA_ERROR_NOT_INITIALIZED;
static _Thread_local bool inside_call;
static _Thread_local bool call_counted;
static _Thread_local bool calls_forbidden;

static void disable_in_child(void)
{
    initialized = false;
    init_status = CUDA_ERROR_NOT_INITIALIZED;
}

static CUresult start_driver(void)
{
    REQUIRE_VALID(machine_configure() && failure_configure());
    TRY(failure_inject("cuInit"));
    TRY(devices_configure());
    TRY(memory_configure());
    REQUIRE(pthread_atfork(NULL, NULL, disable_in_child) == 0, CUDA_ERROR_OUT_OF_MEMORY);
    initialized = true;
    return CUDA_SUCCESS;
}

static void start_driver_once(void)
{
    init_status = start_driver();
}

CUresult cuInit(unsigned Flags)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    REQUIRE_VALID(Flags == 0);
    if (initialized) {
        ENTER(NEEDS_INIT);
        return CUDA_SUCCESS;
    }
    REQUIRE(pthread_once(&once, start_driver_once) == 0, CUDA_ERROR_OPERATING_SYSTEM);
    return init_status;
}

call_t call_enter(const char *function, need_t need)
{
    if (!initialized || calls_forbidden) {
        return (call_t){.status =
                            initialized ? CUDA_ERROR_NOT_PERMITTED : CUDA_ERROR_NOT_INITIALIZED};
    }
    /* An entry point may call another. Only the outer call locks, and counts as the user's. */
    call_t call = {.locked = !inside_call};
    if (call.locked) {
        pthread_mutex_lock(&driver_lock);
        inside_call = true;
        call_counted = false;
        counters.all_calls++;
        call.status = failure_inject(function);
        if (call.status == CUDA_SUCCESS) {
            call.status = capture_check_call(function);
        }
    }
    if (call.status == CUDA_SUCCESS && need == NEEDS_CONTEXT) {
        call.status = context_find(NULL, &call.context);
        if (call.status == CUDA_SUCCESS) {
            call.status = call.context->fault;
        }
    }
    return call;
}

void call_leave(const call_t *call)
{
    if (call->locked) {
        inside_call = false;
        pthread_mutex_unlock(&driver_lock);
    }
}

bool entry_is_named(const char *function, const char *name)
{
    const size_t length = strcspn(function, "_");
    return length == strlen(name) && strncmp(function, name, length) == 0;
}

void count_call(void)
{
    counters.calls += !call_counted;
    call_counted = true;
}

void forbid_calls(void)
{
    calls_forbidden = true;
}

uint64_t random_below(uint64_t bound)
{
    static uint64_t draws;
    return scramble(scramble(machine.seed) + ++draws) % bound;
}
