#include "engine/rows.h"

#include "cuda/batch.h"
#include "support/error.h"

static operand_t plain(uintptr_t address)
{
    return (operand_t){.address = address};
}

/* The offset may be negative, and then wraps. */
static operand_t moved(operand_t operand, size_t offset)
{
    assert(operand.epoch == 0 || offset % FLAGGED_LINE_BYTES == 0);
    operand.address += bytes_in_window(offset, operand.epoch);
    return operand;
}

static operand_t edge_operand(const layout_t *layout, int edge, size_t tile, size_t offset)
{
    return moved((operand_t){layout_edge_address(layout, edge, tile),
                             .epoch = layout_edge_epoch(layout, edge)},
                 offset);
}

static void add_operand(rows_t *rows, slice_t *list, operand_t operand)
{
    rows->has_flagged_operands |= operand.epoch != 0;
    if (ARRAY_PUSH(rows->operands, operand)) {
        list->count++;
    } else {
        rows->failed = true;
    }
}

static slice_t begin_list(const rows_t *rows)
{
    return (slice_t){rows->operands.count, 0};
}

static void add_operands(rows_t *rows, slice_t *list, slice_t others, size_t offset)
{
    for (int i = 0; i < others.count; i++) {
        add_operand(rows, list, moved(rows->operands.items[others.first + i], offset));
    }
}

static void add_row(rows_t *rows, row_t row)
{
    row.follows = rows->rows.count == rows->independent_from;
    rows->failed |= !ARRAY_PUSH(rows->rows, row);
}

/* Windows come first, since the kernel aligns its stores with the first destination. */
static slice_t list_copies(rows_t *rows, const layout_t *layout, const work_t *work, size_t offset)
{
    const plan_t *plan = layout->task->plan;
    slice_t list = begin_list(rows);
    FOR_EACH_OFFER (offer, plan, work->op) {
        const int edge = plan->ops[offer].edges.first;
        if (layout_is_mapped(layout, edge)) {
            add_operand(rows, &list, edge_operand(layout, edge, work->tile, offset));
        }
    }
    for (memory_kind_t kind = 0; kind < MEMORY_KINDS; kind++) {
        const uintptr_t packed = layout_packed_destination(layout, work->op, kind, work->tile);
        if (packed != 0) {
            add_operand(rows, &list, plain(packed + offset));
        }
    }
    return list;
}

static bool is_inaccessible(const task_t *task, buffer_t buffer)
{
    return buffer < BUFFER_SCRATCH && task->buffers[buffer].inaccessible;
}

static void add_combine(rows_t *rows, const layout_t *layout, const work_t *work, const run_t *run)
{
    const task_t *task = layout->task;
    const slice_t edges = task->plan->ops[work->op].edges;
    row_t row = {.sources = begin_list(rows),
                 .bytes = run->bytes,
                 .position = run->position,
                 .divisor = task_divisor(task, work->op),
                 .is_remote = is_inaccessible(task, run->from_buffer) ||
                              is_inaccessible(task, run->to_buffer)};
    operand_t source = {0};
    for (int edge = edges.first; edge < edges.first + edges.count; edge++) {
        source = task->plan->edges[edge].peer == PEER_SELF
                     ? plain(run->from)
                     : edge_operand(layout, edge, work->tile, run->offset);
        source.weight = run_weight(run, task->plan, work->op, edge - edges.first);
        add_operand(rows, &row.sources, source);
    }
    row.destinations = list_copies(rows, layout, work, run->offset);
    if (edges.count > 1 || source.address != run->to) {
        add_operand(rows, &row.destinations, plain(run->to));
        row.result = row.is_remote ? 0 : run->to;
    }
    if (row.destinations.count > 0) {
        add_row(rows, row);
    }
}

/* Leaves the row its first bytes, and returns the index of a new one with the rest. */
static int split_row(rows_t *rows, int index, size_t bytes)
{
    row_t rest = rows->rows.items[index];
    rest.offset += bytes;
    rest.bytes -= bytes;
    rows->rows.items[index].bytes = bytes;
    add_row(rows, rest);
    return rows->rows.count - 1;
}

/* Gives the row's first bytes, or all, further destinations. Returns how many bytes got them. */
static size_t widen_row(rows_t *rows, int index, slice_t copies, size_t copies_offset, size_t bytes)
{
    if (bytes < rows->rows.items[index].bytes) {
        split_row(rows, index, bytes);
    }
    row_t *row = &rows->rows.items[index];
    slice_t destinations = begin_list(rows);
    add_operands(rows, &destinations, copies, copies_offset - row->offset);
    add_operands(rows, &destinations, row->destinations, 0);
    row->destinations = destinations;
    return row->bytes;
}

/* The row that computes this address, or -1. Then `until` is lowered to the next that one does. */
static int find_producer(const rows_t *rows, uintptr_t address, uintptr_t *until)
{
    for (int i = rows->independent_from; i < rows->rows.count; i++) {
        const row_t *row = &rows->rows.items[i];
        const uintptr_t begin = row->result + row->offset;
        if (row->result != 0 && begin <= address && address < begin + row->bytes) {
            return i;
        }
        if (row->result != 0 && address < begin) {
            *until = MIN(*until, begin);
        }
    }
    return -1;
}

static void add_forward(rows_t *rows, const layout_t *layout, const work_t *work, const run_t *run)
{
    const slice_t copies = list_copies(rows, layout, work, run->offset);
    slice_t source = begin_list(rows);
    add_operand(rows, &source, plain(run->from));
    for (size_t done = 0; copies.count > 0 && done < run->bytes && !rows->failed;) {
        const uintptr_t address = run->from + done;
        uintptr_t until = run->from + run->bytes;
        const int index = find_producer(rows, address, &until);
        if (index < 0) {
            add_row(rows, (row_t){copies, source, .offset = done, .bytes = until - address,
                                  .position = run->position});
            done = until - run->from;
            continue;
        }
        const row_t row = rows->rows.items[index];
        if (row.destinations.count + copies.count > BATCH_ROW_DESTINATIONS) {
            rows->independent_from = rows->rows.count;
        } else if (row.result + row.offset < address) {
            split_row(rows, index, address - (row.result + row.offset));
        } else {
            done += widen_row(rows, index, copies, done, run->bytes - done);
        }
    }
}

bool rows_make(rows_t *rows, const layout_t *layout, const work_list_t *work)
{
    const plan_t *plan = layout->task->plan;
    rows->rows.count = rows->operands.count = rows->independent_from = 0;
    rows->has_flagged_operands = rows->failed = false;
    int wave = 0;
    ARRAY_FOR_EACH (item, *work) {
        const op_t *op = &plan->ops[item->op];
        const bool is_late_forward = op->wave > 0 && plan_is_forward(plan, op);
        if (op->wave > wave && !is_late_forward) {
            wave = op->wave;
            rows->independent_from = rows->rows.count;
        }
        runs_t runs;
        runs_begin(&runs, layout, item->op, item->tile);
        for (run_t run; runs_next(&runs, &run);) {
            if (is_late_forward) {
                add_forward(rows, layout, item, &run);
            } else {
                add_combine(rows, layout, item, &run);
            }
        }
    }
    return !rows->failed;
}

void rows_release(rows_t *rows)
{
    ARRAY_CLEAR(rows->rows);
    ARRAY_CLEAR(rows->operands);
}

uintptr_t rows_address(const rows_t *rows, const row_t *row, int operand)
{
    return moved(rows->operands.items[operand], row->offset).address;
}

bool rows_are_for_host(const rows_t *rows, const layout_t *layout)
{
    if (!layout->task->folds_on_host) {
        return false;
    }
    const size_t pinned_bytes = layout_memory_bytes(layout, MEMORY_PINNED);
    ARRAY_FOR_EACH (row, rows->rows) {
        const slice_t lists[] = {row->destinations, row->sources};
        for (const slice_t *list = lists; list < lists + LENGTH(lists); list++) {
            for (int operand = list->first; operand < list->first + list->count; operand++) {
                if (rows_address(rows, row, operand) - layout->memory[MEMORY_PINNED] >=
                    pinned_bytes) {
                    return false;
                }
            }
        }
    }
    return true;
}

static void add_to_batch(const rows_t *rows, const row_t *row, slice_t list, flagged_batch_t *batch)
{
    for (int operand = list.first; operand < list.first + list.count; operand++) {
        batch->addresses[batch->operand_count] = rows_address(rows, row, operand);
        batch->epochs[batch->operand_count++] = rows->operands.items[operand].epoch;
    }
}

/* All buffers are addressed by the same positions, so one thread does all that touches a byte. */
void rows_add_to_batch(const rows_t *rows, const row_t *row, int step, flagged_batch_t *batch)
{
    assert(flagged_has_room(batch, row->destinations.count + row->sources.count));
    assert(!row->is_remote && row->bytes / FLAGGED_UNIT_BYTES < 1U << FLAGGED_UNIT_BITS);
    /* Each shape of one_launch folds the operands of all ranks at once. */
    assert(!reduction_is_weighted(batch->reduction) || row->sources.count == 1 ||
           row->divisor == (unsigned)row->sources.count);
    batch->rows[batch->row_count++] = (flagged_row_t){
        .bytes = (uint32_t)row->bytes,
        .first_thread = (uint32_t)((row->position + row->offset) / FLAGGED_UNIT_BYTES),
        .divisor = row->divisor,
        .first_operand = (uint8_t)batch->operand_count,
        .destinations = (uint8_t)row->destinations.count,
        .sources = (uint8_t)row->sources.count,
        .step = (uint8_t)step};
    add_to_batch(rows, row, row->destinations, batch);
    add_to_batch(rows, row, row->sources, batch);
}
