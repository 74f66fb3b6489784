#include "driver/grid.h"

#include "driver/call.h"
#include "driver/clock.h"

#include <stdlib.h>
#include <xmmintrin.h>

enum {
    WARP_THREADS = 32,
    DEFAULT_MXCSR = 0x1f80, /* round to nearest, keep subnormals, trap nothing */
};

typedef struct {
    dimensions_t tid;
    unsigned pause;
    enum {
        THREAD_READY,
        THREAD_WAITING,
        THREAD_FINISHED
    } state;
    uint64_t *kept; /* its registers */
} turn_t;

typedef struct block {
    struct block *next;
    dimensions_t ctaid;
    size_t running;
    turn_t turns[]; /* of its unfinished threads. Their registers follow. */
} block_t;

static uint64_t volume(dimensions_t size)
{
    return (uint64_t)size.x * size.y * size.z;
}

static dimensions_t coordinates(uint64_t index, dimensions_t size)
{
    return (dimensions_t){index % size.x, index / size.x % size.y, index / size.x / size.y};
}

static void take_turn(execution_t *execution, turn_t *turn)
{
    thread_t *thread = &execution->thread;
    thread->tid = turn->tid;
    thread->waits = false;
    turn->pause = execution->kernel->run(thread, turn->pause, turn->kept);
    if (turn->pause == 0) {
        turn->state = THREAD_FINISHED;
    } else {
        turn->state = thread->waits ? THREAD_WAITING : THREAD_READY;
    }
}

/* Until all its threads have finished, or wait. */
static void run_block(execution_t *execution, block_t *block)
{
    for (bool some_are_ready = true; some_are_ready;) {
        const size_t round = block->running;
        block->running = 0;
        some_are_ready = false;
        for (turn_t *turn = block->turns; turn < block->turns + round; turn++) {
            if (turn->state == THREAD_READY) {
                take_turn(execution, turn);
            }
            some_are_ready |= turn->state == THREAD_READY;
            if (turn->state != THREAD_FINISHED) {
                block->turns[block->running++] = *turn;
            }
        }
    }
}

/* The new block is the first of the unfinished ones. */
static block_t *begin_block(grid_t *grid, dimensions_t ctaid)
{
    const size_t threads = volume(grid->threads);
    const size_t registers = grid->kernel->kept_registers;
    block_t *block = grid->spare;
    if (block == NULL) {
        block = malloc(sizeof *block + threads * (sizeof(turn_t) + registers * sizeof(uint64_t)));
        REQUIRE(block != NULL, NULL);
    }
    *block = (block_t){grid->unfinished, ctaid, 0};
    grid->spare = NULL;
    grid->unfinished = block;
    uint64_t *kept = (uint64_t *)&block->turns[threads];
    for (dimensions_t tid = {0}; tid.z < grid->threads.z; tid.z++) {
        for (tid.y = 0; tid.y < grid->threads.y; tid.y++) {
            for (tid.x = 0; tid.x < grid->threads.x; tid.x++, kept += registers) {
                block->turns[block->running++] = (turn_t){tid, 0, THREAD_READY, kept};
            }
        }
    }
    return block;
}

static void retire_block(grid_t *grid, block_t **link)
{
    free(grid->spare);
    grid->spare = *link;
    *link = grid->spare->next;
}

/* The seed picks the first block and the direction, so blocks that depend on each other show. */
static void run_first_pass(grid_t *grid)
{
    execution_t *execution = &grid->execution;
    const uint64_t blocks = volume(grid->blocks);
    const uint64_t stride = random_below(2) == 0 ? 1 : blocks - 1;
    uint64_t index = random_below(blocks);
    for (uint64_t done = 0; done < blocks; done++, index = (index + stride) % blocks) {
        execution->thread.ctaid = coordinates(index, grid->blocks);
        block_t *block = begin_block(grid, execution->thread.ctaid);
        if (block == NULL) {
            execution->fault = CUDA_ERROR_OUT_OF_MEMORY;
            return;
        }
        run_block(execution, block);
        if (block->running == 0) {
            retire_block(grid, &grid->unfinished);
        }
    }
}

/* To try them all in vain would take long. So one tries, and the others only if it gets on. */
static void wake_neighbours(execution_t *execution, turn_t *turns, size_t count)
{
    const uint64_t stores = execution->store_count;
    turn_t *scout = &turns[random_below(count)];
    take_turn(execution, scout);
    if (scout->state == THREAD_WAITING && execution->store_count == stores) {
        return;
    }
    for (turn_t *turn = turns; turn < turns + count; turn++) {
        if (turn != scout) {
            turn->state = THREAD_READY;
        }
    }
}

static void run_later_pass(grid_t *grid)
{
    execution_t *execution = &grid->execution;
    execution_deliver(execution);
    for (block_t **link = &grid->unfinished; *link != NULL;) {
        block_t *block = *link;
        execution->thread.ctaid = block->ctaid;
        for (size_t first = 0; first < block->running; first += WARP_THREADS) {
            const size_t left = block->running - first;
            wake_neighbours(execution, &block->turns[first],
                            left < WARP_THREADS ? left : WARP_THREADS);
        }
        run_block(execution, block);
        if (block->running == 0) {
            retire_block(grid, link);
        } else {
            link = &block->next;
        }
    }
}

static void run_pass(grid_t *grid)
{
    execution_open_ports(&grid->execution);
    grid->execution.thread.clock = device_clock(grid->has_begun);
    if (grid->has_begun) {
        run_later_pass(grid);
    } else {
        run_first_pass(grid);
    }
    if (grid->unfinished == NULL) {
        execution_deliver(&grid->execution);
    }
}

/* Apart from grid_run, whose locals longjmp would leave indeterminate. */
static void run_until_fault(grid_t *grid)
{
    /* The calling thread's floating-point mode must not reach the device, nor the reverse. */
    const unsigned callers_mode = _mm_getcsr();
    _mm_setcsr(DEFAULT_MXCSR);
    if (setjmp(grid->execution.on_fault) == 0) {
        run_pass(grid);
    }
    _mm_setcsr(callers_mode);
}

CUresult grid_run(grid_t *grid, const context_t *context)
{
    execution_t *execution = &grid->execution;
    if (!grid->has_begun) {
        execution->thread = (thread_t){.ntid = grid->threads,
                                       .nctaid = grid->blocks,
                                       .parameters = (uint64_t)grid->parameters,
                                       .parameter_bytes = grid->kernel->parameter_bytes};
        execution->kernel = grid->kernel;
        execution->context = context;
    }
    execution->fault = context->fault;
    if (execution->fault == CUDA_SUCCESS) {
        run_until_fault(grid);
    }
    grid->has_begun = true;
    if (execution->fault == CUDA_SUCCESS && grid->unfinished != NULL) {
        return CUDA_ERROR_NOT_READY;
    }
    while (grid->unfinished != NULL) {
        retire_block(grid, &grid->unfinished);
    }
    free(grid->spare);
    execution_end(execution);
    return execution->fault;
}
