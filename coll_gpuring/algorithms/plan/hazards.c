#include "algorithms/plan/hazards.h"

#include "support/array.h"
#include "support/error.h"

cell_history_t hazards_of(const hazards_t *hazards, buffer_t buffer, int cell)
{
    return hazards->history[buffer] != NULL ? hazards->history[buffer][cell] : (cell_history_t){0};
}

/* NULL for the input, which nothing writes, and after a failure. */
static cell_history_t *history_of(hazards_t *hazards, buffer_t buffer, int cell)
{
    if (buffer == BUFFER_INPUT || hazards->failed) {
        return NULL;
    }
    if (hazards->history[buffer] == NULL) {
        hazards->history[buffer] = allocate((size_t)hazards->cells, sizeof(cell_history_t));
        hazards->failed = hazards->history[buffer] == NULL;
    }
    return hazards->failed ? NULL : &hazards->history[buffer][cell];
}

void hazards_note_read(hazards_t *hazards, buffer_t buffer, int cell, moment_t end)
{
    cell_history_t *history = history_of(hazards, buffer, cell);
    if (history != NULL) {
        history->writable = MAX(history->writable, end);
    }
}

void hazards_note_write(hazards_t *hazards, buffer_t buffer, int cell, moment_t moment)
{
    cell_history_t *history = history_of(hazards, buffer, cell);
    if (history != NULL) {
        *history = (cell_history_t){moment + 1, moment + 1};
    }
}

void hazards_release(hazards_t *hazards)
{
    for (int buffer = 0; buffer < BUFFER_COUNT; buffer++) {
        free(hazards->history[buffer]);
    }
}
