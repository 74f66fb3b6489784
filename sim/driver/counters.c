#include "driver/counters.h"

#include "common/support.h"
#include "driver/call.h"
#include "driver/memory.h"
#include "gpuring_sim.h"

#include <string.h>

counters_t counters;

#define COUNTER_ROW(name) {#name, &counters.name},
#define COUNTER_NAME(name) " " #name

__attribute__((visibility("default"))) uint64_t gpuring_sim_counter(const char *name)
{
    static const struct {
        const char *name;
        _Atomic uint64_t *value;
    } rows[] = {FOR_EACH_COUNTER(COUNTER_ROW)};

    name = name != NULL ? name : "";
    if (strcmp(name, "live_bytes") == 0) {
        pthread_mutex_lock(&driver_lock);
        memory_reclaim_unmapped();
        pthread_mutex_unlock(&driver_lock);
    }
    for (size_t i = 0; i < COUNT_OF(rows); i++) {
        if (strcmp(rows[i].name, name) == 0) {
            return *rows[i].value;
        }
    }
    complain("there is no counter '%s'; there are:" FOR_EACH_COUNTER(COUNTER_NAME), name);
    return GPURING_SIM_UNKNOWN_COUNTER;
}
