/*
 * Functions that can fail return false and leave the cause here, for the MPI entry point or the
 * tool that called them to report.
 */
#ifndef GPURING_SUPPORT_FAULT_H
#define GPURING_SUPPORT_FAULT_H

#include <stdbool.h>
#include <stddef.h>

enum {
    FAULT_LENGTH = 768
};

void fault_record(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Records the cause for this thread, and is false: `return FAIL("...", ...)`. */
#define FAIL(...) (fault_record(__VA_ARGS__), false)

/* The cause that this thread recorded last. */
const char *fault_cause(void);

/* calloc that records its failure. */
void *allocate(size_t count, size_t item_bytes) __attribute__((malloc));

#endif
