/* The environment variables, each tried in a process of its own. */
#include "strictness.h"
#include "support.h"

#include <stdio.h>
#include <string.h>

void allocate_thrice(const char *unused)
{
    (void)unused;
    new_context(0);
    for (int call = 0; call < 3; call++) {
        CUdeviceptr buffer;
        printf("%d", cuMemAlloc(&buffer, 1));
    }
}

TEST(a_chosen_call_fails_from_then_on)
{
    EXPECT_ROLE("allocate_thrice", "", "GPURING_SIM_FAIL=cuMemAlloc:2");
    assert_string_equal(role_output, "022");
    EXPECT_ROLE("allocate_thrice", "", "GPURING_SIM_FAIL=cuMemAlloc");
    assert_string_equal(role_output, "222");
    EXPECT_ROLE("allocate_thrice", "", "GPURING_SIM_FAIL=cuMemAllocHost");
    assert_string_equal(role_output, "000");
}

/* Prints cuInit's result, and a line with each device's UUID. */
void list_devices(const char *unused)
{
    (void)unused;
    CUuuid uuid;
    printf("cuInit %d\n", cuInit(0));
    for (CUdevice device = 0; cuDeviceGetUuid(&uuid, device) == CUDA_SUCCESS; device++) {
        printf("GPU-%02hhx%02hhx%02hhx%02hhx\n", uuid.bytes[0], uuid.bytes[1], uuid.bytes[2],
               uuid.bytes[3]);
    }
}

TEST(visible_devices_keep_their_uuids)
{
    char first[16];
    char third[16];
    char text[64];
    EXPECT_ROLE("list_devices", "", "GPURING_SIM_DEVICES=3", "CUDA_VISIBLE_DEVICES=0,2,3,1");
    EXPECT(2, sscanf(role_output, "cuInit 0 %15s %15s %15s", first, third, text));
    assert_string_not_equal(first, third);
    snprintf(text, sizeof text, "CUDA_VISIBLE_DEVICES=%s,0", third);
    EXPECT_ROLE("list_devices", "", "GPURING_SIM_DEVICES=3", text);
    snprintf(text, sizeof text, "cuInit 0\n%s\n%s\n", third, first);
    assert_string_equal(role_output, text);
    EXPECT_ROLE("list_devices", "", "CUDA_VISIBLE_DEVICES=");
    assert_string_equal(role_output, "cuInit 100\n");
}

TEST(malformed_settings_fail_with_a_message)
{
    const char *settings[] = {"GPURING_SIM_DEVICES=17",         "GPURING_SIM_SEED=-1",
                              "GPURING_SIM_NVLINKS=2x",         "GPURING_SIM_FAIL=cuMemAlloc:0",
                              "GPURING_SIM_FAIL=cuMemAlloc_v2", "GPURING_SIM_PEER_STORES=1",
                              "GPURING_SIM_NVLINK_TO=ring",     "GPURING_SIM_HOST_BRIDGES=0",
                              "CUDA_DEVICE_MAX_CONNECTIONS=33"};
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        EXPECT_ROLE("list_devices", "", settings[i]);
        EXPECT_OUTPUT("cuInit 1\n");
        EXPECT_OUTPUT(strchr(settings[i], '=') + 1);
    }
}

int test_settings(void)
{
    const struct CMUnitTest settings[] = {
        cmocka_unit_test(a_chosen_call_fails_from_then_on),
        cmocka_unit_test(visible_devices_keep_their_uuids),
        cmocka_unit_test(malformed_settings_fail_with_a_message),
    };
    return cmocka_run_group_tests(settings, NULL, NULL);
}
