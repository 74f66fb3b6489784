/*
 * The verifier proves plans on positions. These tests carry that over to bytes: for any counts and
 * any cuts of the axis, the tiles cover every byte of the vector exactly once, and the two ends
 * of an alltoallv's edge agree although each knows only its own counts.
 */
#include "algorithms/plan/tiling.h"
#include "unit.h"

enum {
    MOST_BLOCKS = 13,
    CUTS = 40
};

static void cover(const tiling_t *tiling, const plan_t *plan, const position_t *cuts, int cut_count)
{
    size_t covered[MOST_BLOCKS] = {0};
    for (size_t tile = 0; tile < tiling->tiles; tile++) {
        for (int i = 1; i < cut_count; i++) {
            for (range_t range = {cuts[i - 1], cuts[i]}; range.begin < range.end;) {
                const extent_t extent = tiling_take(tiling, plan, tile, &range);
                size_t *done = &covered[plan->block_owner[extent.block]];
                if (extent.bytes > 0) {
                    assert_int_equal(tile * tiling->slice_bytes + extent.offset, *done);
                    assert_int_equal(*done % TILING_GRAIN, 0);
                }
                *done += extent.bytes;
            }
        }
    }
    for (int rank = 0; rank < plan->blocks; rank++) {
        assert_int_equal(covered[rank], tiling_offset_in(tiling, BUFFER_INPUT, rank + 1) -
                                            tiling_offset_in(tiling, BUFFER_INPUT, rank));
    }
}

static void ragged_counts_are_covered_once(void **state)
{
    (void)state;
    unsigned short seed[3] = {3, 1, 4};
    for (int draw = 0; draw < 3000; draw++) {
        const int blocks = 1 + draw % MOST_BLOCKS;
        const int scale = (int)(nrand48(seed) % 34); /* from single bytes to blocks past 4 GiB */
        int owners[MOST_BLOCKS];
        size_t offsets[MOST_BLOCKS + 1] = {0};
        for (int rank = 0; rank < blocks; rank++) {
            const size_t bytes = 1 + ((size_t)nrand48(seed) << 3) % ((size_t)1 << scale);
            offsets[rank + 1] = offsets[rank] + (rank > 0 && nrand48(seed) % 4 == 0 ? 0 : bytes);
            owners[rank] = (rank + draw) % blocks;
        }
        const plan_t plan = {.blocks = blocks,
                             .block_length = AXIS_LENGTH / (position_t)blocks,
                             .block_owner = owners};
        position_t cuts[CUTS] = {0, (position_t)blocks * plan.block_length};
        for (int i = 2; i < CUTS; i++) {
            cuts[i] = (position_t)nrand48(seed) % cuts[1];
        }
        const int cut_count = sort_positions(cuts, CUTS);
        const size_t tile_bytes = (size_t)1024 << (MAX(scale - 14, 0) + draw % 2);

        const tiling_t ragged = tiling_create(blocks, offsets[blocks], offsets, tile_bytes);
        cover(&ragged, &plan, cuts, cut_count);
        const tiling_t equal = tiling_create(blocks, offsets[1] * (size_t)blocks, NULL, tile_bytes);
        cover(&equal, &plan, cuts, cut_count);

        size_t first_tile = 0;
        for (int block = 0; block < blocks; block++) {
            first_tile += tiling_slice(&ragged, &plan, 0, block);
        }
        assert_true(first_tile <= tile_bytes + (size_t)blocks * TILING_GRAIN);
    }
}

static void equal_parts_get_equal_bytes(void **state)
{
    (void)state;
    const plan_t plan = {.blocks = 1, .block_length = AXIS_LENGTH, .block_owner = (int[]){0}};
    const tiling_t tiling = tiling_create(1, 7 << 10, NULL, 1 << 20);
    for (int i = 0; i < 7; i++) {
        range_t range = part((range_t){0, AXIS_LENGTH}, i, 7);
        assert_int_equal(tiling_take(&tiling, &plan, 0, &range).bytes, 1024);
    }
}

typedef struct {
    plan_t *plan;
    size_t sent[MOST_BLOCKS + 1], received[MOST_BLOCKS + 1];
    tiling_t tiling;
} end_t;

static size_t message_bytes(const end_t *end, size_t tile, int edge)
{
    if (tile >= end->tiling.tiles) {
        return 0;
    }
    const op_t *op = &end->plan->ops[end->plan->edges[edge].op];
    return tiling_op_bytes(&end->tiling, end->plan, tile, op);
}

/* Returns the bytes of one of a rank's offers, over all tiles. */
static size_t follow_edge(const end_t *ends, int rank, int edge)
{
    const edge_t offer = ends[rank].plan->edges[edge];
    const end_t *reader = &ends[offer.peer];
    const int incoming = plan_find_incoming(reader->plan, rank, offer.serial);
    assert_true(incoming >= 0);
    size_t total = 0;
    for (size_t tile = 0; tile < MAX(ends[rank].tiling.tiles, reader->tiling.tiles); tile++) {
        assert_int_equal(message_bytes(&ends[rank], tile, edge),
                         message_bytes(reader, tile, incoming));
        total += message_bytes(reader, tile, incoming);
    }
    return total;
}

static void check_end(const end_t *ends, int ranks, int rank, size_t slice)
{
    const end_t *end = &ends[rank];
    size_t longest = 0;
    for (int peer = 0; peer < ranks; peer++) {
        longest = MAX(longest, end->sent[peer + 1] - end->sent[peer]);
        longest = MAX(longest, end->received[peer + 1] - end->received[peer]);
        assert_int_equal(tiling_offset_in(&end->tiling, BUFFER_OUTPUT, peer), end->received[peer]);
    }
    assert_int_equal(end->tiling.tiles, (longest + slice - 1) / slice);

    int offers = 0;
    for (int i = 0; i < end->plan->edge_count; i++) {
        const edge_t edge = end->plan->edges[i];
        if (end->plan->ops[edge.op].kind == OP_OFFER) {
            assert_int_equal(follow_edge(ends, rank, i),
                             end->sent[edge.peer + 1] - end->sent[edge.peer]);
            offers++;
        }
    }
    assert_int_equal(offers, ranks - 1);
}

/* Many edges are empty, and so are all those of the idle rank. */
static void draw_counts(end_t *ends, int ranks, int idle, int scale, unsigned short seed[3])
{
    for (int from = 0; from < ranks; from++) {
        for (int to = 0; to < ranks; to++) {
            const bool empty = from == idle || to == idle || nrand48(seed) % 3 == 0;
            const size_t bytes = empty ? 0 : ((size_t)nrand48(seed) * 9) % ((size_t)1 << scale);
            ends[from].sent[to + 1] = ends[from].sent[to] + bytes;
            ends[to].received[from + 1] = ends[to].received[from] + bytes;
        }
    }
}

static void both_ends_of_an_edge_agree(void **state)
{
    (void)state;
    const settings_t settings[] = {settings_with("mesh"), settings_with("pairwise"),
                                   settings_with("grouped_mesh")};
    unsigned short seed[3] = {1, 5, 9};
    for (int draw = 0; draw < 600; draw++) {
        topology_t *topology = random_topology(seed, MOST_BLOCKS);
        const int ranks = topology->size;
        const int scale = 1 + draw % 34;
        const size_t slice = (size_t)128 << MAX(scale - 12, 0);
        const choice_t choice = choice_for(topology, &settings[draw % 3], ALLTOALLV, 0);
        end_t ends[MOST_BLOCKS] = {{0}};
        draw_counts(ends, ranks, draw % MOST_BLOCKS, scale, seed);
        for (int rank = 0; rank < ranks; rank++) {
            end_t *end = &ends[rank];
            const plan_request_t request = {ALLTOALLV, choice.schedule, rank,
                                            .buffers = BUFFERS_SEPARATE};
            end->plan = schedule_plan(topology, &request);
            assert_non_null(end->plan);
            end->tiling = tiling_create_irregular(end->plan, end->sent, end->received, slice);
        }
        for (int rank = 0; rank < ranks; rank++) {
            check_end(ends, ranks, rank, slice);
        }
        for (int rank = 0; rank < ranks; rank++) {
            plan_destroy(ends[rank].plan);
        }
        topology_destroy(topology);
    }
}

/* A halo on a million ranks: two neighbours, one of them twice, and a block for the rank itself. */
static void a_plan_has_only_the_neighbours(void **state)
{
    (void)state;
    const settings_t settings = settings_with("auto");
    const int ranks = 1 << 20;
    const pattern_t pattern = {ranks, (const int[]){7, 9, 2, 9}, (const int[]){7, 2, 9}, 4, 3};
    const choice_t choice =
        select_irregular(&(irregular_question_t){ranks, .degree = 4}, &settings.tuning);
    assert_int_equal(choice.tile_bytes, 2 << 20);
    plan_t *plan = schedule_plan(
        NULL, &(plan_request_t){ALLTOALLV, choice.schedule, .rank = 7, .pattern = &pattern});
    assert_non_null(plan);
    assert_int_equal(plan->peer_count, 2);
    assert_int_equal(plan->blocks, 6);
    assert_int_equal(plan->steps.count, 2);
    assert_memory_equal(plan->block_owner, ((const int[]){1, 3, 2, 0, 1, 2}), 6 * sizeof(int));
    plan_destroy(plan);
}

static void blocks_in_transit_are_as_long_as_the_others(void **state)
{
    (void)state;
    topology_t *topology = topology_of("3x2", NULL, false);
    const settings_t settings = settings_with("hierarchical");
    const plan_request_t request = {ALLTOALL,
                                    choice_for(topology, &settings, ALLTOALL, 6000).schedule, 4,
                                    .buffers = BUFFERS_SEPARATE};
    plan_t *plan = schedule_plan(topology, &request);
    assert_non_null(plan);
    const tiling_t tiling = tiling_create(plan->ranks, 6000, NULL, 3072);
    assert_int_equal(tiling.tiles, 2);
    assert_true(plan->blocks > 11);
    for (int block = 0; block < plan->blocks; block++) {
        assert_int_equal(tiling_slice(&tiling, plan, 0, block), 512);
        assert_int_equal(tiling_slice(&tiling, plan, 1, block), 488);
    }
    plan_destroy(plan);
    topology_destroy(topology);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ragged_counts_are_covered_once),
        cmocka_unit_test(equal_parts_get_equal_bytes),
        cmocka_unit_test(both_ends_of_an_edge_agree),
        cmocka_unit_test(a_plan_has_only_the_neighbours),
        cmocka_unit_test(blocks_in_transit_are_as_long_as_the_others),
    };
    return cmocka_run_group_tests_name("tiling", tests, NULL, NULL);
}
