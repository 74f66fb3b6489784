/* Cells between a lender and two readers. One process has all three segments here. */
#include "unit.h"

#include "node/cells.h"

enum {
    READERS = 2,
    SEGMENT_BYTES = 2 << 20,
    CELLS = 4 /* in such a segment */
};

typedef struct {
    node_link_t *link;
    posting_t posting;
    cell_queue_t queue;
} end_t;

static segment_t segments[1 + READERS];
static cells_t cells;
static end_t lender[READERS], reader[READERS];

static void find_peer(end_t *end, record_key_t key)
{
    uint64_t words[RECORD_WORDS];
    assert_true(link_find(end->link, key, &end->posting.peers, words));
}

/* A state gives it segments of three times the size. */
static int set_up(void **state)
{
    const record_key_t key = {.team = 1, .sequence = 1};
    const uint64_t words[RECORD_WORDS] = {0};
    for (int i = 0; i < LENGTH(segments); i++) {
        segments[i] = (segment_t){.bytes = (size_t)SEGMENT_BYTES * (*state != NULL ? 3 : 1)};
    }
    assert_true(cells_open(&cells, &segments[0]));
    for (int i = 0; i < READERS; i++) {
        lender[i] = (end_t){.link = link_create(&segments[0])};
        reader[i] = (end_t){.link = link_create(&segments[1 + i])};
        assert_true(link_attach(lender[i].link, link_name(reader[i].link)));
        assert_true(link_attach(reader[i].link, link_name(lender[i].link)));
        assert_true(link_post(lender[i].link, &lender[i].posting, key, words));
        assert_true(link_post(reader[i].link, &reader[i].posting, key, words));
        find_peer(&lender[i], key);
        find_peer(&reader[i], key);
    }
    return 0;
}

static int tear_down(void **state)
{
    (void)state;
    cells_close(&cells);
    for (int i = 0; i < READERS; i++) {
        link_close(lender[i].link);
        link_close(reader[i].link);
    }
    for (int i = 0; i < LENGTH(segments); i++) {
        segment_close(&segments[i]);
    }
    return 0;
}

/* The fragment's data, and its edge, are its number. False if no cell is free. */
static bool lend(int to, int fragment)
{
    cells_reclaim(&cells);
    const cell_key_t key = {.task = 1, .offset = (uint64_t)fragment};
    const int cell = cells_fill(&cells, lender[to].link, &key,
                                &(cell_label_t){.bytes = sizeof fragment}, &fragment);
    if (cell == NO_CELL) {
        return false;
    }
    assert_true(cell_queue_has_room(&lender[to].queue, &lender[to].posting));
    assert_true(cells_lend(&cells, cell, &lender[to].queue, &lender[to].posting, lender[to].link,
                           fragment));
    return true;
}

static void borrow(int by, int fragment)
{
    int edge = -1;
    const cell_t *cell =
        cell_queue_borrow(&reader[by].queue, &reader[by].posting, reader[by].link, &edge);
    assert_non_null(cell);
    assert_int_equal(edge, fragment);
    assert_memory_equal(cell->data, &fragment, sizeof fragment);
}

static void give_back(int by, uint64_t number)
{
    cell_queue_return(&reader[by].queue, &reader[by].posting, number);
}

static void lend_all(int to)
{
    for (int fragment = 0; fragment < CELLS; fragment++) {
        assert_true(lend(to, fragment));
        borrow(to, fragment);
    }
    assert_false(lend(to, CELLS));
}

static void a_cell_is_free_only_after_all_before_it(void **state)
{
    (void)state;
    lend_all(0);
    give_back(0, 1);
    assert_false(lend(0, CELLS));
    give_back(0, 0);
    assert_true(lend(0, CELLS));
    assert_true(lend(0, CELLS + 1));
    assert_false(lend(0, CELLS + 2));
}

static void readers_of_one_fragment_share_its_cell(void **state)
{
    (void)state;
    lend_all(0);
    lend_all(1);
    give_back(0, 0);
    assert_false(lend(0, CELLS));
    give_back(1, 0);
    assert_true(lend(0, CELLS));
}

static void a_failed_reader_frees_its_cells(void **state)
{
    (void)state;
    lend_all(0);
    link_withdraw(reader[0].link, &reader[0].posting, (record_key_t){0});
    assert_true(lend(1, CELLS));
}

static void a_cell_outlives_its_lenders_task(void **state)
{
    (void)state;
    assert_true(lend(0, 7));
    link_finish(lender[0].link, &lender[0].posting);
    for (int fragment = 0; fragment < CELLS - 1; fragment++) {
        assert_true(lend(1, fragment));
    }
    assert_false(lend(1, CELLS));
    borrow(0, 7);
}

static void the_ring_bounds_a_readers_loans(void **state)
{
    (void)state;
    for (int i = 0; i < CELLS_PER_READER; i++) {
        assert_true(lend(0, 0));
    }
    assert_false(cell_queue_has_room(&lender[0].queue, &lender[0].posting));
    borrow(0, 0);
    give_back(0, 0);
    assert_true(lend(0, 1));
}

static void a_reader_that_holds_its_cells_leaves_some_to_others(void **state)
{
    (void)state;
    int fragment = 0;
    while (lend(0, fragment)) {
        fragment++;
    }
    assert_in_range(fragment, 2 * CELLS, 3 * CELLS - 1);
    assert_true(lend(1, fragment));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_cell_is_free_only_after_all_before_it, set_up, tear_down),
        cmocka_unit_test_setup_teardown(readers_of_one_fragment_share_its_cell, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_failed_reader_frees_its_cells, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_cell_outlives_its_lenders_task, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_ring_bounds_a_readers_loans, set_up, tear_down),
        cmocka_unit_test_prestate_setup_teardown(
            a_reader_that_holds_its_cells_leaves_some_to_others, set_up, tear_down, &cells),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
