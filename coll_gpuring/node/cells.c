#include "node/cells.h"

#include <assert.h>

#include "support/error.h"

enum {
    COUNTER_LENT = FIRST_CELL_COUNTER,
    COUNTER_RETURNED,
    FIRST_RING_COUNTER, /* each has an edge's number above a cell's offset in the segment */
    CELLS_PER_RESERVED = 6,
    SEGMENT_BYTES_PER_CELL = 512 << 10
};

static_assert(FIRST_RING_COUNTER + CELLS_PER_READER == RECORD_COUNTERS, "the ring fits a record");

bool cells_open(cells_t *cells, segment_t *segment)
{
    if (cells->cells == NULL) {
        cells->segment = segment;
        cells->count = (int)MIN(MAX(segment->bytes / SEGMENT_BYTES_PER_CELL, 1), MOST_CELLS);
        cells->cells = segment_take(segment, (size_t)cells->count * sizeof(cell_t), FOR_PAIR);
    }
    return cells->cells != NULL;
}

void cells_close(cells_t *cells)
{
    free(cells->loans.items);
    *cells = (cells_t){0};
}

void cells_reclaim(cells_t *cells)
{
    for (int i = cells->loans.count - 1; i >= 0; i--) {
        loan_t *loan = &cells->loans.items[i];
        if (sighting_counter(loan->reader, COUNTER_RETURNED) > loan->number ||
            sighting_is_over(loan->reader)) {
            assert(cells->readers[loan->cell] > 0);
            cells->readers[loan->cell]--;
            *loan = cells->loans.items[--cells->loans.count];
        }
    }
}

static bool has_loans(const cells_t *cells, const node_link_t *link)
{
    ARRAY_FOR_EACH (loan, cells->loans) {
        if (loan->link == link) {
            return true;
        }
    }
    return false;
}

/* Takes the first free cell, so that the same few stay in the caches. */
int cells_fill(cells_t *cells, const node_link_t *link, const cell_key_t *key,
               const cell_label_t *label, const void *data)
{
    assert(label->bytes <= FRAGMENT_BYTES);
    int first_free = NO_CELL;
    int free_count = 0;
    for (int cell = cells->count - 1; cell >= 0; cell--) {
        if (memcmp(&cells->keys[cell], key, sizeof *key) == 0) {
            return cell;
        }
        if (cells->readers[cell] == 0) {
            first_free = cell;
            free_count++;
        }
    }
    if (free_count == 0 ||
        (free_count <= cells->count / CELLS_PER_RESERVED && has_loans(cells, link))) {
        return NO_CELL;
    }
    cells->keys[first_free] = *key;
    cells->cells[first_free].label = *label;
    memcpy(cells->cells[first_free].data, data, label->bytes);
    return first_free;
}

bool cell_queue_has_room(const cell_queue_t *queue, const posting_t *posting)
{
    return queue->lent - posting_peers_counter(posting, COUNTER_RETURNED) < CELLS_PER_READER;
}

static int ring_counter(uint64_t number)
{
    return FIRST_RING_COUNTER + (int)(number % CELLS_PER_READER);
}

bool cells_lend(cells_t *cells, int cell, cell_queue_t *queue, const posting_t *posting,
                const node_link_t *link, int edge)
{
    if (!ARRAY_PUSH(cells->loans, (loan_t){link, posting->peers, queue->lent, cell})) {
        return false;
    }
    cells->readers[cell]++;
    const uint64_t offset = segment_offset(cells->segment, &cells->cells[cell]);
    assert(offset <= UINT32_MAX);
    posting_set_counter(posting, ring_counter(queue->lent), (uint64_t)edge << 32 | offset);
    posting_set_counter(posting, COUNTER_LENT, ++queue->lent);
    return true;
}

const cell_t *cell_queue_borrow(cell_queue_t *queue, const posting_t *posting,
                                const node_link_t *link, int *edge)
{
    if (posting_peers_counter(posting, COUNTER_LENT) == queue->borrowed) {
        return NULL;
    }
    const uint64_t entry = posting_peers_counter(posting, ring_counter(queue->borrowed++));
    *edge = (int)(entry >> 32);
    return (const cell_t *)(link_peers_segment(link) + (uint32_t)entry);
}

void cell_queue_return(cell_queue_t *queue, const posting_t *posting, uint64_t number)
{
    assert(queue->returned <= number && number < queue->borrowed);
    queue->returned_early |= 1U << (number - queue->returned);
    while ((queue->returned_early & 1) != 0) {
        queue->returned_early >>= 1;
        queue->returned++;
    }
    posting_set_counter(posting, COUNTER_RETURNED, queue->returned);
}
