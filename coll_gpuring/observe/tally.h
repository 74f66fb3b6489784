/* Sums of the calls for which a trace has no room, in a fixed amount of memory. */
#ifndef GPURING_OBSERVE_TALLY_H
#define GPURING_OBSERVE_TALLY_H

#include "observe/record.h"

enum {
    TALLY_ROWS = 128
};

typedef struct {
    call_record_t sum; /* the first of its calls, with the bytes and times of all */
    uint64_t calls;
    int size_bits;
} tally_row_t;

/* Zeroed, it is empty. Its last two rows take the calls that find no other. */
typedef struct {
    tally_row_t rows[TALLY_ROWS];
    int count;
} tally_t;

/* Calls share a row if they have one function, schedule, path and memory, and a like payload. */
void tally_add(tally_t *tally, const call_record_t *call);

#endif
