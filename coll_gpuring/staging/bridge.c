#include "staging/bridge.h"

#include <assert.h>

#include "support/error.h"

enum {
    EPOCH = 1, /* the words are cleared for each call, so one is enough */
    WORD_DATA_BYTES = sizeof(uint32_t),
    STEP_OF_INPUT = 0,
    STEP_OF_OUTPUT = 1
};

/* The flagged word for the data at this offset, as cuda/flagged.cuh lays them out. */
static uint64_t *word_at(char *words, size_t offset)
{
    const size_t unit = offset / FLAGGED_UNIT_BYTES * FLAGGED_UNIT_BYTES;
    const size_t index = offset % FLAGGED_UNIT_BYTES / WORD_DATA_BYTES;
    char *first_half = words + unit + unit / FLAGGED_LINE_BYTES * FLAGGED_LINE_BYTES;
    return (uint64_t *)(first_half + index / 2 * FLAGGED_LINE_BYTES) + index % 2;
}

static void add_copy(flagged_batch_t *batch, int step, const void *to, const void *from,
                     size_t bytes)
{
    if (bytes == 0) {
        return;
    }
    const uint32_t first = batch->operand_count;
    batch->rows[batch->row_count++] = (flagged_row_t){.bytes = (uint32_t)bytes,
                                                      .first_operand = (uint8_t)first,
                                                      .destinations = 1,
                                                      .sources = 1,
                                                      .step = (uint8_t)step};
    batch->addresses[first] = (uintptr_t)to;
    batch->addresses[first + 1] = (uintptr_t)from;
    batch->epochs[step == STEP_OF_INPUT ? first : first + 1] = EPOCH;
    batch->operand_count += 2;
}

static bool launch(bridge_t *bridge)
{
    const crossing_t *crossing = &bridge->crossing;
    flagged_batch_t batch = {.bookmarks = (uintptr_t)bridge->bookmarks,
                             .stalls = (uintptr_t)bridge->stalls,
                             .epoch = EPOCH,
                             .budget_nanoseconds = crossing->budget_nanoseconds,
                             .resumes = bridge->launches > 0,
                             .reduction = REDUCTION_NONE};
    add_copy(&batch, STEP_OF_INPUT, bridge->input_words, crossing->input, crossing->input_bytes);
    add_copy(&batch, STEP_OF_OUTPUT, crossing->output, bridge->output_words,
             crossing->output_bytes);
    bridge->stalls[STEP_OF_OUTPUT] = 0;
    bridge->launches++;
    if (!stream_launch_flagged(bridge->stream, &batch, bridge->threads)) {
        return false;
    }
    return stream_submit(bridge->stream);
}

static bool is_pinned(const allocation_t *memory)
{
    return (memory->pool != NULL ? memory->pool->source : memory->block->source) == SOURCE_PINNED;
}

bool bridge_open(bridge_t *bridge, const staging_buffer_t *buffer, crossing_t crossing)
{
    const size_t input_room = round_up(crossing.input_bytes, FLAGGED_LINE_BYTES);
    const size_t output_room = round_up(crossing.output_bytes, FLAGGED_LINE_BYTES);
    *bridge = (bridge_t){crossing, buffer->stream,
                         .threads = flagged_threads(MAX(input_room, output_room),
                                                    stream_most_blocks(buffer->stream))};
    const size_t bookmark_bytes = (size_t)bridge->threads * FLAGGED_BOOKMARK_BYTES;
    const size_t cleared_bytes =
        FLAGGED_LINE_BYTES + bookmark_bytes + FLAGGED_EXPANSION * (input_room + output_room);
    if (!staging_borrow(buffer, &bridge->memory, MEMORY_PINNED,
                        cleared_bytes + input_room + output_room)) {
        return false;
    }
    bridge->stalls = memset(bridge->memory.memory, 0, cleared_bytes);
    bridge->bookmarks = bridge->memory.memory + FLAGGED_LINE_BYTES;
    bridge->input_words = bridge->bookmarks + bookmark_bytes;
    bridge->output_words = bridge->input_words + FLAGGED_EXPANSION * input_room;
    bridge->input = bridge->memory.memory + cleared_bytes;
    bridge->output = bridge->input + input_room;
    /* Managed memory may be standing in, which the host must not touch under a running kernel. */
    if (!is_pinned(&bridge->memory)) {
        bridge->crossing.budget_nanoseconds = 0;
    }
    if (crossing.input_bytes == 0) {
        return true;
    }
    return launch(bridge);
}

bool bridge_read(bridge_t *bridge, bool *has_come)
{
    *has_come = bridge->crossing.input_bytes == 0;
    bool has_ended = false;
    if (!*has_come && !stream_poll(bridge->stream, &has_ended)) {
        return false;
    }
    if (*has_come || (!has_ended && bridge->crossing.budget_nanoseconds == 0)) {
        return true;
    }
    for (; bridge->bytes_read < bridge->crossing.input_bytes;
         bridge->bytes_read += WORD_DATA_BYTES) {
        const uint64_t word =
            __atomic_load_n(word_at(bridge->input_words, bridge->bytes_read), __ATOMIC_ACQUIRE);
        if (word >> 32 != EPOCH) {
            if (has_ended) {
                return FAIL("a kernel's stores to pinned memory did not arrive");
            }
            return true;
        }
        const uint32_t data = (uint32_t)word;
        memcpy(bridge->input + bridge->bytes_read, &data, sizeof data);
    }
    *has_come = true;
    return true;
}

bool bridge_answer(bridge_t *bridge, size_t bytes)
{
    assert(bytes <= bridge->crossing.output_bytes);
    if (bridge->launches == 0) {
        bridge->crossing.output_bytes = bytes;
    }
    const size_t end = round_up(bridge->crossing.output_bytes, FLAGGED_UNIT_BYTES);
    for (size_t offset = 0; offset < end; offset += WORD_DATA_BYTES) {
        uint32_t data;
        memcpy(&data, bridge->output + offset, sizeof data);
        __atomic_store_n(word_at(bridge->output_words, offset), (uint64_t)EPOCH << 32 | data,
                         __ATOMIC_RELAXED);
    }
    bridge->is_last_launch = bridge->launches == 0;
    if (!bridge->is_last_launch || bytes == 0) {
        return true;
    }
    return launch(bridge);
}

bool bridge_poll(bridge_t *bridge, bool *has_ended)
{
    if (!stream_poll(bridge->stream, has_ended)) {
        return false;
    }
    if (!*has_ended || bridge->stalls[STEP_OF_OUTPUT] == 0) {
        return true;
    }
    if (bridge->is_last_launch) {
        return FAIL("a kernel cannot see what the host has stored in pinned memory");
    }
    *has_ended = false;
    bridge->is_last_launch = true;
    return launch(bridge);
}

void bridge_close(bridge_t *bridge)
{
    allocation_return(&bridge->memory);
}
