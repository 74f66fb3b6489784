#include "engine/folding.h"

#include <assert.h>

#include "cuda/batch.h"
#include "engine/host_fold.h"

typedef struct {
    void *to[BATCH_ROW_DESTINATIONS];
    const void *from[PLAN_MAX_SOURCES];
    int weights[PLAN_MAX_SOURCES];
} fold_lists_t;

static fold_t fold_of(const rows_t *rows, const row_t *row, fold_lists_t *lists)
{
    assert(row->destinations.count > 0 && row->destinations.count <= BATCH_ROW_DESTINATIONS);
    assert(row->sources.count > 0 && row->sources.count <= PLAN_MAX_SOURCES);
    for (int i = 0; i < row->destinations.count; i++) {
        lists->to[i] = (void *)rows_address(rows, row, row->destinations.first + i);
    }
    for (int i = 0; i < row->sources.count; i++) {
        lists->from[i] = (const void *)rows_address(rows, row, row->sources.first + i);
        lists->weights[i] = rows->operands.items[row->sources.first + i].weight;
    }
    return (fold_t){row->bytes,         lists->to,    row->destinations.count, lists->from,
                    row->sources.count, row->divisor, lists->weights};
}

void rows_fold_on_host(const rows_t *rows, reduction_t reduction)
{
    ARRAY_FOR_EACH (row, rows->rows) {
        fold_lists_t lists;
        const fold_t fold = fold_of(rows, row, &lists);
        host_fold(reduction, &fold);
    }
}

bool row_queue(const rows_t *rows, const row_t *row, reduction_t reduction, stream_t *stream)
{
    fold_lists_t lists;
    const fold_t fold = fold_of(rows, row, &lists);
    if (row->follows && !stream_flush(stream)) {
        return false;
    }
    if (row->is_remote) {
        assert(fold.destinations == 1 && fold.sources == 1);
        return stream_copy_remote(stream, fold.to[0], fold.from[0], row->bytes);
    }
    return stream_fold(stream, reduction, &fold);
}
