#include "driver/devices.h"

#include "common/machine.h"
#include "driver/call.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ATTRIBUTE_MPS_ENABLED = 133 /* which toolkits before 12.3 lack */
};

static int boards[MAX_BOARDS];
static int device_count;

/* The board that an entry of CUDA_VISIBLE_DEVICES names by index or by its UUID's start, or -1. */
static int board_named(const char *entry, size_t length)
{
    for (int board = 0; board < machine.boards; board++) {
        char name[UUID_TEXT_BYTES];
        board_uuid_text(board, name);
        if (length > strlen("GPU-") && strncmp(entry, name, length) == 0) {
            return board;
        }
        if ((size_t)sprintf(name, "%d", board) == length && strncmp(entry, name, length) == 0) {
            return board;
        }
    }
    return -1;
}

/* As in NVIDIA's driver, the list ends at an entry that names nothing, and may not repeat. */
static CUresult select_boards(const char *list)
{
    for (unsigned seen = 0; *list != '\0'; list += *list == ',') {
        list += strspn(list, " ");
        const size_t length = strcspn(list, ",");
        const int board = board_named(list, length);
        if (board < 0) {
            break;
        }
        REQUIRE((seen & 1U << board) == 0, CUDA_ERROR_INVALID_DEVICE);
        seen |= 1U << board;
        boards[device_count++] = board;
        list += length;
    }
    return CUDA_SUCCESS;
}

CUresult devices_configure(void)
{
    const char *visible = getenv("CUDA_VISIBLE_DEVICES");
    if (visible != NULL) {
        TRY(select_boards(visible));
    } else {
        for (; device_count < machine.boards; device_count++) {
            boards[device_count] = device_count;
        }
    }
    return device_count > 0 ? CUDA_SUCCESS : CUDA_ERROR_NO_DEVICE;
}

CUresult device_check(CUdevice device)
{
    return device >= 0 && device < device_count ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

int device_board(CUdevice device)
{
    return boards[device];
}

CUresult cuDriverGetVersion(int *driverVersion)
{
    REQUIRE_VALID(driverVersion != NULL);
    *driverVersion = CUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int *count)
{
    ENTER(NEEDS_INIT);
    REQUIRE_VALID(count != NULL);
    *count = device_count;
    return CUDA_SUCCESS;
}

/* The checks of a query about a device. */
static CUresult check_query(const void *answer, CUdevice device)
{
    REQUIRE_VALID(answer != NULL);
    return device_check(device);
}

CUresult cuDeviceGet(CUdevice *device, int ordinal)
{
    ENTER(NEEDS_INIT);
    TRY(check_query(device, ordinal));
    *device = ordinal;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char *name, int len, CUdevice dev)
{
    ENTER(NEEDS_INIT);
    TRY(check_query(name, dev));
    REQUIRE_VALID(len > 0);
    snprintf(name, (size_t)len, BOARD_NAME);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid *uuid, CUdevice dev)
{
    ENTER(NEEDS_INIT);
    TRY(check_query(uuid, dev));
    board_uuid(boards[dev], (unsigned char *)uuid->bytes);
    return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(size_t *bytes, CUdevice dev)
{
    ENTER(NEEDS_INIT);
    TRY(check_query(bytes, dev));
    *bytes = BOARD_MEMORY_BYTES;
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetPCIBusId(char *pciBusId, int len, CUdevice dev)
{
    ENTER(NEEDS_INIT);
    TRY(check_query(pciBusId, dev));
    REQUIRE_VALID(len > 0);
    snprintf(pciBusId, (size_t)len, "%04X:%02X:00.0", PCI_DOMAIN, PCI_FIRST_BUS + boards[dev]);
    return CUDA_SUCCESS;
}

CUresult cuDeviceGetByPCIBusId(CUdevice *dev, const char *pciBusId)
{
    ENTER(NEEDS_INIT);
    unsigned domain;
    unsigned bus;
    REQUIRE_VALID(dev != NULL && pciBusId != NULL);
    REQUIRE_VALID(sscanf(pciBusId, "%8x:%2x:", &domain, &bus) == 2);
    for (CUdevice device = 0; device < device_count; device++) {
        if (domain == PCI_DOMAIN && (int)bus == PCI_FIRST_BUS + boards[device]) {
            *dev = device;
            return CUDA_SUCCESS;
        }
    }
    return CUDA_ERROR_INVALID_DEVICE;
}

/* What is not listed is 0: a feature that the device lacks. */
static const int attributes[CU_DEVICE_ATTRIBUTE_MAX] = {
    [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 8,
    [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 2,
    [CU_DEVICE_ATTRIBUTE_WARP_SIZE] = 32,
    [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR] = 2048,
    [CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK] = MAX_BLOCK_THREADS,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X] = MAX_BLOCK_THREADS,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y] = MAX_BLOCK_THREADS,
    [CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z] = MAX_BLOCK_DEPTH,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X] = INT_MAX,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y] = MAX_GRID_HEIGHT,
    [CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z] = MAX_GRID_HEIGHT,
    [CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK] = MAX_SHARED_BYTES,
    [CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK] = 65536,
    [CU_DEVICE_ATTRIBUTE_MAX_PITCH] = INT_MAX,
    [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = 1000000,
    [CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID] = PCI_DOMAIN,
    [CU_DEVICE_ATTRIBUTE_GPU_OVERLAP] = 1,
    [CU_DEVICE_ATTRIBUTE_ASYNC_ENGINE_COUNT] = 2,
    [CU_DEVICE_ATTRIBUTE_CONCURRENT_KERNELS] = 1,
    [CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING] = 1,
    [CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY] = 1,
    [CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM] = 1,
    [CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY] = 1,
    [CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS] = 1,
    [CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED] = 1,
    [CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED] = 1,
};

CUresult cuDeviceGetAttribute(int *pi, CUdevice_attribute attrib, CUdevice dev)
{
    ENTER(NEEDS_INIT);
    TRY(check_query(pi, dev));
    REQUIRE_VALID(attrib > 0 && attrib < CU_DEVICE_ATTRIBUTE_MAX);
    *pi = attributes[attrib];
    if (attrib == CU_DEVICE_ATTRIBUTE_PCI_BUS_ID) {
        *pi = PCI_FIRST_BUS + boards[dev];
    } else if ((int)attrib == ATTRIBUTE_MPS_ENABLED) {
        *pi = machine.has_mps;
    }
    return CUDA_SUCCESS;
}

CUresult cuDeviceComputeCapability(int *major, int *minor, CUdevice dev)
{
    ENTER(NEEDS_INIT);
    TRY(cuDeviceGetAttribute(major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, dev));
    return cuDeviceGetAttribute(minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, dev);
}

CUresult cuDeviceCanAccessPeer(int *canAccessPeer, CUdevice dev, CUdevice peerDev)
{
    ENTER(NEEDS_INIT);
    TRY(check_query(canAccessPeer, dev));
    TRY(device_check(peerDev));
    *canAccessPeer = dev != peerDev;
    return CUDA_SUCCESS;
}
