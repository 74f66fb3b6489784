/*
 * Turns a cycle's combines into the rows of a kernel launch: one for each run of memory, with the
 * peers' windows and the packed copies as further destinations. A forward of what the same cycle
 * computes becomes further destinations of those rows, and so needs no launch of its own.
 */
#ifndef GPURING_ENGINE_ROWS_H
#define GPURING_ENGINE_ROWS_H

#include "engine/addresses.h"

typedef struct {
    uintptr_t address;
    uint32_t epoch; /* of its flagged words, or 0 for plain data */
    int weight;     /* of a source, as in fold_t */
} operand_t;

typedef struct {
    slice_t destinations, sources; /* of the operands */
    size_t offset, bytes;          /* the offset applies to each of them */
    size_t position;               /* of their run_t, to which the offset applies too */
    uintptr_t result;              /* the destination that later ops read, or 0 */
    unsigned divisor;              /* as in fold_t */
    bool is_remote;                /* a copy that no kernel can make */
    bool follows;                  /* it must wait for the rows before it */
} row_t;

/* Zeroed, it is empty. */
typedef struct {
    ARRAY(row_t) rows;
    ARRAY(operand_t) operands;
    int independent_from; /* the rows from here on can run at once */
    bool has_flagged_operands;
    bool failed;
} rows_t;

/* Replaces what it holds. */
bool rows_make(rows_t *rows, const layout_t *layout, const work_list_t *work);
void rows_release(rows_t *rows);

/* Where the row's bytes begin in one of its operands. */
uintptr_t rows_address(const rows_t *rows, const row_t *row, int operand);

/* Whether the CPU is to fold them: the task asks for that, and all operands are pinned memory. */
bool rows_are_for_host(const rows_t *rows, const layout_t *layout);

/* For the kernel that knows flagged words. The batch must have room. */
void rows_add_to_batch(const rows_t *rows, const row_t *row, int step, flagged_batch_t *batch);

#endif
