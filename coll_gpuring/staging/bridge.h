/*
 * Takes a short call's input from a GPU to the host, and its result back, in one launch. The
 * flagged kernel (cuda/flagged.h) writes the input to pinned memory, and waits there for the host's
 * answer. If its budget ends first, it is launched again once the answer is there.
 *
 * All functions need the GPU's context current.
 */
#ifndef GPURING_STAGING_BRIDGE_H
#define GPURING_STAGING_BRIDGE_H

#include "staging/staging.h"

/* Each side is one run of the GPU's memory, and may be empty. They may overlap. */
typedef struct {
    const char *input;
    char *output;
    size_t input_bytes, output_bytes;
    uint32_t budget_nanoseconds;
} crossing_t;

typedef struct {
    crossing_t crossing;
    stream_t *stream;
    allocation_t memory;
    char *input, *output; /* the host's plain copies */

    unsigned threads;
    uint32_t *stalls;
    char *bookmarks, *input_words, *output_words;
    size_t bytes_read;
    int launches;
    bool is_last_launch; /* it began after the answer */
} bridge_t;

/* Queues the kernel behind the buffer's load, if there is an input. Close it even if this fails. */
bool bridge_open(bridge_t *bridge, const staging_buffer_t *buffer, crossing_t crossing);

/* Sets `has_come` once the host's copy of the input is whole. */
bool bridge_read(bridge_t *bridge, bool *has_come);

/* Hands over the host's copy of the output. Without an input, it may be shorter than was said. */
bool bridge_answer(bridge_t *bridge, size_t bytes);

/* After that, until the kernel has ended. */
bool bridge_poll(bridge_t *bridge, bool *has_ended);

/* The kernel must have ended, or its stream been drained. It needs no context. */
void bridge_close(bridge_t *bridge);

#endif
