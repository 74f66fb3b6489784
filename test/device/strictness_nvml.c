/* NVML finds the driver's devices, and reports the links that GPURING_SIM_NVLINKS asks for. */
#include "nvml/nvml.h"
#include "strictness.h"
#include "support.h"

#include <stdio.h>
#include <string.h>

/* The driver's device 0 must be the third board. */
static nvmlDevice_t find_device(void)
{
    char text[64];
    char start[16];
    CUuuid uuid;
    nvmlDevice_t third;
    nvmlDevice_t found;
    OK(cuDeviceGetPCIBusId(text, sizeof text, 0));
    EXPECT(NVML_ERROR_UNINITIALIZED, nvmlDeviceGetHandleByPciBusId_v2(text, &found));
    OK(nvmlInit_v2());
    OK(nvmlDeviceGetHandleByIndex_v2(2, &third));
    OK(nvmlDeviceGetHandleByPciBusId_v2(text, &found));
    assert_ptr_equal(found, third);

    OK(cuDeviceGetUuid(&uuid, 0));
    snprintf(start, sizeof start, "GPU-%02hhx%02hhx", uuid.bytes[0], uuid.bytes[1]);
    OK(nvmlDeviceGetUUID(third, text, sizeof text));
    assert_memory_equal(text, start, strlen(start));
    found = NULL;
    OK(nvmlDeviceGetHandleByUUID(text, &found));
    assert_ptr_equal(found, third);

    EXPECT(NVML_ERROR_NOT_FOUND, nvmlDeviceGetHandleByUUID(start, &found));
    EXPECT(NVML_ERROR_INVALID_ARGUMENT, nvmlDeviceGetHandleByUUID(NULL, &found));
    EXPECT(NVML_ERROR_NOT_FOUND, nvmlDeviceGetHandleByPciBusId_v2("0000:01:00.0", &found));
    EXPECT(NVML_ERROR_INVALID_ARGUMENT, nvmlDeviceGetHandleByPciBusId_v2("none", &found));
    return third;
}

/* Prints the result and the state for three links. */
void list_links(const char *unused)
{
    (void)unused;
    OK(cuInit(0));
    nvmlDevice_t device = find_device();
    for (unsigned link = 0; link < 3; link++) {
        nvmlEnableState_t state = NVML_FEATURE_DISABLED;
        const nvmlReturn_t result = nvmlDeviceGetNvLinkState(device, link, &state);
        printf("%d:%d ", (int)result, (int)state);
    }
}

TEST(links_follow_the_setting)
{
    const char *const cases[][2] = {{"GPURING_SIM_NVLINKS=2", "0:1 0:1 2:0 "},
                                    {"GPURING_SIM_NVLINKS=0", "3:0 3:0 3:0 "}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        EXPECT_ROLE("list_links", "", "GPURING_SIM_DEVICES=3", "CUDA_VISIBLE_DEVICES=2",
                    cases[i][0]);
        assert_string_equal(role_output, cases[i][1]);
    }
}

int test_nvml(void)
{
    const struct CMUnitTest nvml[] = {cmocka_unit_test(links_follow_the_setting)};
    return cmocka_run_group_tests(nvml, NULL, NULL);
}
