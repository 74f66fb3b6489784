#include "engine/shared_path.h"

#include <assert.h>

#include "support/error.h"

void shared_path_invite(const pipeline_t *pipeline, int peer)
{
    if (pipeline->layout->peers[peer].carrier == CARRIER_SHARED) {
        arrivals_signal(pipeline->arrivals, peer, pipeline->index,
                        (signal_t){.cycles = pipeline->cycle + 1});
    }
}

void shared_path_queue(pipeline_t *pipeline, int peer, transfer_t *transfer)
{
    assert(!transfer->region.on_gpu);
    TAILQ_INSERT_TAIL(&pipeline->to_cells[peer], transfer, in_queue);
    pipeline->sends_to_cells++;
}

static void finish(pipeline_t *pipeline, int peer, transfer_t *transfer)
{
    TAILQ_REMOVE(&pipeline->to_cells[peer], transfer, in_queue);
    pipeline->sends_to_cells--;
    transfer_finish(transfer, UCS_OK);
}

static bool reader_is_ready(const pipeline_t *pipeline, int peer, const transfer_t *transfer)
{
    const task_t *task = task_of(pipeline);
    const arrivals_t *arrivals = pipeline->arrivals;
    const int step = task->plan->ops[task->plan->edges[transfer->edge].op].step;
    const cycle_t reading = cycle_of(&task->pipelining, transfer->header.offer.tile, step + 1);
    return arrivals_read_signal(arrivals, peer, pipeline->index).cycles > reading &&
           cell_queue_has_room(&arrivals->news[peer].cells, &arrivals->news[peer].posting);
}

/* Sends nothing if no cell is free. */
static bool send_fragment(pipeline_t *pipeline, int peer, transfer_t *transfer, bool *busy)
{
    const task_t *task = task_of(pipeline);
    cells_t *cells = &task->team->worker->cells;
    offer_t *offer = &transfer->header.offer;
    region_t *rest = &transfer->region;
    const int carrier = task->plan->ops[task->plan->edges[transfer->edge].op].carrier;
    const cell_key_t key = {task->id, (uint64_t)carrier, offer->tile, offer->offset};
    const cell_label_t label = {offer->tile, offer->span_bytes, offer->offset,
                                MIN(rest->bytes, FRAGMENT_BYTES)};
    const node_link_t *link = task->team->peers[transfer->rank]->link;
    const int cell = cells_fill(cells, link, &key, &label, rest->address);
    if (cell == NO_CELL) {
        return true;
    }
    peer_news_t *news = &pipeline->arrivals->news[peer];
    if (!cells_lend(cells, cell, &news->cells, &news->posting, link, (int)offer->serial)) {
        return false;
    }
    *busy = true;
    offer->offset += label.bytes;
    rest->address += label.bytes;
    rest->bytes -= label.bytes;
    if (rest->bytes == 0) {
        finish(pipeline, peer, transfer);
    }
    return true;
}

/* Ranks begin with different peers, so that they do not all spend their cells on the first. */
bool shared_path_send(pipeline_t *pipeline, bool *busy)
{
    if (pipeline->sends_to_cells == 0) {
        return true;
    }
    const task_t *task = task_of(pipeline);
    cells_reclaim(&task->team->worker->cells);
    for (int i = 0; i < task->plan->peer_count; i++) {
        const int peer = (task->team->rank + i) % task->plan->peer_count;
        transfer_t *transfer = TAILQ_FIRST(&pipeline->to_cells[peer]);
        if (transfer != NULL && reader_is_ready(pipeline, peer, transfer) &&
            !send_fragment(pipeline, peer, transfer, busy)) {
            return false;
        }
    }
    return true;
}

bool shared_path_receive(arrivals_t *arrivals, int peer, message_t **message)
{
    const task_t *task = arrivals->layout->task;
    const peer_t *member = team_member(task, &arrivals->layout->peers[peer]);
    peer_news_t *news = &arrivals->news[peer];
    int serial;
    const cell_t *cell = cell_queue_borrow(&news->cells, &news->posting, member->link, &serial);
    *message = NULL;
    if (cell == NULL) {
        return true;
    }
    *message = malloc(sizeof **message);
    if (*message == NULL) {
        return FAIL("out of host memory for a message");
    }
    const cell_label_t *label = &cell->label;
    **message = (message_t){task->team->worker,
                            CARRIER_SHARED,
                            DATA_IN_CARRIER,
                            .envelope.rank = member->rank,
                            .offer = {label->tile, label->span_bytes, label->offset, serial},
                            .bytes = label->bytes,
                            .payload = (void *)cell->data,
                            .cell = {&news->cells, &news->posting, news->cells.borrowed - 1}};
    return true;
}

void shared_path_cancel(pipeline_t *pipeline)
{
    for (int peer = 0; pipeline->sends_to_cells > 0; peer++) {
        while (!TAILQ_EMPTY(&pipeline->to_cells[peer])) {
            finish(pipeline, peer, TAILQ_FIRST(&pipeline->to_cells[peer]));
        }
    }
}
