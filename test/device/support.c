#include "support.h"

#include "cuda/image.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum {
    EXIT_SKIP = 77,
    PATIENCE_SECONDS = 30,
    MAX_SETTINGS = 1024,
};

char role_output[4096];

void require_device(void)
{
    const CUresult status = cuInit(0);
    if (status != CUDA_SUCCESS) {
        fprintf(stderr, "cuInit returned %d\n", status);
        exit(status == CUDA_ERROR_NO_DEVICE ? EXIT_SKIP : EXIT_FAILURE);
    }
}

void require_two_devices(void)
{
    int count;
    OK(cuDeviceGetCount(&count));
    if (count < 2) {
        skip();
    }
}

void require_peers(void)
{
    int possible;
    require_two_devices();
    OK(cuDeviceCanAccessPeer(&possible, 1, 0));
    if (!possible) {
        skip();
    }
}

CUcontext new_context(CUdevice device)
{
    CUcontext context;
    OK(cuInit(0));
#if CUDA_VERSION >= 13000
    OK(cuCtxCreate(&context, NULL, 0, device));
#else
    OK(cuCtxCreate(&context, 0, device));
#endif
    return context;
}

int enter_context(void **state)
{
    *state = new_context(0);
    return 0;
}

int leave_context(void **state)
{
    return cuCtxDestroy(*state);
}

CUstream new_stream(unsigned flags)
{
    CUstream stream;
    OK(cuStreamCreate(&stream, flags));
    return stream;
}

CUevent new_event(void)
{
    CUevent event;
    OK(cuEventCreate(&event, CU_EVENT_DISABLE_TIMING));
    return event;
}

CUdeviceptr new_device_buffer(size_t bytes, unsigned char fill)
{
    CUdeviceptr buffer;
    OK(cuMemAlloc(&buffer, bytes));
    OK(cuMemsetD8(buffer, fill, bytes));
    OK(cuStreamSynchronize(CU_STREAM_LEGACY));
    return buffer;
}

unsigned char *new_pinned_buffer(size_t bytes, unsigned char fill)
{
    void *buffer;
    OK(cuMemHostAlloc(&buffer, bytes, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));
    return memset(buffer, fill, bytes);
}

void expect_host_bytes(const unsigned char *buffer, size_t bytes, unsigned char value)
{
    for (size_t i = 0; i < bytes; i++) {
        if (buffer[i] != value) {
            fail_msg("byte %zu is %d, not %d", i, buffer[i], value);
        }
    }
}

void expect_device_bytes(CUdeviceptr buffer, size_t bytes, unsigned char value)
{
    unsigned char *copy = test_malloc(bytes);
    OK(cuMemcpyDtoH(copy, buffer, bytes));
    expect_host_bytes(copy, bytes, value);
    test_free(copy);
}

CUresult poll_event(CUevent event)
{
    CUresult status = CUDA_ERROR_NOT_READY;
    for (const time_t end = time(NULL) + PATIENCE_SECONDS;
         status == CUDA_ERROR_NOT_READY && time(NULL) < end;) {
        status = cuEventQuery(event);
    }
    return status;
}

CUfunction load_kernel(const char *name)
{
    CUmodule module;
    CUfunction kernel;
    OK(cuModuleLoadData(&module, kernels_image));
    OK(cuModuleGetFunction(&kernel, module, name));
    return kernel;
}

CUresult launch(CUfunction kernel, batch_t *batch, unsigned rows, unsigned most_blocks,
                CUstream stream)
{
    const geometry_t geometry = batch_share_blocks(batch, rows, most_blocks);
    return cuLaunchKernel(kernel, geometry.width, geometry.height, 1, geometry.threads, 1, 1, 0,
                          stream, (void *[]){batch}, NULL);
}

CUresult launch_copy(CUfunction kernel, CUdeviceptr to, CUdeviceptr from, size_t bytes,
                     CUstream stream)
{
    batch_t batch = {.rows = {{.bytes = bytes, .destinations = 1, .sources = 1}},
                     .addresses = {to, from}};
    return launch(kernel, &batch, 1, KERNEL_ANY_BLOCKS, stream);
}

void play_role(int argc, char **argv, const role_t *roles, size_t count)
{
    if (argc == 1) {
        return;
    }
    for (size_t i = 0; argc == 3 && i < count; i++) {
        if (strcmp(argv[1], roles[i].name) == 0) {
            OK(setenv("CMOCKA_TEST_ABORT", "1", true));
            OK(setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0}));
            alarm(PATIENCE_SECONDS);
            roles[i].play(argv[2]);
            exit(EXIT_SUCCESS);
        }
    }
    fprintf(stderr, "%s takes no arguments\n", argv[0]);
    exit(EXIT_FAILURE);
}

static int run_self(char **arguments, char **environment)
{
    FILE *output = tmpfile();
    assert_non_null(output);
    posix_spawn_file_actions_t actions;
    OK(posix_spawn_file_actions_init(&actions));
    OK(posix_spawn_file_actions_adddup2(&actions, fileno(output), STDOUT_FILENO));
    OK(posix_spawn_file_actions_adddup2(&actions, fileno(output), STDERR_FILENO));
    pid_t child;
    int status;
    OK(posix_spawn(&child, arguments[0], &actions, NULL, arguments, environment));
    OK(posix_spawn_file_actions_destroy(&actions));
    EXPECT(child, waitpid(child, &status, 0));
    OK(fseek(output, 0, SEEK_SET));
    role_output[fread(role_output, 1, sizeof role_output - 1, output)] = '\0';
    OK(fclose(output));
    return status;
}

int run_role(const char *role, const char *argument, ...)
{
    /* getenv finds the first of two settings of a name. */
    char *environment[MAX_SETTINGS] = {NULL};
    size_t count = 0;
    va_list settings;
    va_start(settings, argument);
    while ((environment[count] = va_arg(settings, char *)) != NULL) {
        count++;
    }
    va_end(settings);
    for (char **inherited = environ; *inherited != NULL; inherited++) {
        assert_true(count + 1 < MAX_SETTINGS);
        environment[count++] = *inherited;
    }
    return run_self((char *[]){"/proc/self/exe", (char *)role, (char *)argument, NULL},
                    environment);
}

const char *handle_to_text(CUipcMemHandle handle)
{
    static char text[2 * sizeof handle + 1];
    for (size_t i = 0; i < sizeof handle; i++) {
        sprintf(&text[2 * i], "%02hhx", handle.reserved[i]);
    }
    return text;
}

CUipcMemHandle handle_from_text(const char *text)
{
    CUipcMemHandle handle;
    for (size_t i = 0; i < sizeof handle; i++) {
        EXPECT(1, sscanf(&text[2 * i], "%2hhx", (unsigned char *)&handle.reserved[i]));
    }
    return handle;
}
