/* What a kernel that waits for its peers must put up with, and what it is spared. */
#include "flagged.h"
#include "strictness.h"

#include <unistd.h>

enum {
    BYTES = 1 << 14,
    EPOCH = 4,
    ATTEMPTS = 200,
};

static unsigned char data[BYTES];

static operand_t new_words(void)
{
    return (operand_t){new_device_buffer(words_bytes(BYTES), 0), EPOCH};
}

/* The default of coll_gpuring_spin_us, against a peer that has no core for a thousand times that.
 */
TEST(a_slow_host_does_not_use_up_a_budget)
{
    const operand_t words = new_words();
    flagged_batch_t batch = new_batch(100);
    add_flagged_copy(&batch, 1, new_words(), words, BYTES);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    launch_flagged(load_kernel("flagged"), &batch, stream);
    for (int query = 0; query < 100; query++) {
        EXPECT(CUDA_ERROR_NOT_READY, cuStreamQuery(stream));
        usleep(1000);
    }
    write_words(words, data, BYTES);
    OK(cuStreamSynchronize(stream));
    EXPECT(0, take_stalls(&batch));
}

/* Returns how many of the words were still missing while the kernel that stores them waited. */
static size_t count_late_words(CUcontext owner, CUcontext writer, CUfunction kernel)
{
    OK(cuCtxSetCurrent(owner));
    const operand_t sent = new_words();
    OK(cuCtxSetCurrent(writer));
    const operand_t awaited = new_words();
    const operand_t plain = {new_device_buffer(BYTES, 1), 0};
    flagged_batch_t batch = new_batch(1000);
    add_flagged_copy(&batch, 0, sent, plain, BYTES);
    add_flagged_copy(&batch, 1, plain, awaited, BYTES);
    CUstream stream = new_stream(CU_STREAM_NON_BLOCKING);
    launch_flagged(kernel, &batch, stream);
    size_t missing;
    do {
        EXPECT(CUDA_ERROR_NOT_READY, cuStreamQuery(stream));
        missing = read_words(sent, data, BYTES);
    } while (missing == BYTES / sizeof(uint32_t));
    write_words(awaited, data, BYTES);
    OK(cuStreamSynchronize(stream));
    EXPECT(0, read_words(sent, data, BYTES));
    return missing;
}

/* The driver's thread may deliver them before the test looks. An odd number has torn a vector. */
TEST(a_peer_sees_some_stores_after_later_ones)
{
    CUcontext writer = new_context(1);
    OK(cuCtxEnablePeerAccess(*state, 0));
    CUfunction kernel = load_kernel("flagged");
    size_t missing = 0;
    for (int attempt = 0; missing % 2 == 0 && attempt < ATTEMPTS; attempt++) {
        missing = count_late_words(*state, writer, kernel);
    }
    EXPECT(1, missing % 2);
    OK(cuCtxDestroy(writer));
}

TEST(work_is_ready_at_the_first_query_after_a_millisecond)
{
    const CUdeviceptr buffer = new_device_buffer(BYTES, 0);
    for (int round = 0; round < 10; round++) {
        OK(cuMemsetD8Async(buffer, 1, BYTES, NULL));
        usleep(1001);
        OK(cuStreamQuery(NULL));
    }
}

int test_waiting(void)
{
    const struct CMUnitTest waiting[] = {
        IN_CONTEXT(a_slow_host_does_not_use_up_a_budget),
        IN_CONTEXT(a_peer_sees_some_stores_after_later_ones),
        IN_CONTEXT(work_is_ready_at_the_first_query_after_a_millisecond),
    };
    return cmocka_run_group_tests(waiting, NULL, NULL);
}
