#include "observe/tally.h"

/* A record's strings are static, so their addresses tell them apart. */
static bool are_alike(const call_record_t *a, const call_record_t *b)
{
    return a->function == b->function && a->algorithm == b->algorithm &&
           memcmp(a->levels, b->levels, sizeof a->levels) == 0 && a->paths == b->paths &&
           a->memories == b->memories && record_why_slow(a) == record_why_slow(b);
}

/* Of the least power of two that holds the payload. */
static int size_bits_of(size_t bytes)
{
    return bytes > 1 ? 64 - __builtin_clzll(bytes - 1) : 0;
}

/* Blocking calls stay apart from the others, since only their times are the program's. */
static tally_row_t *row_for_the_rest(tally_t *tally, const call_record_t *call)
{
    tally_row_t *row = &tally->rows[TALLY_ROWS - 1 - call->is_blocking];
    row->sum.function = call->is_blocking ? "other" : "iother";
    row->sum.algorithm = "unknown";
    return row;
}

static tally_row_t *row_for(tally_t *tally, const call_record_t *call)
{
    const int size_bits = size_bits_of(call->bytes);
    for (tally_row_t *row = tally->rows; row < tally->rows + tally->count; row++) {
        if (row->size_bits == size_bits && are_alike(&row->sum, call)) {
            return row;
        }
    }
    if (tally->count == TALLY_ROWS - 2) {
        return row_for_the_rest(tally, call);
    }
    tally_row_t *row = &tally->rows[tally->count++];
    *row = (tally_row_t){*call, .size_bits = size_bits};
    row->sum.communicator = NULL;
    row->sum.bytes = 0;
    row->sum.seconds = row->sum.wait_seconds = row->sum.model_seconds = 0;
    return row;
}

void tally_add(tally_t *tally, const call_record_t *call)
{
    tally_row_t *row = row_for(tally, call);
    row->calls++;
    row->sum.bytes += call->bytes;
    row->sum.seconds += call->seconds;
    row->sum.wait_seconds += call->wait_seconds;
    row->sum.model_seconds += call->model_seconds;
}
