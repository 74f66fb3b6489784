/*
 * Turns a cycle's combines into the rows of a kernel launch: one for each run of memory, with the
 * peers' windows and the packed copies as further destinations. A relay of what the same cycle
 * computes becomes further destinations of those rows, and so needs no launch of its own.
 */
#ifndef GPURING_ENGINE_ROWS_H
#define GPURING_ENGINE_ROWS_H

#include "engine/addresses.h"

typedef struct {
    slice_t destinations, sources; /* of the addresses */
    size_t offset, bytes;          /* the offset applies to each of them */
    uintptr_t result;              /* the destination that later ops read, or 0 */
    bool is_far;                   /* a copy that no kernel can make */
    bool follows;                  /* it must wait for the rows before it */
} row_t;

/* Zeroed, it is empty. */
typedef struct {
    ARRAY(row_t) rows;
    ARRAY(uintptr_t) addresses;
    int independent_from; /* the rows from here on can run at once */
    bool failed;
} rows_t;

/* Replaces what it holds. */
bool rows_make(rows_t *rows, const layout_t *layout, const work_list_t *work);
void rows_release(rows_t *rows);

/* The launches and copies that a stream makes of them. */
int rows_count_launches(const rows_t *rows);

#endif
