/* What the device's tests share. */
#ifndef TEST_DEVICE_SUPPORT_H
#define TEST_DEVICE_SUPPORT_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <cuda.h>

#include "cuda/batch.h"

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))
#define EXPECT(status, call) assert_int_equal(call, status)
#define OK(call) EXPECT(0, call)
#define READ_ONLY CU_MEM_ACCESS_FLAGS_PROT_READ
#define READ_WRITE CU_MEM_ACCESS_FLAGS_PROT_READWRITE

/* A test that runs in a new context on device 0, whose end frees all that the test made. */
#define IN_CONTEXT(test) cmocka_unit_test_setup_teardown(test, enter_context, leave_context)
#define TEST(name) static void name(void **state __attribute__((unused)))

/* A part that a test runs in a process of its own. Its assertions end that process. */
typedef struct {
    const char *name;
    void (*play)(const char *argument);
} role_t;

/* Exits with 77 if there is no device. */
void require_device(void);
void require_two_devices(void);
void require_peers(void); /* device 1 can reach device 0 */
int enter_context(void **state);
int leave_context(void **state);

/* Also makes it current. */
CUcontext new_context(CUdevice device);
CUstream new_stream(unsigned flags);
CUevent new_event(void);
CUdeviceptr new_device_buffer(size_t bytes, unsigned char fill);
unsigned char *new_pinned_buffer(size_t bytes, unsigned char fill);

/* From the current pool of the stream's device. The stream has yet to allocate it. */
CUdeviceptr new_pool_buffer(size_t bytes, CUstream stream);
CUmemoryPool new_pool(CUdevice device);

CUmemLocation on_device(CUdevice device);
CUmemAccessDesc access_for(CUdevice device, CUmemAccess_flags flags);
CUmemAllocationProp physical_properties(CUdevice device);
size_t granule_bytes(void);

/* A reservation with a mapping of device 0's memory in each granule, which nobody may use yet. */
CUdeviceptr new_mappings(size_t granules);
void map_new_granule(CUdeviceptr address);
void grant_access(CUdeviceptr address, size_t granules, CUdevice device, CUmemAccess_flags flags);
void free_mappings(CUdeviceptr address, size_t granules);

/* CU_MEM_LOCATION_TYPE_HOST_NUMA, which toolkits before 12.2 lack. */
#define ON_HOST ((CUmemLocation){.type = (CUmemLocationType)3})

/* Like new_mappings(1), but of host pages. Skips the test if the driver has no such mappings. */
CUdeviceptr new_host_mapping(void);
void grant_host_access(CUdeviceptr address, CUmemAccess_flags flags);

/* A pointer's attributes. */
typedef struct {
    unsigned type;
    CUcontext context;
    unsigned managed;
    int device;
    unsigned long long id;
    unsigned has_legacy_ipc;
    CUmemoryPool pool;
} description_t;

description_t describe(CUdeviceptr address);

/* Device 0's memory, which has no context and no legacy IPC handle. */
void expect_without_context(CUdeviceptr address);

void expect_host_bytes(const unsigned char *buffer, size_t bytes, unsigned char value);
void expect_device_bytes(CUdeviceptr buffer, size_t bytes, unsigned char value);

/* Queries until the answer is not CUDA_ERROR_NOT_READY, for at most 30 seconds. */
CUresult poll_event(CUevent event);

/* Loads the kernels into the current context. */
CUfunction load_kernel(const char *name);

/* With the product's geometry, and at most `most_blocks` blocks. */
CUresult launch(CUfunction kernel, batch_t *batch, unsigned rows, unsigned most_blocks,
                CUstream stream);
CUresult launch_copy(CUfunction kernel, CUdeviceptr to, CUdeviceptr from, size_t bytes,
                     CUstream stream);

/* If the arguments name a role, plays it and exits. */
void play_role(int argc, char **argv, const role_t *roles, size_t count);

/* Runs a role with further NAME=VALUE settings, ended by NULL. Returns its wait status. */
int run_role(const char *role, const char *argument, ...) __attribute__((sentinel));

/* What the last role wrote to stdout and stderr. */
extern char role_output[4096];
#define EXPECT_ROLE(...)                        \
    do {                                        \
        if (run_role(__VA_ARGS__, NULL) != 0) { \
            fail_msg("%s", role_output);        \
        }                                       \
    } while (0)
#define EXPECT_OUTPUT(text) assert_non_null(strstr(role_output, text))

/* An IPC handle as a role's argument. The text lasts until the next call. */
const char *handle_to_text(CUipcMemHandle handle);
CUipcMemHandle handle_from_text(const char *text);

#endif
