#include "harness.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdio.h>

enum {
    GUARD_BYTES = 256,
    PATTERN = 0xa5,
    EXIT_SKIPPED = 77
};

int world_rank, world_size;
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
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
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

uint64_t device_counter(const char *name)
{
    uint64_t (*counter)(const char *) =
        (__typeof__(counter))dlsym(RTLD_DEFAULT, "gpuring_sim_counter");
    if (counter == NULL) {
        MPI_Finalize();
        exit(EXIT_SKIPPED);
    }
    const uint64_t value = counter(name);
    EXPECT(value != UINT64_MAX, "there is no counter %s", name);
    return value;
}

#ifdef WITH_CUDA

void use_gpu(int ordinal)
{
    int count;
    CUdevice device;
    CUcontext primary;
    CUDA_OK(cuInit(0));
    CUDA_OK(cuDeviceGetCount(&count));
    CUDA_OK(cuDeviceGet(&device, ordinal % count));
    CUDA_OK(cuDevicePrimaryCtxRetain(&primary, device));
    CUDA_OK(cuCtxSetCurrent(primary));
}

static char *gpu_allocate(memory_t memory, size_t bytes)
{
    CUcontext current = NULL;
    if (cuCtxGetCurrent(&current) != CUDA_SUCCESS || current == NULL) {
        use_gpu(world_rank);
    }
    CUdeviceptr address;
    CUDA_OK(memory == MANAGED ? cuMemAllocManaged(&address, bytes, CU_MEM_ATTACH_GLOBAL)
                              : cuMemAlloc(&address, bytes));
    return (char *)address;
}

/* An upload may still be running when this returns, which MPI must allow for. */
static void gpu_copy(void *to, const void *from, size_t bytes)
{
    CUDA_OK(cuMemcpy((CUdeviceptr)to, (CUdeviceptr)from, bytes));
}

static void gpu_free(char *memory)
{
    CUDA_OK(cuMemFree((CUdeviceptr)memory));
}

#else

#define gpu_allocate(memory, bytes) (give_up(__FILE__, __LINE__, "built without CUDA"), NULL)
#define gpu_copy memcpy
#define gpu_free free

#endif

static size_t total_bytes(const buffer_t *buffer)
{
    return buffer->guard + buffer->bytes + GUARD_BYTES;
}

buffer_t buffer_create(memory_t memory, size_t bytes, size_t offset)
{
    buffer_t buffer = {.memory = memory, .bytes = bytes, .guard = GUARD_BYTES + offset};
    const size_t total = total_bytes(&buffer);
    char *expected = malloc(total);
    char *data = memory == HOST ? malloc(total) : gpu_allocate(memory, total);
    EXPECT(expected != NULL && data != NULL, "out of memory");
    memset(expected, PATTERN, total);
    buffer.expected = expected + buffer.guard;
    buffer.data = data + buffer.guard;
    return buffer;
}

static void copy(const buffer_t *buffer, void *to, const void *from, size_t bytes)
{
    if (buffer->memory == HOST) {
        memcpy(to, from, bytes);
    } else if (bytes > 0) {
        gpu_copy(to, from, bytes);
    }
}

void buffer_upload(const buffer_t *buffer)
{
    copy(buffer, buffer->data - buffer->guard, (char *)buffer->expected - buffer->guard,
         total_bytes(buffer));
}

void buffer_accept(buffer_t *buffer, size_t from)
{
    copy(buffer, (char *)buffer->expected + from, buffer->data + from, buffer->bytes - from);
}

void buffer_check_and_free(buffer_t *buffer)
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
    free(expected);
    if (buffer->memory == HOST) {
        free(data);
    } else {
        gpu_free(data);
    }
}
