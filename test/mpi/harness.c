#include "harness.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    GUARD_BYTES = 256,
    PATTERN = 0xa5,
    VMM_ALIGNMENT = 32,     /* less than usual, so that small buffers straddle their mappings too */
    LOCATION_HOST_NUMA = 3, /* toolkits before 12.2 lack its name */
    CURRENT_GPU = -1,
    MEETING_MILLISECONDS = 60000,
    EXIT_SKIPPED = 77
};

const char *const memory_names[] = {"host", "device", "managed",   "pinned",
                                    "pool", "vmm",    "host_pages"};

int world_rank, world_size;
void (*explain_failure)(void);
static _Thread_local char context[256];

void set_context(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(context, sizeof context, format, arguments);
    va_end(arguments);
}

void give_up(const char *file, int line, const char *format, ...)
{
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s:%d: rank %d: %s: %s\n", file, line, world_rank, context, text);
    if (explain_failure != NULL) {
        explain_failure();
    }
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

void *allocate_array(int count, size_t size)
{
    void *array = calloc((size_t)count + 1, size);
    EXPECT(array != NULL, "out of memory");
    return array;
}

int run_tests(int argc, char **argv, const test_t *tests, int count)
{
    int provided;
    const bool threads = argc > 1 && strstr(argv[1], "threads") != NULL;
    MPI_Init_thread(&argc, &argv, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &world_rank);
    MPI_Comm_size(MPI_COMM_WORLD, &world_size);
    EXPECT(argc > 1, "name a test");
    for (int argument = 1; argument < argc; argument++) {
        const test_t *test = tests;
        while (test < tests + count && strcmp(test->name, argv[argument]) != 0) {
            test++;
        }
        EXPECT(test < tests + count, "there is no test %s", argv[argument]);
        set_context("%s", test->name);
        test->run();
    }
    return MPI_Finalize();
}

/* Each arrival adds a byte to a file that is empty when the job starts. */
void meet_outside_mpi(void)
{
    static int meetings;
    meetings++;
    const char *path = getenv("TEST_MEETINGS");
    EXPECT(path != NULL, "TEST_MEETINGS names no file");
    FILE *file = fopen(path, "a");
    EXPECT(file != NULL && fputc('.', file) != EOF && fclose(file) == 0, "cannot write %s", path);
    for (int waited = 0;; waited++) {
        struct stat arrivals;
        EXPECT(stat(path, &arrivals) == 0, "cannot read %s", path);
        if (arrivals.st_size >= (off_t)meetings * world_size) {
            return;
        }
        EXPECT(waited < MEETING_MILLISECONDS, "a rank has not come to meeting %d", meetings);
        usleep(1000);
    }
}

void meet_if(bool is_here)
{
    if (is_here) {
        meet_outside_mpi();
    }
}

MPI_Comm fresh_comm(void)
{
    MPI_Comm comm;
    MPI_Comm_dup(MPI_COMM_WORLD, &comm);
    return comm;
}

MPI_Comm forgiving_comm(void)
{
    signal(SIGPIPE,
           SIG_IGN); /* as docs/troubleshooting.md asks of a program that goes on after errors */
    MPI_Comm comm = fresh_comm();
    MPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    return comm;
}

uint64_t device_counter(const char *name)
{
    const uint64_t value = device_counter_or(name, UINT64_MAX);
    if (value == UINT64_MAX) {
        MPI_Finalize();
        exit(EXIT_SKIPPED);
    }
    return value;
}

uint64_t device_counter_or(const char *name, uint64_t on_a_gpu)
{
    uint64_t (*counter)(const char *) =
        (__typeof__(counter))dlsym(RTLD_DEFAULT, "gpuring_sim_counter");
    if (counter == NULL) {
        return on_a_gpu;
    }
    const uint64_t value = counter(name);
    EXPECT(value != UINT64_MAX, "there is no counter %s", name);
    return value;
}

static size_t total_bytes(const buffer_t *buffer)
{
    return buffer->guard + buffer->bytes + GUARD_BYTES;
}

#ifdef WITH_CUDA

static CUcontext primary_context(int ordinal)
{
    int count;
    CUdevice device;
    CUcontext primary;
    CUDA_OK(cuInit(0));
    CUDA_OK(cuDeviceGetCount(&count));
    CUDA_OK(cuDeviceGet(&device, ordinal % count));
    CUDA_OK(cuDevicePrimaryCtxRetain(&primary, device));
    return primary;
}

void use_gpu(int ordinal)
{
    CUDA_OK(cuCtxSetCurrent(primary_context(ordinal)));
}

static CUcontext current_context(void)
{
    CUcontext current = NULL;
    if (cuCtxGetCurrent(&current) != CUDA_SUCCESS || current == NULL) {
        use_gpu(world_rank);
        CUDA_OK(cuCtxGetCurrent(&current));
    }
    return current;
}

static void leave_context(void)
{
    CUcontext left;
    CUDA_OK(cuCtxPopCurrent(&left));
}

/* The two equal mappings of a VMM buffer. */
typedef struct {
    CUmemAllocationProp properties;
    CUmemLocation user;
    size_t bytes; /* of each */
    size_t slack; /* between the start of the first and the buffer's guard */
} mappings_t;

static mappings_t mappings_of(const buffer_t *buffer)
{
    mappings_t mappings = {.properties.type = CU_MEM_ALLOCATION_TYPE_PINNED,
                           .user.type = CU_MEM_LOCATION_TYPE_DEVICE};
    size_t granule;
    CUDA_OK(cuCtxGetDevice(&mappings.user.id));
    const CUmemLocation host = {.type = (CUmemLocationType)LOCATION_HOST_NUMA};
    mappings.properties.location = buffer->memory == HOST_PAGES ? host : mappings.user;
    CUDA_OK(cuMemGetAllocationGranularity(&granule, &mappings.properties,
                                          CU_MEM_ALLOC_GRANULARITY_MINIMUM));
    mappings.bytes = (total_bytes(buffer) / granule + 1) * granule;
    mappings.slack =
        mappings.bytes - (buffer->guard + buffer->bytes / 2) / VMM_ALIGNMENT * VMM_ALIGNMENT;
    return mappings;
}

static CUdeviceptr vmm_allocate(const buffer_t *buffer)
{
    const mappings_t mappings = mappings_of(buffer);
    const CUmemAccessDesc access = {mappings.user, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
    CUdeviceptr range;
    CUDA_OK(cuMemAddressReserve(&range, 2 * mappings.bytes, 0, 0, 0));
    for (size_t i = 0; i < 2; i++) {
        CUmemGenericAllocationHandle handle;
        CUDA_OK(cuMemCreate(&handle, mappings.bytes, &mappings.properties, 0));
        CUDA_OK(cuMemMap(range + i * mappings.bytes, mappings.bytes, 0, handle, 0));
        CUDA_OK(cuMemRelease(handle));
    }
    CUDA_OK(cuMemSetAccess(range, 2 * mappings.bytes, &access, 1));
    return range + mappings.slack;
}

static void vmm_free(const buffer_t *buffer, CUdeviceptr address)
{
    const mappings_t mappings = mappings_of(buffer);
    const CUdeviceptr range = address - mappings.slack;
    CUDA_OK(cuStreamSynchronize(NULL));
    CUDA_OK(cuMemUnmap(range, mappings.bytes));
    CUDA_OK(cuMemUnmap(range + mappings.bytes, mappings.bytes));
    CUDA_OK(cuMemAddressFree(range, 2 * mappings.bytes));
}

static char *gpu_allocate(buffer_t *buffer, int ordinal)
{
    const size_t bytes = total_bytes(buffer);
    CUdeviceptr address = 0;
    void *pinned = NULL;
    buffer->context = ordinal == CURRENT_GPU ? current_context() : primary_context(ordinal);
    CUDA_OK(cuCtxPushCurrent(buffer->context));
    switch (buffer->memory) {
    case MANAGED:
        CUDA_OK(cuMemAllocManaged(&address, bytes, CU_MEM_ATTACH_GLOBAL));
        break;
    case PINNED:
        CUDA_OK(cuMemAllocHost(&pinned, bytes));
        address = (CUdeviceptr)pinned;
        break;
    case POOL:
        CUDA_OK(cuMemAllocAsync(&address, bytes, NULL));
        break;
    case VMM:
    case HOST_PAGES:
        address = vmm_allocate(buffer);
        break;
    default:
        CUDA_OK(cuMemAlloc(&address, bytes));
    }
    leave_context();
    return (char *)address;
}

/* An upload may still be running when this returns, which MPI must allow for. */
static void gpu_copy(const buffer_t *buffer, void *to, const void *from, size_t bytes)
{
    CUDA_OK(cuCtxPushCurrent(buffer->context));
    CUDA_OK(cuMemcpy((CUdeviceptr)to, (CUdeviceptr)from, bytes));
    leave_context();
}

static void gpu_free(const buffer_t *buffer, char *memory)
{
    CUDA_OK(cuCtxPushCurrent(buffer->context));
    switch (buffer->memory) {
    case PINNED:
        CUDA_OK(cuMemFreeHost(memory));
        break;
    case POOL:
        CUDA_OK(cuMemFreeAsync((CUdeviceptr)memory, NULL));
        break;
    case VMM:
    case HOST_PAGES:
        vmm_free(buffer, (CUdeviceptr)memory);
        break;
    default:
        CUDA_OK(cuMemFree((CUdeviceptr)memory));
    }
    leave_context();
}

#else

#define gpu_allocate(buffer, ordinal) \
    ((void)(ordinal), give_up(__FILE__, __LINE__, "built without CUDA"), NULL)
#define gpu_copy(buffer, to, from, bytes) memcpy(to, from, bytes)
#define gpu_free(buffer, memory) free(memory)

#endif

buffer_t buffer_create_on(int ordinal, memory_t memory, size_t bytes, size_t offset)
{
    buffer_t buffer = {.memory = memory, .bytes = bytes, .guard = GUARD_BYTES + offset};
    const size_t total = total_bytes(&buffer);
    char *expected = malloc(total);
    char *data = memory == HOST ? malloc(total) : gpu_allocate(&buffer, ordinal);
    EXPECT(expected != NULL && data != NULL, "out of memory");
    memset(expected, PATTERN, total);
    buffer.expected = expected + buffer.guard;
    buffer.data = data + buffer.guard;
    return buffer;
}

buffer_t buffer_create(memory_t memory, size_t bytes, size_t offset)
{
    return buffer_create_on(CURRENT_GPU, memory, bytes, offset);
}

static void copy(const buffer_t *buffer, void *to, const void *from, size_t bytes)
{
    if (buffer->memory == HOST || buffer->memory == PINNED) {
        memcpy(to, from, bytes);
    } else if (bytes > 0) {
        gpu_copy(buffer, to, from, bytes);
    }
}

void buffer_upload(const buffer_t *buffer)
{
    copy(buffer, buffer->data - buffer->guard, (char *)buffer->expected - buffer->guard,
         total_bytes(buffer));
}

void buffer_download(const buffer_t *buffer, void *to)
{
    copy(buffer, to, buffer->data, buffer->bytes);
}

void buffer_accept(buffer_t *buffer, size_t from)
{
    copy(buffer, (char *)buffer->expected + from, buffer->data + from, buffer->bytes - from);
}

void buffer_check(const buffer_t *buffer)
{
    enum {
        PIECE_BYTES = 1 << 16
    };
    char *data = buffer->data - buffer->guard;
    char *expected = (char *)buffer->expected - buffer->guard;
    char piece[PIECE_BYTES];
    for (size_t done = 0; done < total_bytes(buffer); done += PIECE_BYTES) {
        const size_t left = total_bytes(buffer) - done;
        const size_t bytes = left < PIECE_BYTES ? left : PIECE_BYTES;
        copy(buffer, piece, data + done, bytes);
        const bool differs = memcmp(piece, expected + done, bytes) != 0;
        for (size_t i = 0; differs && i < bytes; i++) {
            EXPECT(piece[i] == expected[done + i], "byte %td of %zu is 0x%02x, not 0x%02x",
                   (ptrdiff_t)(done + i - buffer->guard), buffer->bytes, (uint8_t)piece[i],
                   (uint8_t)expected[done + i]);
        }
    }
}

void buffer_free(buffer_t *buffer)
{
    free((char *)buffer->expected - buffer->guard);
    if (buffer->memory == HOST) {
        free(buffer->data - buffer->guard);
    } else {
        gpu_free(buffer, buffer->data - buffer->guard);
    }
}

void buffer_check_and_free(buffer_t *buffer)
{
    buffer_check(buffer);
    buffer_free(buffer);
}
