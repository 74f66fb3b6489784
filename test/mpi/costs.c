/* Prints what a warm call asks of each rank's GPU, of UCX and of the heap, for a script to judge.
 */
#include <dlfcn.h>
#include <link.h>
#include <stdatomic.h>
#include <stdio.h>
#include <ucp/api/ucp.h>

#include "trial.h"

static const char *const names[] = {"launches",
                                    "copies",
                                    "waits",
                                    "allocations",
                                    "frees",
                                    "imports",
                                    "kernel_loads",
                                    "overlaps",
                                    "h2d_bytes",
                                    "d2h_bytes",
                                    "peer_read_bytes",
                                    "peer_written_bytes",
                                    "peer_narrow_bytes",
                                    "local_read_bytes",
                                    "local_written_bytes",
                                    "all_calls"};
static uint64_t costs[COUNT_OF(names)];

typedef struct {
    atomic_ulong messages, registrations, polls, mallocs;
} host_costs_t;

static host_costs_t so_far, of_call;

#define STANDS_IN __attribute__((visibility("default")))
#define REAL(function) ((__typeof__(function) *)dlsym(RTLD_NEXT, #function))

/*
 * These stand between gpuring and UCX, where all else follows from a send or a poll. A send that
 * fails at once is tried again, and counts then.
 */
STANDS_IN ucs_status_ptr_t ucp_am_send_nbx(ucp_ep_h ep, unsigned id, const void *header,
                                           size_t header_length, const void *buffer, size_t count,
                                           const ucp_request_param_t *param)
{
    ucs_status_ptr_t request =
        REAL(ucp_am_send_nbx)(ep, id, header, header_length, buffer, count, param);
    so_far.messages += !UCS_PTR_IS_ERR(request);
    return request;
}

STANDS_IN ucs_status_t ucp_mem_map(ucp_context_h context, const ucp_mem_map_params_t *params,
                                   ucp_mem_h *memh_p)
{
    so_far.registrations++;
    return REAL(ucp_mem_map)(context, params, memh_p);
}

static _Atomic uintptr_t component_begin, component_end;

static int find_component(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size, (void)unused;
    if (strstr(library->dlpi_name, "/component.so") == NULL) {
        return 0;
    }
    for (int i = 0; i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X)) {
            component_begin = library->dlpi_addr + segment->p_vaddr;
            component_end = component_begin + segment->p_memsz;
        }
    }
    return 1;
}

/* Open MPI polls a worker of its own under pml/ucx, and it and the driver allocate too. */
#define CALLER_IS_GPURING()                                       \
    ((uintptr_t)__builtin_return_address(0) >= component_begin && \
     (uintptr_t)__builtin_return_address(0) < component_end)

STANDS_IN unsigned ucp_worker_progress(ucp_worker_h worker)
{
    static __typeof__(ucp_worker_progress) *_Atomic real;
    if (real == NULL) {
        real = REAL(ucp_worker_progress);
    }
    so_far.polls += CALLER_IS_GPURING();
    return real(worker);
}

/* A sanitizer has an allocator of its own. */
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): they are glibc's */
__typeof__(malloc) __libc_malloc;
__typeof__(calloc) __libc_calloc;
__typeof__(realloc) __libc_realloc;
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

STANDS_IN void *malloc(size_t size)
{
    so_far.mallocs += CALLER_IS_GPURING();
    return __libc_malloc(size);
}

STANDS_IN void *calloc(size_t nmemb, size_t size)
{
    so_far.mallocs += CALLER_IS_GPURING();
    return __libc_calloc(nmemb, size);
}

STANDS_IN void *realloc(void *ptr, size_t size)
{
    so_far.mallocs += CALLER_IS_GPURING();
    return __libc_realloc(ptr, size);
}
#endif

/* A real GPU has no counters. */
static void before(void)
{
    CUDA_OK(cuCtxSynchronize());
    EXPECT(dl_iterate_phdr(find_component, NULL) == 1, "gpuring is not loaded");
    so_far.messages = so_far.registrations = so_far.polls = so_far.mallocs = 0;
    for (int i = 0; i < COUNT_OF(names); i++) {
        costs[i] = device_counter_or(names[i], 0);
    }
}

static void after(void)
{
    of_call = so_far;
    for (int i = 0; i < COUNT_OF(names); i++) {
        costs[i] = device_counter_or(names[i], 0) - costs[i];
    }
}

static void measure(trial_t trial)
{
    trial.comm = MPI_COMM_WORLD;
    trial.input = trial.output = DEVICE;
    trial.before = before;
    trial.after = after;
    run_t *run = trial_prepare(trial);
    unsigned long cold_registrations = 0;
    for (int round = 0; round < 2; round++) {
        cold_registrations = so_far.registrations;
        trial_start(run);
        trial_finish(run);
    }
    trial_free(run);
    char line[640];
    int length =
        snprintf(line, sizeof line,
                 "costs %s in_place=%d rank=%d messages=%lu registrations=%lu "
                 "cold_registrations=%lu polls=%lu mallocs=%lu",
                 function_names[trial.function], trial.in_place, world_rank,
                 (unsigned long)of_call.messages, (unsigned long)of_call.registrations,
                 cold_registrations, (unsigned long)of_call.polls, (unsigned long)of_call.mallocs);
    for (int i = 0; i < COUNT_OF(names); i++) {
        length += snprintf(line + length, sizeof line - (size_t)length, " %s=%llu", names[i],
                           (unsigned long long)costs[i]);
    }
    puts(line);
}

static void tiny(void)
{
    measure((trial_t){ALLREDUCE, .count = 4});
}

static void small(void)
{
    for (function_t function = 0; function < FUNCTION_COUNT; function++) {
        measure((trial_t){function, .count = 1000});
    }
    measure((trial_t){ALLREDUCE, .count = 1000, .in_place = true});
    measure((trial_t){ALLGATHER, .count = 1000, .in_place = true});
}

static void large(void)
{
    measure((trial_t){ALLREDUCE, .count = 1 << 20});
}

static int vector_count(void)
{
    const char *bytes = getenv("VECTOR_BYTES");
    EXPECT(bytes != NULL, "set VECTOR_BYTES");
    return (int)(strtol(bytes, NULL, 10) / (long)sizeof(int32_t));
}

static void measure_five(trial_t model, int count)
{
    const function_t functions[] = {ALLREDUCE, ALLGATHER, REDUCE_SCATTER_BLOCK, BCAST, REDUCE};
    for (int i = 0; i < COUNT_OF(functions); i++) {
        const bool by_block = functions[i] == ALLGATHER || functions[i] == REDUCE_SCATTER_BLOCK;
        model.function = functions[i];
        model.count = by_block ? count / world_size : count;
        measure(model);
    }
}

/* The payload of an allgather is one rank's block. */
static void just_above_small_bytes(void)
{
    const int count = (16 << 10) / (int)sizeof(int32_t) + world_size;
    const function_t whole[] = {ALLREDUCE, ALLGATHER, BCAST, REDUCE};
    for (int i = 0; i < COUNT_OF(whole); i++) {
        measure((trial_t){whole[i], .count = count});
    }
    measure((trial_t){REDUCE_SCATTER_BLOCK, .count = count / world_size});
}

static void five(void)
{
    measure_five((trial_t){.form = BLOCKING}, vector_count());
}

static void five_and_ragged(void)
{
    five();
    measure((trial_t){REDUCE_SCATTER, .count = vector_count() / world_size});
    measure((trial_t){REDUCE_SCATTER, .count = vector_count() / world_size, .in_place = true});
}

static void five_in_every_form(void)
{
    for (form_t form = 0; form < FORM_COUNT; form++) {
        measure_five((trial_t){.form = form}, vector_count());
    }
}

/* No two blocks, and neither buffer, are aligned alike. */
static void five_misaligned(void)
{
    measure_five((trial_t){.input_offset = 4, .output_offset = 8}, vector_count() + world_size);
}

/* A persistent call does not wait for room, so the report would show it if one had none. */
static void two_at_once(void)
{
    const trial_t trial = {ALLREDUCE,       MPI_COMM_WORLD,   vector_count(),    .in_place = true,
                           .input = DEVICE, .output = DEVICE, .form = PERSISTENT};
    run_t *runs[] = {trial_prepare(trial), trial_prepare(trial)};
    for (int i = 0; i < COUNT_OF(runs); i++) {
        trial_start(runs[i]);
    }
    for (int i = COUNT_OF(runs) - 1; i >= 0; i--) {
        trial_finish(runs[i]);
        trial_free(runs[i]);
    }
}

int main(int argc, char **argv)
{
    const test_t tests[] = {{"tiny", tiny},
                            {"small", small},
                            {"large", large},
                            {"just_above_small_bytes", just_above_small_bytes},
                            {"five", five},
                            {"five_and_ragged", five_and_ragged},
                            {"five_in_every_form", five_in_every_form},
                            {"five_misaligned", five_misaligned},
                            {"two_at_once", two_at_once}};
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
