/* Runs rows of plain data, on a stream or on the CPU. */
#ifndef GPURING_ENGINE_FOLDING_H
#define GPURING_ENGINE_FOLDING_H

#include "engine/rows.h"

/* The row may share a launch with those before it, unless it follows them. */
bool row_queue(const rows_t *rows, const row_t *row, reduction_t reduction, stream_t *stream);

void rows_fold_on_host(const rows_t *rows, reduction_t reduction);

#endif
