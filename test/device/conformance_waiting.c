/* Kernels that wait for one another's stores, as those of one_launch do. One GPU is enough. */
#include "conformance.h"
#include "flagged.h"
#include "partner.h"

#include <unistd.h>

enum {
    BYTES = 1 << 15,
    EPOCH = 9,
    AMPLE_MICROSECONDS = 2000000, /* for two processes to take turns on one GPU */
};

static unsigned char pattern_at(size_t index)
{
    return (unsigned char)(index * 7 + index / 251);
}

static operand_t new_pattern(void)
{
    unsigned char *pattern = new_pinned_buffer(BYTES, 0);
    for (size_t i = 0; i < BYTES; i++) {
        pattern[i] = pattern_at(i);
    }
    return (operand_t){(CUdeviceptr)pattern, 0};
}

static void expect_pattern(operand_t pinned)
{
    for (size_t i = 0; i < BYTES; i++) {
        EXPECT(pattern_at(i), ((const unsigned char *)pinned.address)[i]);
    }
}

/* Passes the first half of the test's words on to the second, while this host calls nothing. */
void echo_words(const char *unused)
{
    (void)unused;
    CUipcMemHandle handle;
    const partner_t owner = partner_join(&handle);
    new_context(0);
    const CUdeviceptr words = open_handle(handle);
    flagged_batch_t batch = new_batch(AMPLE_MICROSECONDS);
    add_flagged_copy(&batch, 1, (operand_t){words + words_bytes(BYTES), EPOCH},
                     (operand_t){words, EPOCH}, BYTES);
    launch_flagged(load_kernel("flagged"), &batch, new_stream(CU_STREAM_NON_BLOCKING));
    partner_signal(owner);
    partner_await(owner);
    OK(cuCtxSynchronize());
    EXPECT(0, take_stalls(&batch));
    OK(cuIpcCloseMemHandle(words));
}

/* With no fence, in whatever order the stores arrive. */
TEST(two_processes_kernels_exchange_words_while_they_run)
{
    CUfunction kernel = load_kernel("flagged");
    const CUdeviceptr words = new_device_buffer(2 * words_bytes(BYTES), 0);
    const operand_t echo = {(CUdeviceptr)new_pinned_buffer(BYTES, 0), 0};
    flagged_batch_t batch = new_batch(AMPLE_MICROSECONDS);
    add_flagged_copy(&batch, 0, (operand_t){words, EPOCH}, new_pattern(), BYTES);
    add_flagged_copy(&batch, 2, echo, (operand_t){words + words_bytes(BYTES), EPOCH}, BYTES);
    CUevent event = new_event();

    const partner_t partner = partner_start("echo_words", "", words);
    partner_await(partner);
    launch_flagged(kernel, &batch, NULL);
    OK(cuEventRecord(event, NULL));
    OK(poll_event(event));
    EXPECT(0, take_stalls(&batch));
    expect_pattern(echo);
    partner_signal(partner);
    partner_finish(partner);
}

TEST(a_query_of_a_waiting_kernel_returns)
{
    CUfunction kernel = load_kernel("flagged");
    const operand_t pattern = new_pattern();
    const operand_t words = {new_device_buffer(words_bytes(BYTES), 0), EPOCH};
    const operand_t copy = {(CUdeviceptr)new_pinned_buffer(BYTES, 0), 0};
    flagged_batch_t batch = new_batch(AMPLE_MICROSECONDS);
    add_flagged_copy(&batch, 1, copy, words, BYTES);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    launch_flagged(kernel, &batch, stream);
    for (int query = 0; query < 100; query++) {
        EXPECT(CUDA_ERROR_NOT_READY, cuStreamQuery(stream));
    }
    write_words(words, (const void *)pattern.address, BYTES);
    OK(cuStreamSynchronize(stream));
    EXPECT(0, take_stalls(&batch));
    expect_pattern(copy);
}

TEST(a_kernel_that_waits_in_vain_ends_by_its_own_clock)
{
    CUfunction kernel = load_kernel("flagged");
    const operand_t copy = {new_device_buffer(BYTES, 1), 0};
    flagged_batch_t batch = new_batch(10);
    add_flagged_copy(&batch, 1, copy, (operand_t){new_device_buffer(words_bytes(BYTES), 0), EPOCH},
                     BYTES);
    CUevent event = new_event();
    launch_flagged(kernel, &batch, NULL);
    OK(cuEventRecord(event, NULL));
    OK(poll_event(event));
    EXPECT(2, take_stalls(&batch));
    expect_device_bytes(copy.address, BYTES, 1);
}

/* A GPU that others use too may take longer than the millisecond that gpuring's tests count on. */
TEST(short_work_is_ready_when_asked_after_a_pause)
{
    CUfunction kernel = load_kernel("combine_sum_u8");
    const CUdeviceptr buffer = new_device_buffer((size_t)2 * BYTES, 1);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    CUevent event = new_event();
    for (int round = 0; round < 4; round++) {
        OK(launch_copy(kernel, buffer, buffer + BYTES, BYTES, stream));
        OK(cuEventRecord(event, stream));
        usleep(50000);
        OK(round % 2 == 0 ? cuEventQuery(event) : cuStreamQuery(stream));
    }
}

int test_waiting(void)
{
    const struct CMUnitTest waiting[] = {
        IN_CONTEXT(two_processes_kernels_exchange_words_while_they_run),
        IN_CONTEXT(a_query_of_a_waiting_kernel_returns),
        IN_CONTEXT(a_kernel_that_waits_in_vain_ends_by_its_own_clock),
        IN_CONTEXT(short_work_is_ready_when_asked_after_a_pause),
    };
    return cmocka_run_group_tests(waiting, NULL, NULL);
}
