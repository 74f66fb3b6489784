/*
 * The verifier proves plans on positions. These tests carry that over to bytes: for any counts and
 * any cuts of the axis, the tiles cover every byte of the vector exactly once.
 */
#include "algorithms/tiling.h"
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
        assert_int_equal(covered[rank],
                         tiling_offset(tiling, rank + 1) - tiling_offset(tiling, rank));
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
        const size_t tile_bytes = (size_t)1024 << (GREATER(scale - 14, 0) + draw % 2);

        const tiling_t ragged = tiling_create(blocks, offsets[blocks], offsets, tile_bytes);
        cover(&ragged, &plan, cuts, cut_count);
        const tiling_t equal = tiling_create(blocks, offsets[1] * (size_t)blocks, NULL, tile_bytes);
        cover(&equal, &plan, cuts, cut_count);

        size_t first_tile = 0;
        for (int rank = 0; rank < blocks; rank++) {
            first_tile += tiling_slice(&ragged, 0, rank);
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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ragged_counts_are_covered_once),
        cmocka_unit_test(equal_parts_get_equal_bytes),
    };
    return cmocka_run_group_tests_name("tiling", tests, NULL, NULL);
}
