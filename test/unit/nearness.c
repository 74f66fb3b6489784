/* The choice between a copy through shared memory and a handle, on made-up clocks. */
#include "engine/nearness.h"
#include "unit.h"

enum {
    BYTES = 32 << 10
};

static const double quick = 2e-6, slow = 12e-6;

/* How many of the messages are copied, if each copy takes this long. */
static int copies_among(nearness_t *nearness, int messages, double seconds)
{
    int copies = 0;
    for (int i = 0; i < messages; i++) {
        if (nearness_favours_copy(nearness, BYTES)) {
            nearness_note_copy(nearness, BYTES, seconds);
            copies++;
        }
    }
    return copies;
}

static void it_follows_a_peer_that_moves(void **unused)
{
    (void)unused;
    nearness_t nearness = {0};
    assert_int_equal(copies_among(&nearness, 1000, quick), 1000);
    const int trials = copies_among(&nearness, 10000, slow);
    assert_true(10 <= trials && trials <= 100);
    assert_true(copies_among(&nearness, 1000, quick) >= 700);
}

static void first_touches_and_one_interrupt_do_not_count(void **unused)
{
    (void)unused;
    nearness_t nearness = {0};
    assert_int_equal(copies_among(&nearness, 100, slow), 100);
    assert_int_equal(copies_among(&nearness, 1000, quick), 1000);
    assert_int_equal(copies_among(&nearness, 1, slow), 1);
    assert_int_equal(copies_among(&nearness, 100, quick), 100);
}

static void messages_are_copied_up_to_256_kib(void **unused)
{
    (void)unused;
    assert_true(nearness_favours_copy(&(nearness_t){0}, 256 << 10));
    assert_false(nearness_favours_copy(&(nearness_t){0}, (256 << 10) + 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_follows_a_peer_that_moves),
        cmocka_unit_test(first_touches_and_one_interrupt_do_not_count),
        cmocka_unit_test(messages_are_copied_up_to_256_kib),
    };
    return cmocka_run_group_tests_name("nearness", tests, NULL, NULL);
}
