#include "driver/execution.h"

#include "driver/call.h"
#include "driver/counters.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    ONE_LATE_STORE_IN = 16,
};

static _Noreturn void fault(execution_t *execution, const port_t *port, uint64_t address,
                            size_t size, const char *cause)
{
    const thread_t *thread = &execution->thread;
    const bool aligned = address % size == 0;
    complain("%s, block (%u, %u, %u), thread (%u, %u, %u), %s %zu bytes at %#" PRIx64 ": %s",
             execution->kernel->name, thread->ctaid.x, thread->ctaid.y, thread->ctaid.z,
             thread->tid.x, thread->tid.y, thread->tid.z, port->verb, size, address,
             aligned ? cause : "the address is misaligned");
    execution->fault = aligned ? CUDA_ERROR_ILLEGAL_ADDRESS : CUDA_ERROR_MISALIGNED_ADDRESS;
    longjmp(execution->on_fault, 1);
}

/* Why a kernel may not touch a range, or NULL. */
static const char *objection(const context_t *context, const allocation_t *allocation,
                             uint64_t address, size_t size, CUmemAccess_flags need)
{
    if (allocation == NULL) {
        return is_device_address(address) ? "it is outside every device allocation"
                                          : "it is pageable host memory, or nothing";
    }
    if (!allocation_holds(allocation, address, size)) {
        return "it runs past the end of its allocation";
    }
    return kernel_objection(allocation, context, need);
}

static __attribute__((noinline)) const window_t *open_window(execution_t *execution, port_t *port,
                                                             uint64_t address, size_t size)
{
    const thread_t *thread = &execution->thread;
    window_t *window = &port->windows[port->opened++ % WINDOWS];
    if (port == &execution->loads && address % size == 0 &&
        address - thread->parameters < thread->parameter_bytes) {
        *window = (window_t){thread->parameters,
                             thread->parameter_bytes,
                             (char *)thread->parameters,
                             REGION_PARAMETERS,
                             false,
                             false};
        return window;
    }
    const allocation_t *allocation = memory_find_for_work(address);
    const char *cause = objection(execution->context, allocation, address, size, port->need);
    if (cause != NULL || address % size != 0) {
        fault(execution, port, address, size, cause);
    }
    *window = (window_t){allocation->address,
                         allocation->size,
                         allocation->bytes,
                         memory_region(allocation, execution->context->device),
                         memory_loses_stores(allocation),
                         memory_is_across_bridges(allocation, execution->context->device)};
    return window;
}

static bool shows(const window_t *window, uint64_t address, size_t size)
{
    const uint64_t offset = address - window->address;
    return offset < window->size && size <= window->size - offset && (address & (size - 1)) == 0;
}

static inline const window_t *window_on(execution_t *execution, port_t *port, uint64_t address,
                                        size_t size)
{
    for (const window_t *window = port->windows; window < port->windows + WINDOWS; window++) {
        if (shows(window, address, size)) {
            return window;
        }
    }
    return open_window(execution, port, address, size);
}

const void *thread_load(thread_t *thread, uint64_t address, size_t size)
{
    execution_t *execution = (execution_t *)thread;
    const window_t *window = window_on(execution, &execution->loads, address, size);
    execution->loads.bytes[window->region] += size;
    return window->bytes + (address - window->address);
}

static inline const window_t *count_store(execution_t *execution, uint64_t address, size_t size)
{
    const window_t *window = window_on(execution, &execution->stores, address, size);
    execution->stores.bytes[window->region] += size;
    execution->store_count++;
    execution->host_bridge_bytes += window->is_across_bridges ? size : 0;
    if (window->region == REGION_PEER && size < MAX_ACCESS_BYTES) {
        execution->peer_narrow_bytes += size;
    }
    return window;
}

void *thread_store(thread_t *thread, uint64_t address, size_t size)
{
    execution_t *execution = (execution_t *)thread;
    const window_t *window = count_store(execution, address, size);
    if (window->loses_stores) {
        assert(size <= sizeof execution->lost_store);
        return execution->lost_store;
    }
    return window->bytes + (address - window->address);
}

/* Another process may be reading it, and must not see a part. */
static void store_element(const window_t *window, late_store_t store)
{
    void *place = window->bytes + (store.address - window->address);
    if (store.size == sizeof(uint64_t)) {
        *(volatile uint64_t *)place = store.value;
    } else {
        assert(store.size == sizeof(uint32_t));
        *(volatile uint32_t *)place = (uint32_t)store.value;
    }
}

/* Without memory for that, the store is just not late. */
static bool hold_back(execution_t *execution, late_store_t store)
{
    if (execution->late_count == execution->late_capacity) {
        const size_t capacity = 2 * execution->late_capacity + 1;
        late_store_t *stores = realloc(execution->late_stores, capacity * sizeof *stores);
        REQUIRE(stores != NULL, false);
        execution->late_stores = stores;
        execution->late_capacity = capacity;
    }
    execution->late_stores[execution->late_count++] = store;
    return true;
}

void thread_store_volatile(thread_t *thread, uint64_t address, const uint64_t *values, size_t count,
                           size_t element_size)
{
    execution_t *execution = (execution_t *)thread;
    const window_t *window = count_store(execution, address, count * element_size);
    for (size_t i = 0; i < count && !window->loses_stores; i++) {
        const late_store_t store = {address + i * element_size, values[i], element_size};
        if (window->region != REGION_PEER || random_below(ONE_LATE_STORE_IN) != 0 ||
            !hold_back(execution, store)) {
            store_element(window, store);
        }
    }
}

void execution_deliver(execution_t *execution)
{
    while (execution->late_count > 0) {
        const late_store_t store = execution->late_stores[--execution->late_count];
        store_element(window_on(execution, &execution->stores, store.address, store.size), store);
    }
}

void thread_bad_parameter(thread_t *thread, uint64_t address, size_t size)
{
    execution_t *execution = (execution_t *)thread;
    fault(execution, &execution->loads, address, size, "it is outside the kernel's parameters");
}

static void open_port(port_t *port, const char *verb, CUmemAccess_flags need)
{
    port->verb = verb;
    port->need = need;
    memset(port->windows, 0, sizeof port->windows);
}

void execution_open_ports(execution_t *execution)
{
    open_port(&execution->loads, "loads", ACCESS_READ);
    open_port(&execution->stores, "stores", ACCESS_WRITE);
}

void execution_end(execution_t *execution)
{
    counters.h2d_bytes += execution->loads.bytes[REGION_HOST];
    counters.d2h_bytes += execution->stores.bytes[REGION_HOST];
    counters.local_read_bytes += execution->loads.bytes[REGION_LOCAL];
    counters.local_written_bytes += execution->stores.bytes[REGION_LOCAL];
    counters.peer_read_bytes += execution->loads.bytes[REGION_PEER];
    counters.peer_written_bytes += execution->stores.bytes[REGION_PEER];
    counters.peer_narrow_bytes += execution->peer_narrow_bytes;
    counters.host_bridge_bytes += execution->host_bridge_bytes;
    free(execution->late_stores);
}
