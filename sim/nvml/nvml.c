/* Enough of NVML for UCX and gpuring to find the boards and how they are connected. */
#include "nvml/nvml.h"

#include "common/machine.h"
#include "common/support.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

#define ALIAS(name, target) \
    extern __typeof__(target)(name) __attribute__((alias(#target), visibility("default")))

enum {
    SWITCH_BUS = PCI_FIRST_BUS + MAX_BOARDS,
};

static atomic_int users;
static bool configured;

const char *nvmlErrorString(nvmlReturn_t result)
{
    static const char *const texts[] = {
        [NVML_SUCCESS] = "Success",
        [NVML_ERROR_UNINITIALIZED] = "Uninitialized",
        [NVML_ERROR_INVALID_ARGUMENT] = "Invalid Argument",
        [NVML_ERROR_NOT_SUPPORTED] = "Not Supported",
        [NVML_ERROR_NOT_FOUND] = "Not Found",
        [NVML_ERROR_INSUFFICIENT_SIZE] = "Insufficient Size",
    };
    return result < COUNT_OF(texts) && texts[result] != NULL ? texts[result] : "Unknown Error";
}

static void configure(void)
{
    configured = machine_configure();
}

nvmlReturn_t nvmlInit_v2(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    REQUIRE(pthread_once(&once, configure) == 0 && configured, NVML_ERROR_INVALID_ARGUMENT);
    users++;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlShutdown(void)
{
    REQUIRE(users > 0, NVML_ERROR_UNINITIALIZED);
    users--;
    return NVML_SUCCESS;
}

/* A handle is its board's index plus one. */
static unsigned board_of(nvmlDevice_t device)
{
    return (unsigned)((uintptr_t)device - 1);
}

static nvmlReturn_t check_query(unsigned board, const void *answer)
{
    REQUIRE(users > 0, NVML_ERROR_UNINITIALIZED);
    REQUIRE(board < (unsigned)machine.boards && answer != NULL, NVML_ERROR_INVALID_ARGUMENT);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count)
{
    REQUIRE(users > 0, NVML_ERROR_UNINITIALIZED);
    REQUIRE(count != NULL, NVML_ERROR_INVALID_ARGUMENT);
    *count = (unsigned)machine.boards;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    TRY(check_query(index, device));
    *device = (nvmlDevice_t)((uintptr_t)index + 1);
    return NVML_SUCCESS;
}

static nvmlReturn_t check_search(const char *name, const nvmlDevice_t *device)
{
    REQUIRE(users > 0, NVML_ERROR_UNINITIALIZED);
    REQUIRE(name != NULL && device != NULL, NVML_ERROR_INVALID_ARGUMENT);
    return NVML_SUCCESS;
}

/* CUDA writes the domain with four digits, and NVML with eight. */
nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *bus_id, nvmlDevice_t *device)
{
    unsigned domain;
    unsigned bus;
    unsigned slot;
    TRY(check_search(bus_id, device));
    REQUIRE(sscanf(bus_id, "%8x:%2x:%2x", &domain, &bus, &slot) == 3, NVML_ERROR_INVALID_ARGUMENT);
    const unsigned board = bus - PCI_FIRST_BUS;
    REQUIRE(domain == PCI_DOMAIN && board < (unsigned)machine.boards && slot == 0,
            NVML_ERROR_NOT_FOUND);
    return nvmlDeviceGetHandleByIndex_v2(board, device);
}

nvmlReturn_t nvmlDeviceGetHandleByUUID(const char *uuid, nvmlDevice_t *device)
{
    TRY(check_search(uuid, device));
    for (int board = 0; board < machine.boards; board++) {
        char text[UUID_TEXT_BYTES];
        board_uuid_text(board, text);
        if (strcmp(text, uuid) == 0) {
            return nvmlDeviceGetHandleByIndex_v2((unsigned)board, device);
        }
    }
    return NVML_ERROR_NOT_FOUND;
}

static nvmlReturn_t give_text(const char *text, char *buffer, unsigned length)
{
    REQUIRE(strlen(text) < length, NVML_ERROR_INSUFFICIENT_SIZE);
    memcpy(buffer, text, strlen(text) + 1);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned length)
{
    TRY(check_query(board_of(device), name));
    return give_text(BOARD_NAME, name, length);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned length)
{
    char text[UUID_TEXT_BYTES];
    TRY(check_query(board_of(device), uuid));
    board_uuid_text((int)board_of(device), text);
    return give_text(text, uuid, length);
}

static void describe_bus(uint8_t bus, nvmlPciInfo_t *pci)
{
    *pci = (nvmlPciInfo_t){.domain = PCI_DOMAIN, .bus = bus};
    snprintf(pci->busIdLegacy, sizeof pci->busIdLegacy, "%04X:%02X:00.0", PCI_DOMAIN, bus);
    snprintf(pci->busId, sizeof pci->busId, "0000%s", pci->busIdLegacy);
}

nvmlReturn_t nvmlDeviceGetPciInfo_v3(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
    TRY(check_query(board_of(device), pci));
    describe_bus(PCI_FIRST_BUS + board_of(device), pci);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNvLinkRemotePciInfo_v2(nvmlDevice_t device, unsigned link,
                                                 nvmlPciInfo_t *pci)
{
    TRY(check_query(board_of(device), pci));
    REQUIRE(link < board_nvlinks((int)board_of(device)), NVML_ERROR_INVALID_ARGUMENT);
    describe_bus(machine.has_nvlink_pairs ? PCI_FIRST_BUS + (board_of(device) ^ 1) : SWITCH_BUS,
                 pci);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNvLinkRemoteDeviceType(nvmlDevice_t device, unsigned link, int *type)
{
    TRY(check_query(board_of(device), type));
    REQUIRE(link < board_nvlinks((int)board_of(device)), NVML_ERROR_INVALID_ARGUMENT);
    *type = machine.has_nvlink_pairs ? NVML_NVLINK_DEVICE_TYPE_GPU : NVML_NVLINK_DEVICE_TYPE_SWITCH;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetTopologyCommonAncestor(nvmlDevice_t first, nvmlDevice_t second,
                                                 int *level)
{
    TRY(check_query(board_of(first), level));
    TRY(check_query(board_of(second), level));
    const bool share_bridge =
        board_host_bridge((int)board_of(first)) == board_host_bridge((int)board_of(second));
    *level = share_bridge ? NVML_TOPOLOGY_HOSTBRIDGE : NVML_TOPOLOGY_SYSTEM;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link, nvmlEnableState_t *state)
{
    TRY(check_query(board_of(device), state));
    REQUIRE(board_nvlinks((int)board_of(device)) > 0, NVML_ERROR_NOT_SUPPORTED);
    REQUIRE(link < machine.nvlinks, NVML_ERROR_INVALID_ARGUMENT);
    *state = NVML_FEATURE_ENABLED;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t *values)
{
    TRY(check_query(board_of(device), values));
    for (int i = 0; i < count; i++) {
        const bool known = values[i].fieldId == NVML_FI_DEV_NVLINK_LINK_COUNT;
        values[i].nvmlReturn = known ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
        values[i].valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
        values[i].value = known ? board_nvlinks((int)board_of(device)) : 0;
    }
    return NVML_SUCCESS;
}

/* No NVLink fabric spans hosts. */
nvmlReturn_t nvmlDeviceGetGpuFabricInfoV(nvmlDevice_t device, void *fabric)
{
    TRY(check_query(board_of(device), fabric));
    return NVML_ERROR_NOT_SUPPORTED;
}

ALIAS(nvmlInit, nvmlInit_v2);
ALIAS(nvmlDeviceGetCount, nvmlDeviceGetCount_v2);
ALIAS(nvmlDeviceGetHandleByIndex, nvmlDeviceGetHandleByIndex_v2);
ALIAS(nvmlDeviceGetHandleByPciBusId, nvmlDeviceGetHandleByPciBusId_v2);
ALIAS(nvmlDeviceGetGpuFabricInfo, nvmlDeviceGetGpuFabricInfoV);
ALIAS(nvmlDeviceGetNvLinkRemotePciInfo, nvmlDeviceGetNvLinkRemotePciInfo_v2);
