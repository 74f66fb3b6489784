#include "engine/nearness.h"

enum {
    LONGEST_COPY = 256 << 10, /* longer ones crowd the cache, and gain nothing */
    COLD_BYTES = 6 << 20,     /* until then, a copy may be the first to touch its pages */
    MESSAGES_PER_TRIAL = 256,
};

bool nearness_favours_copy(nearness_t *nearness, size_t bytes)
{
    if (bytes > LONGEST_COPY) {
        return false;
    }
    const bool is_due = nearness->messages_until_trial == 0;
    nearness->messages_until_trial -= !is_due;
    return is_due;
}

static double single_copy_seconds(size_t bytes)
{
    return 1e-6 + (double)bytes / 6e9;
}

/* One slow copy may have met an interrupt. */
void nearness_note_copy(nearness_t *nearness, size_t bytes, double seconds)
{
    nearness->copied += bytes;
    const bool is_slow = nearness->copied > COLD_BYTES && seconds > single_copy_seconds(bytes);
    nearness->messages_until_trial = is_slow && nearness->was_slow ? MESSAGES_PER_TRIAL : 0;
    nearness->was_slow = is_slow;
}
