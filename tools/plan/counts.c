#include "counts.h"

#include "cuda/batch.h"
#include "engine/rows.h"
#include "simulation.h"

enum {
    MOST_SPANS = 1 << 18
};

/* Nothing is accessed, so the memory only needs addresses that lie apart. */
static uintptr_t address_of_area(int number)
{
    return (uintptr_t)number << 56;
}

static task_t task_for(const question_t *question, const choice_t *choice, const plan_t *plan,
                       int max_blocks)
{
    static char any_gpu;
    const collective_t collective = question->collective;
    return (task_t){
        .plan = plan,
        .tiling = tiling_for(question, choice, plan),
        .pipelining = choice->pipelining,
        .buffers = {{(char *)address_of_area(1), collective == ALLGATHER || collective == GATHER,
                     .exportable = true},
                    {(char *)address_of_area(2),
                     collective == REDUCE_SCATTER || collective == SCATTER, .exportable = true}},
        .in_place = collective == BCAST,
        .gpu = (gpu_t *)&any_gpu,
        .folds_on_host = choice->schedule.folds_on_host,
        .few_blocks = (unsigned)max_blocks,
        .takes_few_blocks = question->topology->pcie,
        .mapping = question->tuning->model.mapping};
}

static path_t path_to(const question_t *question, const task_t *task, int rank, int peer)
{
    const topology_t *topology = question->topology;
    if (!topology_joins(topology, &topology->nodes, rank, peer)) {
        return topology->sockets || task->folds_on_host ? PATH_BOUNCED : PATH_DIRECT;
    }
    if (model_avoids_bridges(&question->tuning->model, topology) &&
        !topology_joins(topology, &topology->branches, rank, peer)) {
        return PATH_BOUNCED;
    }
    return task->mapping ? PATH_MAPPED : PATH_DIRECT;
}

static void lay_out(layout_t *layout, const question_t *question, int rank, counts_t *counts)
{
    const topology_t *topology = question->topology;
    for (int i = 0; i < layout->task->plan->peer_count; i++) {
        task_peer_t *partner = &layout->peers[i];
        partner->in_node = topology_joins(topology, &topology->nodes, rank, partner->rank);
        const bool is_socket = !partner->in_node && topology->sockets;
        partner->message_bytes = layout_message_bytes(layout, is_socket, topology->nics);
        const path_t path = path_to(question, layout->task, rank, partner->rank);
        partner->carrier = partner->in_node && path == PATH_BOUNCED ? CARRIER_SHARED : CARRIER_UCX;
        partner->inbound = partner->inbound_bytes > 0 ? path : PATH_NONE;
        partner->outbound = partner->outbound_bytes > 0 ? path : PATH_NONE;
        partner->window = address_of_area(3);
    }
    const size_t window_bytes = layout->task->mapping ? layout_divide_window(layout) : 0;
    layout_place(layout);
    layout->window = address_of_area(4);
    layout->memory[MEMORY_LOCAL] = address_of_area(5);
    layout->memory[MEMORY_PINNED] = address_of_area(6);
    counts->pool_bytes = window_bytes + layout_memory_bytes(layout, MEMORY_LOCAL);
}

static size_t count_offers(const layout_t *layout, const work_list_t *work)
{
    const plan_t *plan = layout->task->plan;
    size_t offers = 0;
    ARRAY_FOR_EACH (item, *work) {
        FOR_EACH_OFFER (offer, plan, item->op) {
            const int edge = plan->ops[offer].edges.first;
            const task_peer_t *peer = layout_peer(layout, edge);
            if (!layout_is_mapped(layout, edge) && peer->carrier == CARRIER_UCX) {
                offers += divide_up(item->bytes, peer->message_bytes);
            }
        }
    }
    return offers;
}

/* The launches and copies that a stream makes of them. */
static int count_launches(const rows_t *rows, const layout_t *layout)
{
    if (rows_are_for_host(rows, layout)) {
        return 0;
    }
    int launches = 0;
    int batch_rows = 0;
    int batch_addresses = 0;
    ARRAY_FOR_EACH (row, rows->rows) {
        const int addresses = row->sources.count + row->destinations.count;
        if (row->follows ||
            (!row->is_remote &&
             !batch_has_room(batch_rows, batch_addresses, addresses, layout_most_blocks(layout)))) {
            batch_rows = batch_addresses = 0;
        }
        launches += row->is_remote || batch_rows == 0;
        if (!row->is_remote) {
            batch_rows++;
            batch_addresses += addresses;
        }
    }
    return launches;
}

static bool count_pipeline(layout_t *layout, int pipeline, counts_t *counts)
{
    const task_t *task = layout->task;
    const cycle_t end = pipeline_end(&task->pipelining, task->plan, &task->tiling, pipeline);
    work_list_t work = {0};
    rows_t rows = {0};
    bool ok = true;
    for (cycle_t cycle = task->plan->steps.first; ok && cycle < end; cycle++) {
        ok =
            cycle_list_work(&task->pipelining, task->plan, &task->tiling, pipeline, cycle, &work) &&
            rows_make(&rows, layout, &work);
        counts->launches += (size_t)count_launches(&rows, layout);
        counts->messages += count_offers(layout, &work);
    }
    free(work.items);
    rows_release(&rows);
    return ok;
}

/* Its window lies in a pool of its own. */
static void count_one_launch(const layout_t *layout, counts_t *counts)
{
    counts->launches = 1;
    counts->pool_bytes = layout_memory_bytes(layout, MEMORY_LOCAL);
}

bool can_count(const question_t *question, const choice_t *choice)
{
    const double tiles = (double)divide_up(question->bytes, choice->tile_bytes);
    const topology_t *topology = question->topology;
    const int spans =
        collective_has_blocks(question->collective) ? topology->size : topology->nodes.largest;
    return tiles * (choice->steps + spans) <= MOST_SPANS;
}

bool count_call(const question_t *question, const choice_t *choice, int rank, int root,
                int max_blocks, counts_t *counts)
{
    *counts = (counts_t){0};
    plan_t *plan = plan_for(question, choice, rank, root);
    if (plan == NULL) {
        return false;
    }
    const task_t task = task_for(question, choice, plan, max_blocks);
    layout_t layout = {0};
    bool ok = layout_create(&layout, &task);
    if (ok) {
        lay_out(&layout, question, rank, counts);
    }
    const bool is_one_launch = schedule_is_one_launch(&choice->schedule);
    if (ok && is_one_launch) {
        count_one_launch(&layout, counts);
    }
    for (int pipeline = 0; ok && !is_one_launch && pipeline < task.pipelining.pipelines;
         pipeline++) {
        ok = count_pipeline(&layout, pipeline, counts);
    }
    layout_release(&layout);
    plan_destroy(plan);
    return ok;
}
