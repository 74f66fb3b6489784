/* A launch that has begun, as its threads' loads and stores see it. They are checked and counted.
 */
#ifndef SIM_DRIVER_EXECUTION_H
#define SIM_DRIVER_EXECUTION_H

#include "driver/access.h"
#include "driver/contexts.h"
#include "driver/kernel.h"

#include <setjmp.h>

enum {
    MAX_ACCESS_BYTES = 16,
    WINDOWS = 16,
};

/* An allocation that the launch has been found to reach. */
typedef struct {
    uint64_t address;
    uint64_t size;
    char *bytes;
    region_t region;
    bool loses_stores, is_across_bridges;
} window_t;

/* What the loads, or the stores, have touched. */
typedef struct {
    const char *verb;
    CUmemAccess_flags need;
    window_t windows[WINDOWS];
    unsigned opened;
    uint64_t bytes[REGION_COUNT];
} port_t;

/* One element of a volatile store, on its way to a peer. */
typedef struct {
    uint64_t address, value;
    size_t size;
} late_store_t;

typedef struct {
    thread_t thread; /* the one that runs now */
    const kernel_t *kernel;
    const context_t *context;
    port_t loads;
    port_t stores;
    uint64_t store_count;
    uint64_t peer_narrow_bytes, host_bridge_bytes;
    late_store_t *late_stores;
    size_t late_count, late_capacity;
    CUresult fault;
    jmp_buf on_fault;
    _Alignas(MAX_ACCESS_BYTES) char lost_store[MAX_ACCESS_BYTES];
} execution_t;

/* Before its threads run, or run on: the address space may have changed meanwhile. */
void execution_open_ports(execution_t *execution);

/* Lets the stores that were held back arrive, the last one first. */
void execution_deliver(execution_t *execution);

/* Adds its traffic to the counters. */
void execution_end(execution_t *execution);

#endif
