#include "driver/failure.h"

#include "common/support.h"
#include "driver/call.h"
#include "driver/counters.h"
#include "driver/exports.h"
#include "gpuring_sim.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char victim[64];
static uint64_t first_failure, calls;

static bool parse(const char *setting)
{
    const size_t length = strcspn(setting, ":");
    snprintf(victim, sizeof victim, "%.*s", (int)length, setting);
    calls = 0;
    const char *count = setting[length] == ':' ? &setting[length + 1] : "1";
    if (*setting == '\0' ||
        ((strcmp(victim, "any") == 0 || is_implemented(victim)) &&
         parse_number(count, UINT64_MAX, &first_failure) && first_failure > 0)) {
        return true;
    }
    victim[0] = '\0';
    complain("GPURING_SIM_FAIL is '%s', but must be NAME or NAME:N, where NAME is any or a driver "
             "function without its version suffix, such as cuMemAlloc, and N counts from 1",
             setting);
    return false;
}

bool failure_configure(void)
{
    const char *setting = getenv("GPURING_SIM_FAIL");
    return setting == NULL || parse(setting);
}

__attribute__((visibility("default"))) int gpuring_sim_fail(const char *setting)
{
    pthread_mutex_lock(&driver_lock);
    const bool valid = parse(setting != NULL ? setting : "");
    pthread_mutex_unlock(&driver_lock);
    return valid ? 0 : -1;
}

static bool allocates(const char *name)
{
    return (strstr(name, "Alloc") != NULL && strstr(name, "Allocation") == NULL) ||
           strcmp(name, "cuMemCreate") == 0;
}

/* A loop that waits would make the calls endless, so only its first turns count. */
static bool is_polling(void)
{
    enum {
        MOST_IDLE_CALLS = 24
    };
    static uint64_t work_seen;
    static int idle_calls;
    idle_calls =
        work_seen == counters.calls && calls > 0 ? idle_calls + (idle_calls <= MOST_IDLE_CALLS) : 0;
    work_seen = counters.calls;
    return idle_calls > MOST_IDLE_CALLS;
}

/* Each of a long run of lookups would fail in the same way. */
static bool is_another_lookup(const char *function)
{
    enum {
        MOST_LOOKUPS = 8
    };
    static int lookups;
    const bool is_lookup = strcmp(function, "cuModuleGetFunction") == 0;
    if (!is_lookup || calls == 0) {
        lookups = 0;
    }
    if (lookups == MOST_LOOKUPS) {
        return true;
    }
    lookups += is_lookup;
    return false;
}

static bool is_due(const char *function)
{
    if (strcmp(victim, "any") == 0) {
        return !is_another_lookup(function) && !is_polling() && ++calls == first_failure;
    }
    return entry_is_named(function, victim) && ++calls >= first_failure;
}

CUresult failure_inject(const char *function)
{
    if (victim[0] == '\0' || !is_due(function)) {
        return CUDA_SUCCESS;
    }
    counters.failures++;
    return allocates(function) ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_UNKNOWN;
}
