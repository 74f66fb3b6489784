/* Programs that work without gpuring on the host, and some that go on to a GPU. */
#include <dlfcn.h>
#include <glob.h>
#include <link.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "trial.h"

enum {
    COUNT = 1 << 18,
    EARLY_COUNT = 5000
};

static void every_function_in(form_t form, memory_t memory)
{
    for (function_t function = 0; function < FUNCTION_COUNT; function++) {
        for (int count = COUNT / 16; count <= COUNT; count *= 16) {
            run_trial((trial_t){function, MPI_COMM_WORLD, count, .form = form, .input = memory,
                                .output = memory});
        }
    }
}

static size_t thread_count(void)
{
    glob_t threads;
    EXPECT(glob("/proc/self/task/*", 0, NULL, &threads) == 0, "no threads are listed");
    const size_t count = threads.gl_pathc;
    globfree(&threads);
    return count;
}

static void blocking_calls_start_no_thread(void)
{
    const size_t before = thread_count();
    every_function_in(BLOCKING, HOST);
    EXPECT(thread_count() == before, "there are %zu threads, not %zu", thread_count(), before);
}

static void on_host(void)
{
    for (form_t form = 0; form < FORM_COUNT; form++) {
        every_function_in(form, HOST);
    }
}

static int is_part_of_ucx(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size, (void)unused;
    return strstr(library->dlpi_name, "/libuc") != NULL;
}

static void ucx_is_not_loaded(void)
{
    EXPECT(dl_iterate_phdr(is_part_of_ucx, NULL) == 0, "UCX has been loaded");
}

static void library_brings_its_own_ucx(void)
{
    void *library = dlopen(getenv("LIBRARY"), RTLD_NOW | RTLD_LOCAL);
    EXPECT(library != NULL, "%s", dlerror());
    const char *(*version)(void) = (__typeof__(version))dlsym(library, "version_of_own_ucx");
    EXPECT(strcmp(version(), "its own") == 0, "the library has got UCX %s", version());
    EXPECT(dlclose(library) == 0, "dlclose failed");
}

static size_t address_space_in_use(void)
{
    char text[64] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    EXPECT(file != NULL && fgets(text, sizeof text, file) != NULL && fclose(file) == 0, "no statm");
    return strtoul(text, NULL, 10) * (size_t)sysconf(_SC_PAGESIZE);
}

/* The program must still get most of what was left. */
static void little_address_space(void)
{
    run_t *runs[] = {trial_prepare((trial_t){ALLREDUCE, MPI_COMM_WORLD, .count = COUNT}),
                     trial_prepare((trial_t){ALLREDUCE, MPI_COMM_WORLD, .count = 16 * COUNT})};
    const size_t most = address_space_in_use() + (100 << 20);
    EXPECT(setrlimit(RLIMIT_AS, &(struct rlimit){most, most}) == 0, "setrlimit failed");
    for (int i = 0; i < COUNT_OF(runs); i++) {
        trial_start(runs[i]);
        trial_finish(runs[i]);
    }
    free(allocate_array(60, 1 << 20));
    for (int i = 0; i < COUNT_OF(runs); i++) {
        trial_free(runs[i]);
    }
}

static int32_t *values_of_root(int count)
{
    int32_t *values = allocate_array(count, sizeof *values);
    for (int i = 0; world_rank == 0 && i < count; i++) {
        values[i] = value_at(0, (size_t)i);
    }
    return values;
}

static void expect_values(int32_t *values, int first, int count)
{
    for (int i = first; i < first + count; i++) {
        EXPECT(values[i] == value_at(0, (size_t)i), "element %d is wrong", i);
    }
    free(values);
}

static void bcasts_read_overlapping_ranges(void)
{
    int32_t *first = values_of_root(2 * COUNT);
    int32_t *second = values_of_root(2 * COUNT);
    MPI_Request requests[2];
    MPI_Ibcast(first, COUNT, MPI_INT32_T, 0, MPI_COMM_WORLD, &requests[0]);
    MPI_Ibcast((world_rank == 0 ? first : second) + COUNT / 2, COUNT, MPI_INT32_T, 0,
               MPI_COMM_WORLD, &requests[1]);
    MPI_Waitall(COUNT_OF(requests), requests, MPI_STATUSES_IGNORE);
    expect_values(first, 0, COUNT);
    expect_values(second, COUNT / 2, COUNT);
}

static void early_bcast(void)
{
    run_trial((trial_t){BCAST, MPI_COMM_WORLD, .count = EARLY_COUNT});
}

#ifdef WITH_CUDA

static void on_device(void)
{
    every_function_in(BLOCKING, DEVICE);
}

static void bcast_buffer_is_partly_pinned(void)
{
    use_gpu(world_rank);
    int32_t *values = values_of_root(COUNT);
    CUDA_OK(cuMemHostRegister(values + COUNT / 4, COUNT, 0));
    MPI_Bcast(values, COUNT, MPI_INT32_T, 0, MPI_COMM_WORLD);
    CUDA_OK(cuMemHostUnregister(values + COUNT / 4));
    expect_values(values, 0, COUNT);
}

static int is_cuda_transport(struct dl_phdr_info *library, size_t size, void *unused)
{
    (void)size, (void)unused;
    return strstr(library->dlpi_name, "/libuct_cuda.so") != NULL;
}

/* UCX loads its modules once, for all its users in the process. */
static void ucx_has_its_cuda_module(void)
{
    EXPECT(dl_iterate_phdr(is_cuda_transport, NULL) != 0, "UCX has no CUDA module");
}

/* Each rank takes all 32 sequences of five kinds in another order, on a communicator that then
 * ends. */
static void memory_changes_between_calls(void)
{
    static const function_t functions[] = {BCAST, REDUCE, ALLREDUCE, BCAST, ALLGATHER};
    for (int round = 0; round < 32; round++) {
        MPI_Comm comm = fresh_comm();
        const int kinds = (round * (2 * world_rank + 1) + 5 * world_rank) % 32;
        for (int i = 0; i < 1 + round % COUNT_OF(functions); i++) {
            const memory_t memory = (kinds >> i & 1) != 0 ? DEVICE : HOST;
            run_trial((trial_t){functions[i], comm, COUNT / 4, .root = (round + i) % world_size,
                                .form = (form_t)(round % FORM_COUNT), .input = memory,
                                .output = memory});
        }
        MPI_Comm_free(&comm);
    }
}

#endif

int main(int argc, char **argv)
{
    const test_t tests[] = {
        {"blocking_calls_start_no_thread", blocking_calls_start_no_thread},
        {"on_host", on_host},
        {"ucx_is_not_loaded", ucx_is_not_loaded},
        {"library_brings_its_own_ucx", library_brings_its_own_ucx},
        {"little_address_space", little_address_space},
        {"bcasts_read_overlapping_ranges", bcasts_read_overlapping_ranges},
        {"early_bcast", early_bcast},
#ifdef WITH_CUDA
        {"on_device", on_device},
        {"bcast_buffer_is_partly_pinned", bcast_buffer_is_partly_pinned},
        {"ucx_has_its_cuda_module", ucx_has_its_cuda_module},
        {"memory_changes_between_calls", memory_changes_between_calls},
#endif
    };
    return run_tests(argc, argv, tests, COUNT_OF(tests));
}
