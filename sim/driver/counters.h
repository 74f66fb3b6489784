#ifndef SIM_DRIVER_COUNTERS_H
#define SIM_DRIVER_COUNTERS_H

#include <stdint.h>

/* clang-format off */
#define FOR_EACH_COUNTER(X) \
    X(h2d_bytes) X(d2h_bytes) X(d2d_bytes) X(copies) X(launches) X(allocations) X(calls) \
    X(overlaps) X(waits) X(imports) X(peak_bytes) X(contexts) X(failures) X(live_bytes) \
    X(peer_read_bytes) X(peer_written_bytes) X(peer_narrow_bytes) X(local_read_bytes) \
    X(local_written_bytes) X(frees) X(kernel_loads) X(imports_closed) X(all_calls) \
    X(streams) X(peak_blocks) X(host_bridge_bytes)
/* clang-format on */

/* Atomic, so that they can be read without the driver's lock. */
#define COUNTER_FIELD(name) _Atomic uint64_t name;
typedef struct {
    FOR_EACH_COUNTER(COUNTER_FIELD)
} counters_t;

extern counters_t counters;

#endif
