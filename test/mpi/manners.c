/* Programs that work without gpuring, and that starting, using or stopping UCX could break. */
#include <fenv.h>
#include <glob.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "trial.h"
#include "ucx_spy.h"

enum {
    COUNT = 1 << 18,
    TRAPS = FE_DIVBYZERO | FE_INVALID | FE_OVERFLOW,
    LATE_COUNT = 5000, /* is sent unasked, in several of an older UCX's TCP segments */
    MOST_SECONDS = 60
};

static void call_on(memory_t memory)
{
    run_trial((trial_t){ALLREDUCE, MPI_COMM_WORLD, COUNT, .input = memory, .output = memory});
    run_trial((trial_t){BCAST, MPI_COMM_WORLD, COUNT, .form = NONBLOCKING, .output = memory});
}

static void on_host(void)
{
    call_on(HOST);
}

static void every_function_on(memory_t memory)
{
    for (function_t function = 0; function < FUNCTION_COUNT; function++) {
        run_trial((trial_t){function, MPI_COMM_WORLD, COUNT / world_size, .input = memory,
                            .output = memory});
    }
}

static void every_function(void)
{
    every_function_on(HOST);
}

static void ucx_is_not_loaded(void)
{
    EXPECT(dlopen("libucs.so.0", RTLD_LAZY | RTLD_NOLOAD) == NULL, "UCX has been loaded");
}

static void on_signal(int number)
{
    _exit(number);
}

static int threads_that_take(int number)
{
    glob_t threads;
    EXPECT(glob("/proc/self/task/*/status", 0, NULL, &threads) == 0, "no threads are listed");
    int count = 0;
    for (size_t i = 0; i < threads.gl_pathc; i++) {
        FILE *status = fopen(threads.gl_pathv[i], "r");
        char line[256];
        while (status != NULL && fgets(line, sizeof line, status) != NULL) {
            if (strncmp(line, "SigBlk:", strlen("SigBlk:")) == 0) {
                count += (strtoull(line + strlen("SigBlk:"), NULL, 16) >> (number - 1) & 1) == 0;
            }
        }
        EXPECT(status == NULL || fclose(status) == 0, "fclose failed");
    }
    globfree(&threads);
    return count;
}

static void signals(void)
{
    static const int handled[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGHUP};
    static char memory[1 << 16];
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    stack_t stack = {.ss_sp = memory, .ss_size = sizeof memory};
    stack_t earlier_stack;
    EXPECT(pthread_sigmask(SIG_SETMASK, &mask, NULL) == 0, "pthread_sigmask failed");
    EXPECT(sigaltstack(&stack, &earlier_stack) == 0, "sigaltstack failed");
    for (int i = 0; i < COUNT_OF(handled); i++) {
        EXPECT(signal(handled[i], on_signal) != SIG_ERR, "signal failed");
    }
    const int takers = threads_that_take(SIGUSR2);

    on_host();

    for (int i = 0; i < COUNT_OF(handled); i++) {
        EXPECT(signal(handled[i], SIG_DFL) == on_signal, "signal %d was taken", handled[i]);
    }
    EXPECT(sigaltstack(&earlier_stack, &stack) == 0 && stack.ss_sp == memory, "another stack");
    EXPECT(pthread_sigmask(SIG_SETMASK, NULL, &mask) == 0, "pthread_sigmask failed");
    for (int number = 1; number < SIGRTMIN; number++) {
        EXPECT(sigismember(&mask, number) == (number == SIGUSR1), "the mask of signal %d", number);
    }
    EXPECT(threads_that_take(SIGUSR2) == takers, "a new thread takes the program's signals");
}

/* The traps stay on for MPI_Finalize. */
static void traps(void)
{
    EXPECT(feclearexcept(FE_ALL_EXCEPT) == 0 && feenableexcept(TRAPS) != -1, "no traps");
    on_host();
    call_on(MEMORY);
    EXPECT(fegetexcept() == TRAPS, "the traps have changed");
}

static void flags(void)
{
    volatile double tiny = 1e-300;
    EXPECT(feclearexcept(FE_ALL_EXCEPT) == 0 && fesetround(FE_UPWARD) == 0, "no modes");
    tiny = tiny * tiny;
    on_host();
    EXPECT(fetestexcept(TRAPS | FE_UNDERFLOW) == FE_UNDERFLOW, "the flags have changed");
    volatile double one = 1;
    EXPECT(one + tiny > one, "the rounding has changed");
}

static void locale(void)
{
    EXPECT(setlocale(LC_NUMERIC, "comma") != NULL, "there is no such locale");
    on_host();
    EXPECT(strcmp(localeconv()->decimal_point, ",") == 0, "the locale has changed");
}

static void environment(void)
{
    int count = 0;
    while (environ[count] != NULL) {
        count++;
    }
    const size_t bytes = (size_t)(count + 1) * sizeof *environ;
    char **before = memcpy(allocate_array(count, sizeof *environ), environ, bytes);
    on_host();
    for (int i = 0; i <= count; i++) {
        EXPECT(environ[i] == before[i], "the environment has changed at %s", environ[i]);
    }
    free(before);
}

static void *volatile watched_page;
static volatile bool open_mpi_has_heard, ucx_has_heard;

static void on_release(void *address, size_t bytes, void *unused, bool from_allocator)
{
    (void)bytes, (void)unused, (void)from_allocator;
    open_mpi_has_heard |= address == watched_page;
}

static void on_unmapped(ucm_event_type_t type, ucm_event_t *event, void *unused)
{
    (void)type, (void)unused;
    ucx_has_heard |= event->vm_unmapped.address == watched_page;
}

static void unmap_a_page(void)
{
    watched_page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    open_mpi_has_heard = ucx_has_heard = false;
    EXPECT(watched_page != MAP_FAILED && munmap(watched_page, 1) == 0, "no page");
}

/* Listens as the registration cache of one of Open MPI's networks does. */
static void open_mpi_hears_munmap(void)
{
    typedef __typeof__(on_release) callback_t;
    int (*open_framework)(void *, int) = dlsym(RTLD_DEFAULT, "mca_base_framework_open");
    int (*subscribe)(callback_t *, void *) = dlsym(RTLD_DEFAULT, "opal_mem_hooks_register_release");
    int (*unsubscribe)(callback_t *) = dlsym(RTLD_DEFAULT, "opal_mem_hooks_unregister_release");
    EXPECT(open_framework(dlsym(RTLD_DEFAULT, "opal_memory_base_framework"), 0) == 0 &&
               subscribe(on_release, NULL) == 0,
           "Open MPI has no memory hooks");
    on_host();
    unmap_a_page();
    EXPECT(open_mpi_has_heard, "Open MPI has not heard of a munmap");
    EXPECT(unsubscribe(on_release) == 0, "the callback was gone");
}

/* Listens as UCX's registration cache does, which is not made if that is refused. */
static void ucx_hears_munmap(void)
{
    on_host();
    if (UCX(ucm_set_event_handler)(UCM_EVENT_VM_UNMAPPED, 0, on_unmapped, NULL) != UCS_OK) {
        puts("UCX has no cache");
        return;
    }
    unmap_a_page();
    EXPECT(ucx_has_heard, "UCX has not heard of a munmap");
    UCX(ucm_unset_event_handler)(UCM_EVENT_VM_UNMAPPED, on_unmapped, NULL);
    puts("UCX has a cache");
}

static void *unmap_pages(void *start)
{
    pthread_barrier_wait(start);
    for (int i = 0; i < 20000; i++) {
        void *page = mmap(NULL, 1, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        EXPECT(page != MAP_FAILED && munmap(page, 1) == 0, "no page");
    }
    return NULL;
}

/* They collide in UCX's cache. They have no malloc arena yet, and making one calls munmap too. */
static void new_threads_unmap_at_once(void)
{
    on_host();
    pthread_t threads[4];
    pthread_barrier_t start;
    EXPECT(pthread_barrier_init(&start, NULL, COUNT_OF(threads)) == 0, "no barrier");
    for (int i = 0; i < COUNT_OF(threads); i++) {
        EXPECT(pthread_create(&threads[i], NULL, unmap_pages, &start) == 0, "no thread");
    }
    for (int i = 0; i < COUNT_OF(threads); i++) {
        EXPECT(pthread_join(threads[i], NULL) == 0, "a thread was lost");
    }
    pthread_barrier_destroy(&start);
    on_host();
}

/* It waits for the folder that rank 0 makes after MPI_Finalize, and gives that rank time to exit.
 */
static void last_rank_is_late(void)
{
    const char *marker = getenv("FINALIZED");
    EXPECT(marker != NULL, "FINALIZED names no folder");
    if (world_rank == world_size - 1) {
        const double deadline = MPI_Wtime() + MOST_SECONDS;
        while (access(marker, F_OK) != 0) {
            EXPECT(MPI_Wtime() < deadline, "rank 0 is still in MPI_Finalize");
            usleep(10000);
        }
        usleep(500000);
    }
}

/* The root needs nothing more of the late rank, and goes on to MPI_Finalize. */
static void root_leaves_first(void)
{
    const trial_t bcast = {BCAST, MPI_COMM_WORLD, LATE_COUNT, .output = HOST};
    run_trial(bcast);
    on_host();
    MPI_Barrier(MPI_COMM_WORLD);
    last_rank_is_late();
    for (int i = 0; i < 3; i++) {
        run_trial(bcast);
    }
}

#ifdef WITH_CUDA

static void on_device(void)
{
    call_on(DEVICE);
}

static void every_function_on_device(void)
{
    every_function_on(DEVICE);
}

/* Long enough to use up the sender's credit. */
static void bcast_on_device(void)
{
    run_trial((trial_t){BCAST, MPI_COMM_WORLD, 16 * COUNT, .output = DEVICE});
}

static void devices_are_chosen_late(void)
{
    int count;
    on_host();
    EXPECT(cuDeviceGetCount(&count) == CUDA_ERROR_NOT_INITIALIZED, "a host call started CUDA");
    EXPECT(setenv("CUDA_VISIBLE_DEVICES", "1", 1) == 0, "setenv failed");
    CUDA_OK(cuInit(0));
    CUDA_OK(cuDeviceGetCount(&count));
    EXPECT(count == 1, "there are %d devices", count);
}

static void on_two_gpus(void)
{
    for (int round = 0; round < 4; round++) {
        use_gpu(world_rank + round % 2);
        on_device();
    }
}

static void drop_context(void)
{
    CUDA_OK(cuCtxSetCurrent(NULL));
}

/* The first GPU data arrives while the last rank polls for another call. */
static void polled_without_context(void)
{
    MPI_Comm other = fresh_comm();
    use_gpu(world_rank);
    run_t *run =
        trial_prepare((trial_t){ALLREDUCE, MPI_COMM_WORLD, COUNT, .form = NONBLOCKING,
                                .input = DEVICE, .output = DEVICE, .before = drop_context});
    trial_start(run);
    for (int round = 0; round < 10; round++) {
        run_trial((trial_t){ALLREDUCE, other, COUNT, .input = HOST});
    }
    trial_finish(run);
    trial_free(run);
    MPI_Comm_free(&other);
}

static void await(ucp_worker_h worker, ucs_status_ptr_t request)
{
    EXPECT(!UCS_PTR_IS_ERR(request), "a request of the other library's failed");
    const double deadline = MPI_Wtime() + MOST_SECONDS;
    while (request != NULL && UCX(ucp_request_check_status)(request) == UCS_INPROGRESS) {
        UCX(ucp_worker_progress)(worker);
        EXPECT(MPI_Wtime() < deadline, "a request of the other library's is stuck");
    }
    if (request != NULL) {
        UCX(ucp_request_free)(request);
    }
}

/* Like MPI_Barrier, while the peer may still need this worker. */
static void meet(ucp_worker_h worker)
{
    MPI_Request barrier;
    MPI_Ibarrier(MPI_COMM_WORLD, &barrier);
    const double deadline = MPI_Wtime() + MOST_SECONDS;
    for (int done = 0; !done; MPI_Test(&barrier, &done, MPI_STATUS_IGNORE)) {
        UCX(ucp_worker_progress)(worker);
        EXPECT(MPI_Wtime() < deadline, "the peer is stuck");
    }
}

static ucp_ep_h connect_to_peer(ucp_worker_h worker)
{
    ucp_address_t *own;
    size_t bytes;
    char peers[4096];
    UCX_OK(ucp_worker_get_address, worker, &own, &bytes);
    MPI_Sendrecv(own, (int)bytes, MPI_BYTE, world_rank ^ 1, 0, peers, sizeof peers, MPI_BYTE,
                 world_rank ^ 1, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    UCX(ucp_worker_release_address)(worker, own);
    const ucp_ep_params_t params = {.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS,
                                    .address = (ucp_address_t *)peers};
    ucp_ep_h endpoint;
    UCX_OK(ucp_ep_create, worker, &params, &endpoint);
    return endpoint;
}

/* It swaps GPU buffers with the peer. UCX 1.22.0 then closes all its mappings of that peer. */
static void another_library_closes_an_endpoint(void)
{
    on_device();
    on_host(); /* Loads UCX, which ranks on mapped GPUs do without. */
    const ucp_params_t features = {.field_mask = UCP_PARAM_FIELD_FEATURES,
                                   .features = UCP_FEATURE_TAG};
    const ucp_request_param_t plain = {0};
    ucp_context_h context;
    ucp_worker_h worker;
    UCX_OK(ucp_init_version, UCP_API_MAJOR, UCP_API_MINOR, &features, NULL, &context);
    UCX_OK(ucp_worker_create, context, &(ucp_worker_params_t){0}, &worker);
    ucp_ep_h endpoint = connect_to_peer(worker);
    buffer_t buffer = buffer_create(DEVICE, (size_t)2 * COUNT, 0);
    const uint64_t imports = device_counter("imports");
    ucs_status_ptr_t receive = UCX(ucp_tag_recv_nbx)(worker, buffer.data, COUNT, 0, 0, &plain);
    await(worker, UCX(ucp_tag_send_nbx)(endpoint, buffer.data + COUNT, COUNT, 0, &plain));
    await(worker, receive);
    EXPECT(device_counter("imports") > imports, "the other library did not use CUDA IPC");
    await(worker, UCX(ucp_ep_close_nbx)(endpoint, &plain));
    meet(worker);
    UCX(ucp_worker_destroy)(worker);
    UCX(ucp_cleanup)(context);
    on_device();
    buffer_free(&buffer);
}

#endif

int main(int argc, char **argv)
{
    const test_t tests[] = {
        {"on_host", on_host},
        {"every_function", every_function},
        {"ucx_is_not_loaded", ucx_is_not_loaded},
        {"signals", signals},
        {"traps", traps},
        {"flags", flags},
        {"locale", locale},
        {"environment", environment},
        {"open_mpi_hears_munmap", open_mpi_hears_munmap},
        {"ucx_hears_munmap", ucx_hears_munmap},
        {"new_threads_unmap_at_once", new_threads_unmap_at_once},
        {"last_rank_is_late", last_rank_is_late},
        {"root_leaves_first", root_leaves_first},
#ifdef WITH_CUDA
        {"on_device", on_device},
        {"every_function_on_device", every_function_on_device},
        {"bcast_on_device", bcast_on_device},
        {"devices_are_chosen_late", devices_are_chosen_late},
        {"on_two_gpus", on_two_gpus},
        {"polled_without_context", polled_without_context},
        {"another_library_closes_an_endpoint", another_library_closes_an_endpoint},
#endif
    };
    const int status = run_tests(argc, argv, tests, COUNT_OF(tests));
    const char *marker = getenv("FINALIZED");
    if (marker != NULL && world_rank == 0 && mkdir(marker, S_IRWXU) != 0) {
        return EXIT_FAILURE;
    }
    return status;
}
