/*
 * The error record. A function that fails returns false and leaves the cause in its thread's
 * record, for the MPI entry point or the tool that called it to report. The same record travels to
 * the call's other ranks (errors/notices.h).
 */
#ifndef GPURING_SUPPORT_ERROR_H
#define GPURING_SUPPORT_ERROR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct {
    /* Where it arose. These are zero until the error is told to other ranks. */
    uint64_t number;   /* of the call */
    uint64_t sequence; /* likewise, if the call is a scheduled one */
    int32_t rank;

    char cause[748];
} error_record_t;

/* This thread's latest error. Copy it to keep it through later ones. */
error_record_t *last_error(void);

void error_set(const char *format, ...) __attribute__((cold, format(printf, 1, 2)));

/* Sets the error, and is false: `return FAIL("...", ...)`. */
#define FAIL(...) (error_set(__VA_ARGS__), false)

const char *error_cause(void);

/* calloc that sets the error. */
void *allocate(size_t count, size_t item_bytes) __attribute__((malloc));

/* Tells the leak checker that a transfer which cannot be stopped still refers to this memory. */
void note_in_use(const void *memory);

/* Frees the memory, or if such a transfer has it, tells the leak checker. */
void free_unless_in_use(void *memory, bool is_in_use);

#endif
