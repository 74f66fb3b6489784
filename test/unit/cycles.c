/*
 * Runs all ranks of a call in one process, on bytes, with the executor's own layout, rows and
 * signals. The ranks take turns in orders that favour one of them for long, so that it runs as far
 * ahead as the rules allow. That carries the verifier's proof over to many tiles, empty blocks, the
 * reuse of slots and scratch, and ranks that have no window.
 */
#include "algorithms/one_launch.h"
#include "engine/rows.h"
#include "engine/signals.h"
#include "plan/counts.h"
#include "unit.h"

enum {
    MOST_RANKS = ONE_LAUNCH_MOST_RANKS,
    MOST_DRAWN_RANKS = 9,
    MOST_WORDS = 1500 /* of a block */
};

typedef struct {
    cycle_t cycle, end;
    bool is_open;
    work_list_t work;
    signals_t signals;
} pipeline_t;

typedef struct {
    plan_t *plan;
    task_t task;
    layout_t layout;
    bool has_window;
    uint32_t *input, *output;
    pipeline_t pipelines[MOST_PIPELINES];
} rank_t;

typedef struct {
    const topology_t *topology;
    collective_t collective;
    choice_t choice;
    int root;
    size_t offsets[MOST_RANKS + 1]; /* of the blocks, in bytes */
    bool ignores_free_slots;        /* the planted fault */
    rank_t ranks[MOST_RANKS];
} world_t;

static uint32_t value_at(int rank, size_t index)
{
    return (uint32_t)index * 2654435761U + (uint32_t)(rank + 1) * (uint32_t)(rank + 3) * 40503U;
}

static void *dirty_memory(size_t bytes)
{
    void *memory = malloc(bytes + 1);
    if (memory == NULL) {
        abort();
    }
    return memset(memory, 0xa5, bytes);
}

static size_t vector_bytes(const world_t *world)
{
    return world->offsets[world->topology->size];
}

/* Both buffers have room for the whole vector. */
static void create_rank(world_t *world, int index, bool in_place)
{
    static char any_gpu;
    const collective_t collective = world->collective;
    rank_t *rank = &world->ranks[index];
    const plan_request_t request = {collective, world->choice.schedule, index, world->root,
                                    .buffers = in_place ? BUFFERS_IN_PLACE : BUFFERS_SEPARATE};
    rank->plan = schedule_plan(world->topology, &request);
    assert_non_null(rank->plan);
    rank->output = dirty_memory(vector_bytes(world));
    rank->input = in_place ? rank->output : dirty_memory(vector_bytes(world));
    for (size_t i = 0; i < vector_bytes(world) / sizeof(uint32_t); i++) {
        rank->input[i] = value_at(index, i);
    }
    const bool has_blocks = collective_has_blocks(collective);
    rank->task = (task_t){.plan = rank->plan,
                          .tiling = tiling_create(rank->plan->blocks, vector_bytes(world),
                                                  has_blocks ? world->offsets : NULL,
                                                  world->choice.tile_bytes),
                          .pipelining = world->choice.pipelining,
                          .buffers = {{(char *)rank->input, .exportable = true},
                                      {(char *)rank->output, .exportable = true}},
                          .in_place = in_place,
                          .gpu = (gpu_t *)&any_gpu};
    assert_true(layout_create(&rank->layout, &rank->task));
    for (int i = 0; i < rank->task.pipelining.pipelines; i++) {
        pipeline_t *pipeline = &rank->pipelines[i];
        pipeline->cycle = rank->plan->steps.first;
        pipeline->end = pipeline_end(&rank->task.pipelining, rank->plan, &rank->task.tiling, i);
        assert_true(signals_create(&pipeline->signals, rank->plan));
    }
}

/* Every third rank bounces what goes through UCX. */
static path_t path_between(const world_t *world, int own, int writer, int reader, size_t bytes)
{
    if (bytes == 0) {
        return PATH_NONE;
    }
    if (topology_node_of(world->topology, writer) == topology_node_of(world->topology, reader) &&
        world->ranks[reader].has_window) {
        return PATH_MAPPED;
    }
    return own % 3 == 2 ? PATH_BOUNCED : PATH_DIRECT;
}

static void place_rank(world_t *world, int index)
{
    layout_t *layout = &world->ranks[index].layout;
    for (int i = 0; i < layout->task->plan->peer_count; i++) {
        task_peer_t *partner = &layout->peers[i];
        partner->in_node = topology_node_of(world->topology, index) ==
                           topology_node_of(world->topology, partner->rank);
        partner->inbound = path_between(world, index, partner->rank, index, partner->inbound_bytes);
        partner->outbound =
            path_between(world, index, index, partner->rank, partner->outbound_bytes);
    }
    layout->window = (uintptr_t)dirty_memory(layout_divide_window(layout));
    layout_place(layout);
    for (memory_kind_t kind = 0; kind < MEMORY_KINDS; kind++) {
        layout->memory[kind] = (uintptr_t)dirty_memory(layout_memory_bytes(layout, kind));
    }
}

static void exchange_arrivals(world_t *world, int index)
{
    const layout_t *layout = &world->ranks[index].layout;
    for (int i = 0; i < layout->task->plan->peer_count; i++) {
        task_peer_t *partner = &layout->peers[i];
        const layout_t *theirs = &world->ranks[partner->rank].layout;
        const task_peer_t *self = &theirs->peers[plan_find_peer(theirs->task->plan, index)];
        assert_int_equal(partner->outbound_bytes, self->inbound_bytes);
        partner->window = theirs->window + self->window_offset;
        partner->window_slot_bytes = theirs->window_slot_bytes;
    }
}

static void destroy_rank(rank_t *rank)
{
    for (int i = 0; i < rank->task.pipelining.pipelines; i++) {
        free(rank->pipelines[i].work.items);
        signals_release(&rank->pipelines[i].signals);
    }
    for (memory_kind_t kind = 0; kind < MEMORY_KINDS; kind++) {
        free((void *)rank->layout.memory[kind]);
    }
    free((void *)rank->layout.window);
    layout_release(&rank->layout);
    if (rank->input != rank->output) {
        free(rank->input);
    }
    free(rank->output);
    plan_destroy(rank->plan);
}

/* Whether the readers have fetched what this rank offered in a cycle, which they do in their next.
 */
static bool sends_have_finished(const world_t *world, const rank_t *rank, int index, cycle_t cycle)
{
    work_list_t work = {0};
    assert_true(cycle_list_work(&rank->task.pipelining, rank->plan, &rank->task.tiling, index,
                                cycle, &work));
    bool finished = true;
    ARRAY_FOR_EACH (item, work) {
        FOR_EACH_OFFER (offer, rank->plan, item->op) {
            const int reader = plan_offer_edge(rank->plan, offer)->peer;
            finished &= layout_is_mapped(&rank->layout, rank->plan->ops[offer].edges.first) ||
                        world->ranks[reader].pipelines[index].cycle > cycle + 1;
        }
    }
    free(work.items);
    return finished;
}

static int offering_edge(const plan_t *plan, int reader, int sequence)
{
    for (int i = 0; i < plan->edge_count; i++) {
        const edge_t *edge = &plan->edges[i];
        if (plan_is_outbound(plan, edge) && edge->peer == reader && edge->serial == sequence) {
            return i;
        }
    }
    abort();
}

/* Whether all of the cycle's messages have been sent. With `fetches`, takes them, as late as can
 * be. */
static bool messages_are_there(const world_t *world, int own, int index, bool fetches)
{
    const rank_t *rank = &world->ranks[own];
    const pipeline_t *pipeline = &rank->pipelines[index];
    ARRAY_FOR_EACH (item, pipeline->work) {
        const slice_t sources = rank->plan->ops[item->op].edges;
        for (int i = sources.first; i < sources.first + sources.count; i++) {
            const edge_t *edge = &rank->plan->edges[i];
            if (edge->peer == PEER_SELF || layout_is_mapped(&rank->layout, i)) {
                continue;
            }
            const rank_t *sender = &world->ranks[edge->peer];
            if (sender->pipelines[index].cycle < pipeline->cycle) {
                return false;
            }
            if (fetches) {
                const int offer = offering_edge(sender->plan, own, edge->serial);
                memcpy((void *)layout_edge_address(&rank->layout, i, item->tile),
                       (void *)layout_edge_address(&sender->layout, offer, item->tile),
                       item->bytes);
            }
        }
    }
    return true;
}

static void run_row(const rows_t *rows, const row_t *row)
{
    for (size_t offset = 0; offset < row->bytes; offset += sizeof(uint32_t)) {
        uint32_t sum = 0;
        for (int i = 0; i < row->sources.count; i++) {
            sum += *(const uint32_t *)(rows_address(rows, row, row->sources.first + i) + offset);
        }
        for (int i = 0; i < row->destinations.count; i++) {
            *(uint32_t *)(rows_address(rows, row, row->destinations.first + i) + offset) = sum;
        }
    }
}

/* The rows of a launch run in any order, so here they run backwards. */
static void launch(const layout_t *layout, const work_list_t *work)
{
    rows_t rows = {0};
    assert_true(rows_make(&rows, layout, work));
    for (int first = 0, end = 0; first < rows.rows.count; first = end) {
        for (end = first + 1; end < rows.rows.count && !rows.rows.items[end].follows; end++) {
        }
        for (int i = end - 1; i >= first; i--) {
            run_row(&rows, &rows.rows.items[i]);
        }
    }
    rows_release(&rows);
}

/* Runs a pipeline's next cycle if it may. */
static bool take_turn(world_t *world, int own, int index)
{
    rank_t *rank = &world->ranks[own];
    pipeline_t *pipeline = &rank->pipelines[index];
    if (pipeline->cycle == pipeline->end ||
        !sends_have_finished(world, rank, index, pipeline->cycle - 2)) {
        return false;
    }
    if (!pipeline->is_open) {
        layout_t layout = rank->layout;
        layout.slots = world->ignores_free_slots ? SIZE_MAX : layout.slots;
        assert_true(
            cycle_list_work(&rank->task.pipelining, rank->plan, &rank->task.tiling, index,
                            pipeline->cycle, &pipeline->work) &&
            signals_open_cycle(&pipeline->signals, &layout, pipeline->cycle, &pipeline->work));
        pipeline->is_open = true;
    }
    if (pipeline->signals.missing > 0 || !messages_are_there(world, own, index, false)) {
        return false;
    }
    messages_are_there(world, own, index, true);
    launch(&rank->layout, &pipeline->work);
    pipeline->is_open = false;
    pipeline->cycle++;
    ARRAY_FOR_EACH (partner, pipeline->signals.owed) {
        rank_t *peer = &world->ranks[rank->plan->peers[*partner]];
        signals_accept(&peer->pipelines[index].signals, plan_find_peer(peer->plan, own),
                       pipeline->cycle);
    }
    return true;
}

static void run(world_t *world, unsigned short seed[3])
{
    const int pipelines = world->choice.pipelining.pipelines;
    const int count = world->topology->size * pipelines;
    for (int idle = 0, next = 0; idle < count; next = (next + 1) % count) {
        idle++;
        while (take_turn(world, next / pipelines, next % pipelines)) {
            idle = 0;
        }
        next = idle == 0 ? (int)(nrand48(seed) % count) : next;
    }
    for (int i = 0; i < count; i++) {
        const pipeline_t *pipeline = &world->ranks[i / pipelines].pipelines[i % pipelines];
        assert_int_equal(pipeline->cycle, pipeline->end);
    }
}

static bool result_is_right(const world_t *world, int rank, int block, size_t word)
{
    const collective_t collective = world->collective;
    const bool is_kept = (collective != REDUCE || rank == world->root) &&
                         (collective != REDUCE_SCATTER || rank == block);
    uint32_t expected = value_at(collective == BCAST ? world->root : block, word);
    if (collective_reduces(collective)) {
        expected = 0;
        for (int source = 0; source < world->topology->size; source++) {
            expected += value_at(source, word);
        }
    }
    const uint32_t *output = world->ranks[rank].output;
    return !is_kept || (output != NULL && output[word] == expected);
}

static bool gives_right_results(world_t *world, unsigned short seed[3])
{
    const int size = world->topology->size;
    for (int rank = 0; rank < size; rank++) {
        const bool may_be_in_place = world->collective != REDUCE || rank == world->root;
        world->ranks[rank] = (rank_t){.has_window = nrand48(seed) % 5 > 0};
        create_rank(world, rank,
                    world->collective == BCAST || (may_be_in_place && nrand48(seed) % 2 == 0));
    }
    for (int rank = 0; rank < size; rank++) {
        place_rank(world, rank);
    }
    for (int rank = 0; rank < size; rank++) {
        exchange_arrivals(world, rank);
    }
    run(world, seed);
    bool right = true;
    for (int i = 0; i < size * size; i++) {
        const int block = i % size;
        for (size_t byte = world->offsets[block]; byte < world->offsets[block + 1];
             byte += sizeof(uint32_t)) {
            right &= result_is_right(world, i / size, block, byte / sizeof(uint32_t));
        }
    }
    for (int rank = 0; rank < size; rank++) {
        destroy_rank(&world->ranks[rank]);
    }
    return right;
}

static const collective_t five[] = {ALLREDUCE, ALLGATHER, REDUCE_SCATTER, BCAST, REDUCE};

static void draw_call(world_t *world, const char *rule, int draw, unsigned short seed[3])
{
    settings_t settings = settings_with(rule);
    settings.tuning.tile_bytes = (size_t)1024 << nrand48(seed) % 4;
    settings.tuning.channels = 1 + draw % 3;
    world->collective = five[draw % LENGTH(five)];
    world->root =
        collective_has_root(world->collective) ? (int)(nrand48(seed) % world->topology->size) : 0;
    for (int rank = 0; rank < world->topology->size; rank++) {
        const bool is_empty = rank > 0 && nrand48(seed) % 4 == 0;
        const size_t words =
            is_empty ? 0 : 1 + (size_t)nrand48(seed) % (draw % 7 == 0 ? 9 : MOST_WORDS);
        world->offsets[rank + 1] = world->offsets[rank] + words * sizeof(uint32_t);
    }
    world->choice = choice_for(world->topology, &settings, world->collective, vector_bytes(world));
    world->choice.pipelining.pipelines = 1 + (int)(nrand48(seed) % MOST_PIPELINES);
    world->choice.pipelining.stride = (int[]){1, 1, 1, 2, 3}[nrand48(seed) % 5];
}

static void every_algorithm_in_any_order(void **state)
{
    (void)state;
    unsigned short seed[3] = {2, 7, 1};
    for (const algorithm_t *const *row = algorithms; *row != NULL; row++) {
        for (int draw = 0; draw < 150; draw++) {
            topology_t *topology = draw % 4 == 0
                                       ? topology_of(draw % 8 == 0 ? "3x3" : "7", NULL, false)
                                       : random_topology(seed, MOST_DRAWN_RANKS);
            world_t world = {.topology = topology};
            draw_call(&world, (*row)->name, draw, seed);
            if (!gives_right_results(&world, seed)) {
                fail_msg("draw %d: %s by %s on %d ranks", draw, collective_names[world.collective],
                         schedule_name(&world.choice.schedule).text, topology->size);
            }
            topology_destroy(topology);
        }
    }
}

static void a_missing_wait_for_a_slot_is_found(void **state)
{
    (void)state;
    unsigned short seed[3] = {8, 2, 8};
    topology_t *topology = topology_of("4", NULL, false);
    int wrong = 0;
    for (int draw = 0; draw < 50; draw++) {
        world_t world = {.topology = topology, .ignores_free_slots = true};
        draw_call(&world, "ring", draw, seed);
        wrong += !gives_right_results(&world, seed);
    }
    assert_true(wrong > 0);
    topology_destroy(topology);
}

/* A node's first rank passes blocks on from the network. Each must have been through a kernel. */
static void a_nic_writes_nothing_that_ucx_gives_to_another_gpu(void **state)
{
    (void)state;
    topology_t *topology = topology_of("2x2", NULL, false);
    settings_t settings = settings_with("hierarchical");
    const choice_t choice = choice_for(topology, &settings, SCATTER, 1 << 20);
    settings.tuning.model.mapping = false;
    const question_t question = {topology, &settings.tuning, SCATTER, 1 << 20, NULL, ORDER_ANY};
    counts_t leader = {0};
    counts_t neighbour = {0};
    assert_true(count_call(&question, &choice, 2, 0, 32, &leader) &&
                count_call(&question, &choice, 3, 0, 32, &neighbour));
    assert_int_equal(leader.pool_bytes, 1 << 20); /* where the node's half lands, and its copy */
    assert_int_equal(neighbour.launches, 0);
    topology_destroy(topology);
}

/* The thread of the one launch that touches this address through the row, or -1. */
static long thread_at(const layout_t *layout, const flagged_batch_t *batch,
                      const flagged_row_t *row, int operands, uintptr_t address)
{
    for (int i = row->first_operand; i < row->first_operand + operands; i++) {
        const uintptr_t offset = address - batch->addresses[i];
        if (batch->epochs[i] == 0 && offset < row->bytes) {
            return (long)((row->first_thread + offset / FLAGGED_UNIT_BYTES) %
                          layout_flagged_threads(layout));
        }
    }
    return -1;
}

/* Nothing else orders its rows. Adding them to the batch asserts that they fit. */
static void expect_one_thread_for_each_byte(const layout_t *layout)
{
    const task_t *task = layout->task;
    flagged_batch_t batch = {0};
    work_list_t work = {0};
    rows_t rows = {0};
    assert_true(task->plan->steps.first + task->plan->steps.count <= FLAGGED_STEPS);
    for (int step = 0; step < FLAGGED_STEPS; step++) {
        assert_true(cycle_list_work(&task->pipelining, task->plan, &task->tiling, 0, step, &work) &&
                    rows_make(&rows, layout, &work));
        ARRAY_FOR_EACH (row, rows.rows) {
            assert_true(flagged_has_room(&batch, row->destinations.count + row->sources.count));
            rows_add_to_batch(&rows, row, step, &batch);
        }
    }
    for (uint32_t pair = 0; pair < batch.row_count * batch.row_count; pair++) {
        const flagged_row_t *writer = &batch.rows[pair / batch.row_count];
        const flagged_row_t *other = &batch.rows[pair % batch.row_count];
        const int result = writer->first_operand + writer->destinations - 1;
        for (size_t offset = 0; batch.epochs[result] == 0 && offset < writer->bytes; offset += 4) {
            const uintptr_t address = batch.addresses[result] + offset;
            const long thread =
                thread_at(layout, &batch, other, other->destinations + other->sources, address);
            assert_true(thread < 0 ||
                        thread == thread_at(layout, &batch, writer, writer->destinations, address));
        }
    }
    free(work.items);
    rows_release(&rows);
}

static void one_launch_needs_no_barrier(void **state)
{
    (void)state;
    const char *const rules[] = {"one_launch/mesh", "one_launch/mesh_oneshot", "one_launch/star"};
    unsigned short seed[3] = {1, 4, 1};
    for (int draw = 0; draw < 15 * 3 * 5 * 2; draw++) {
        const int size = 2 + draw / 30;
        topology_t *topology = topology_of(string_of("%d", size).text, NULL, false);
        world_t world = {.topology = topology};
        draw_call(&world, "mesh", draw, seed);
        const settings_t settings = settings_with(rules[draw / 5 % 3]);
        if (!(settings.rules.rules[0].collectives & SERVES(world.collective))) {
            topology_destroy(topology);
            continue;
        }
        world.choice = choice_for(topology, &settings, world.collective, vector_bytes(&world));
        assert_true(schedule_is_one_launch(&world.choice.schedule));
        for (int rank = 0; rank < size; rank++) {
            world.ranks[rank].has_window = true;
        }
        for (int rank = 0; rank < size; rank++) {
            const bool may_be_in_place = world.collective != REDUCE || rank == world.root;
            create_rank(&world, rank,
                        world.collective == BCAST || (may_be_in_place && draw / 15 % 2 == 0));
            place_rank(&world, rank);
            layout_t *layout = &world.ranks[rank].layout;
            layout->epoch = 1;
            for (int i = 0; i < layout->task->plan->peer_count; i++) {
                layout->peers[i].window_epoch = 1;
            }
            expect_one_thread_for_each_byte(layout);
            destroy_rank(&world.ranks[rank]);
        }
        topology_destroy(topology);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_algorithm_in_any_order),
        cmocka_unit_test(a_missing_wait_for_a_slot_is_found),
        cmocka_unit_test(one_launch_needs_no_barrier),
        cmocka_unit_test(a_nic_writes_nothing_that_ucx_gives_to_another_gpu),
    };
    return cmocka_run_group_tests_name("cycles", tests, NULL, NULL);
}
