#include "driver/grid.h"

#include "driver/access.h"
#include "driver/call.h"
#include "driver/counters.h"

#include <inttypes.h>
#include <setjmp.h>
#include <stdlib.h>
#include <xmmintrin.h>

enum {
    WINDOWS = 16,
    DEFAULT_MXCSR = 0x1f80, /* round to nearest, keep subnormals, trap nothing */
};

/* An allocation that the launch has been found to reach. */
typedef struct {
    uint64_t address;
    uint64_t size;
    char *bytes;
    region_t region;
} window_t;

/* What the loads, or the stores, have touched. */
typedef struct {
    const char *verb;
    CUmemAccess_flags need;
    window_t windows[WINDOWS];
    unsigned opened;
    uint64_t bytes[REGION_COUNT];
} port_t;

typedef struct {
    dimensions_t tid;
    unsigned pause;
    uint64_t *kept;
} turn_t;

typedef struct {
    thread_t thread; /* the one that runs now */
    turn_t *turns;   /* of the block's unfinished threads */
    uint64_t *kept;  /* their registers */
    const grid_t *grid;
    const context_t *context;
    port_t loads;
    port_t stores;
    uint64_t peer_narrow_bytes;
    CUresult fault;
    jmp_buf on_fault;
} execution_t;

static _Noreturn void fault(execution_t *execution, const port_t *port, uint64_t address,
                            size_t size, const char *cause)
{
    const thread_t *thread = &execution->thread;
    const bool aligned = address % size == 0;
    complain("%s, block (%u, %u, %u), thread (%u, %u, %u), %s %zu bytes at %#" PRIx64 ": %s",
             execution->grid->kernel->name, thread->ctaid.x, thread->ctaid.y, thread->ctaid.z,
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
        *window = (window_t){thread->parameters, thread->parameter_bytes,
                             (char *)thread->parameters, REGION_PARAMETERS};
        return window;
    }
    const allocation_t *allocation = memory_find_for_work(address);
    const char *cause = objection(execution->context, allocation, address, size, port->need);
    if (cause != NULL || address % size != 0) {
        fault(execution, port, address, size, cause);
    }
    *window = (window_t){allocation->address, allocation->size, allocation->bytes,
                         memory_region(allocation, execution->context->device)};
    return window;
}

static bool shows(const window_t *window, uint64_t address, size_t size)
{
    const uint64_t offset = address - window->address;
    return offset < window->size && size <= window->size - offset && (address & (size - 1)) == 0;
}

static inline void *access_through(execution_t *execution, port_t *port, uint64_t address,
                                   size_t size)
{
    const window_t *window = port->windows;
    while (!shows(window, address, size)) {
        if (++window == port->windows + WINDOWS) {
            window = open_window(execution, port, address, size);
            break;
        }
    }
    port->bytes[window->region] += size;
    if (port == &execution->stores && window->region == REGION_PEER && size < MAX_ACCESS_BYTES) {
        execution->peer_narrow_bytes += size;
    }
    return window->bytes + (address - window->address);
}

const void *thread_load(thread_t *thread, uint64_t address, size_t size)
{
    execution_t *execution = (execution_t *)thread;
    return access_through(execution, &execution->loads, address, size);
}

void *thread_store(thread_t *thread, uint64_t address, size_t size)
{
    execution_t *execution = (execution_t *)thread;
    return access_through(execution, &execution->stores, address, size);
}

void thread_bad_parameter(thread_t *thread, uint64_t address, size_t size)
{
    execution_t *execution = (execution_t *)thread;
    fault(execution, &execution->loads, address, size, "it is outside the kernel's parameters");
}

static uint64_t volume(dimensions_t size)
{
    return (uint64_t)size.x * size.y * size.z;
}

static dimensions_t coordinates(uint64_t index, dimensions_t size)
{
    return (dimensions_t){index % size.x, index / size.x % size.y, index / size.x / size.y};
}

static void run_block(execution_t *execution)
{
    const kernel_t *kernel = execution->grid->kernel;
    thread_t *thread = &execution->thread;
    turn_t *turns = execution->turns;
    size_t running = 0;
    for (dimensions_t tid = {0}; tid.z < thread->ntid.z; tid.z++) {
        for (tid.y = 0; tid.y < thread->ntid.y; tid.y++) {
            for (tid.x = 0; tid.x < thread->ntid.x; tid.x++, running++) {
                turns[running] =
                    (turn_t){tid, 0, &execution->kept[running * kernel->kept_registers]};
            }
        }
    }
    while (running > 0) {
        const size_t round = running;
        running = 0;
        for (size_t i = 0; i < round; i++) {
            thread->tid = turns[i].tid;
            const unsigned pause = kernel->run(thread, turns[i].pause, turns[i].kept);
            turns[running] = (turn_t){thread->tid, pause, turns[i].kept};
            running += pause != 0;
        }
    }
}

/* The seed picks the first block and the direction, so blocks that depend on each other show. */
static void run_blocks(execution_t *execution)
{
    thread_t *thread = &execution->thread;
    const uint64_t blocks = volume(thread->nctaid);
    const uint64_t stride = random_below(2) == 0 ? 1 : blocks - 1;
    uint64_t block = random_below(blocks);
    for (uint64_t done = 0; done < blocks; done++, block = (block + stride) % blocks) {
        thread->ctaid = coordinates(block, thread->nctaid);
        run_block(execution);
    }
}

/* Apart from grid_run, whose locals longjmp would leave indeterminate. */
static void run_until_fault(execution_t *execution)
{
    /* The calling thread's floating-point mode must not reach the device, nor the reverse. */
    const unsigned callers_mode = _mm_getcsr();
    _mm_setcsr(DEFAULT_MXCSR);
    if (setjmp(execution->on_fault) == 0) {
        run_blocks(execution);
    }
    _mm_setcsr(callers_mode);
}

static void count_traffic(const execution_t *execution)
{
    counters.h2d_bytes += execution->loads.bytes[REGION_HOST];
    counters.d2h_bytes += execution->stores.bytes[REGION_HOST];
    counters.local_read_bytes += execution->loads.bytes[REGION_LOCAL];
    counters.local_written_bytes += execution->stores.bytes[REGION_LOCAL];
    counters.peer_read_bytes += execution->loads.bytes[REGION_PEER];
    counters.peer_written_bytes += execution->stores.bytes[REGION_PEER];
    counters.peer_narrow_bytes += execution->peer_narrow_bytes;
}

CUresult grid_run(const grid_t *grid, const context_t *context)
{
    const size_t threads = volume(grid->threads);
    execution_t execution = {
        .thread = {.ntid = grid->threads,
                   .nctaid = grid->blocks,
                   .parameters = (uint64_t)grid->parameters,
                   .parameter_bytes = grid->kernel->parameter_bytes},
        .turns = malloc(threads * sizeof(turn_t)),
        .kept = malloc((threads * grid->kernel->kept_registers + 1) * sizeof(uint64_t)),
        .grid = grid,
        .context = context,
        .loads = {.verb = "loads", .need = ACCESS_READ},
        .stores = {.verb = "stores", .need = ACCESS_WRITE},
    };
    if (execution.turns != NULL && execution.kept != NULL) {
        run_until_fault(&execution);
    } else {
        execution.fault = CUDA_ERROR_OUT_OF_MEMORY;
    }
    free(execution.turns);
    free(execution.kept);
    count_traffic(&execution);
    return execution.fault;
}
