#include "soak.h"

#include <malloc.h>
#include <stdio.h>

enum {
    SAMPLES = 10,
    /* Caches and free lists fill up ever more slowly, and libnbc grows by half a MiB a minute. */
    SLACK_BYTES = 12 << 20,
    MOST_DEVICE_BYTES = 64 << 20 /* for two pools of 4 MiB, and what UCX stages */
};

typedef struct {
    uint64_t heap, device;
} usage_t;

/* The most on any rank, between two draws. */
static usage_t measure(void)
{
    const struct mallinfo2 heap = mallinfo2();
    usage_t usage = {heap.uordblks + heap.hblkhd, device_counter_or("live_bytes", 0)};
    MPI_Allreduce(MPI_IN_PLACE, &usage, 2, MPI_UINT64_T, MPI_MAX, MPI_COMM_WORLD);
    return usage;
}

bool soak_goes_on(double seconds, uint64_t draws)
{
    static double start;
    static int taken;
    static usage_t halfway;
    start = draws == 0 ? MPI_Wtime() : start;
    int is_due = MPI_Wtime() - start >= seconds * (taken + 1) / SAMPLES;
    MPI_Bcast(&is_due, 1, MPI_INT, 0, MPI_COMM_WORLD);
    if (!is_due) {
        return true;
    }
    const usage_t usage = measure();
    halfway = ++taken == SAMPLES / 2 ? usage : halfway;
    if (world_rank == 0) {
        printf("memory after %.0f s and %llu draws: heap %llu KiB, device %llu KiB\n",
               MPI_Wtime() - start, (unsigned long long)draws, (unsigned long long)usage.heap >> 10,
               (unsigned long long)usage.device >> 10);
    }
    set_context("soak");
    EXPECT(usage.device < MOST_DEVICE_BYTES, "something has taken much of the GPU");
    EXPECT(taken < SAMPLES || (usage.heap <= halfway.heap + SLACK_BYTES &&
                               usage.device <= halfway.device + SLACK_BYTES),
           "memory has grown");
    return taken < SAMPLES;
}
