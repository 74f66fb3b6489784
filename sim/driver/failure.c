#include "driver/failure.h"

#include "common/support.h"
#include "driver/exports.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char victim[64];
static size_t victim_length;
static uint64_t first_failure = 1;

bool failure_configure(void)
{
    const char *setting = getenv("GPURING_SIM_FAIL");
    if (setting == NULL || *setting == '\0') {
        return true;
    }
    victim_length = strcspn(setting, ":");
    snprintf(victim, sizeof victim, "%.*s", (int)victim_length, setting);
    const char *count = setting[victim_length] == ':' ? &setting[victim_length + 1] : "1";
    if (is_implemented(victim) && parse_number(count, UINT64_MAX, &first_failure) &&
        first_failure > 0) {
        return true;
    }
    complain(
        "GPURING_SIM_FAIL is '%s', but must be NAME or NAME:N, where NAME is a driver function "
        "without its version suffix, such as cuMemAlloc, and N counts from 1",
        setting);
    return false;
}

static bool allocates(const char *name)
{
    return (strstr(name, "Alloc") != NULL && strstr(name, "Allocation") == NULL) ||
           strcmp(name, "cuMemCreate") == 0;
}

CUresult failure_inject(const char *function)
{
    static uint64_t calls;
    if (victim_length == 0 || strcspn(function, "_") != victim_length ||
        strncmp(function, victim, victim_length) != 0 || ++calls < first_failure) {
        return CUDA_SUCCESS;
    }
    return allocates(victim) ? CUDA_ERROR_OUT_OF_MEMORY : CUDA_ERROR_UNKNOWN;
}
