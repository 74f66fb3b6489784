/* The link between two processes of a node. One process has both segments here. */
#include "unit.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "node/link.h"

enum {
    SEGMENT_BYTES = 64 << 10,
    TEAM = 7,
    RACES = 100000,
    MOST_POLLS = 100000000
};

typedef struct {
    segment_t segment;
    node_link_t *link;
} end_t;

static end_t a, b;

static int connect_ends(void **state)
{
    (void)state;
    a.segment = b.segment = (segment_t){.bytes = SEGMENT_BYTES};
    a.link = link_create(&a.segment);
    b.link = link_create(&b.segment);
    assert_non_null(a.link);
    assert_non_null(b.link);
    assert_true(link_attach(a.link, link_name(b.link)));
    assert_true(link_attach(b.link, link_name(a.link)));
    return 0;
}

static int disconnect_ends(void **state)
{
    (void)state;
    link_close(a.link);
    link_close(b.link);
    segment_close(&a.segment);
    segment_close(&b.segment);
    return 0;
}

static record_key_t key_of(uint64_t sequence)
{
    return (record_key_t){.team = TEAM, .sequence = sequence};
}

static bool try_to_post(end_t *end, posting_t *posting, record_key_t key)
{
    uint64_t words[RECORD_WORDS];
    for (int i = 0; i < RECORD_WORDS; i++) {
        words[i] = key.sequence;
    }
    *posting = (posting_t){0};
    return link_post(end->link, posting, key, words);
}

static posting_t post(end_t *end, uint64_t sequence)
{
    posting_t posting;
    assert_true(try_to_post(end, &posting, key_of(sequence)));
    return posting;
}

static atomic_int torn_records;

static bool find(const end_t *end, posting_t *posting, record_key_t key)
{
    uint64_t words[RECORD_WORDS];
    if (!link_find(end->link, key, &posting->peers, words)) {
        return false;
    }
    for (int i = 0; i < RECORD_WORDS; i++) {
        torn_records += words[i] != key.sequence;
    }
    return true;
}

static void a_record_is_found_by_its_key_alone(void **state)
{
    (void)state;
    posting_t own;
    posting_t other = {0};
    const uint64_t news = link_news(b.link);
    assert_true(try_to_post(&a, &own, (record_key_t){TEAM, 5, .iteration = 2}));
    assert_true(link_news(b.link) > news);
    assert_false(find(&b, &other, (record_key_t){TEAM + 1, 5, .iteration = 2}));
    assert_false(find(&b, &other, (record_key_t){TEAM, 6, .iteration = 2}));
    assert_false(find(&b, &other, (record_key_t){TEAM, 5, .iteration = 1}));
    assert_true(find(&b, &other, (record_key_t){TEAM, 5, .iteration = 2}));
    assert_true(find(&b, &other, (record_key_t){TEAM, 5, .iteration = 0}));

    assert_true(try_to_post(&a, &own, (record_key_t){TEAM, 8, .place_in_line = 3}));
    uint64_t words[RECORD_WORDS];
    assert_false(
        link_find(b.link, (record_key_t){TEAM, 8, .place_in_line = 2}, &other.peers, words));
    assert_true(
        link_find(b.link, (record_key_t){TEAM, 7, .place_in_line = 3}, &other.peers, words));
}

static void a_finished_record_waits_for_a_slow_reader(void **state)
{
    (void)state;
    posting_t fast = post(&a, 1);
    posting_t slow = post(&b, 1);
    assert_true(find(&a, &fast, key_of(1)));
    posting_set_counter(&fast, 0, 42);
    link_finish(a.link, &fast);
    for (uint64_t sequence = 2; sequence < 1000; sequence++) {
        const posting_t later = post(&a, sequence);
        link_finish(a.link, &later);
    }
    assert_true(find(&b, &slow, key_of(1)));
    assert_int_equal(posting_peers_counter(&slow, 0), 42);
    link_finish(b.link, &slow);
    assert_ptr_equal(post(&a, 1000).record, fast.record);
}

static void a_withdrawal_names_the_task_that_may_still_write(void **state)
{
    (void)state;
    posting_t alone = post(&a, 1);
    link_withdraw(a.link, &alone, key_of(1));
    assert_true(sighting_is_over(alone.peers));
    posting_t late = post(&b, 1);
    assert_false(find(&b, &late, key_of(1)));

    posting_t failing = post(&a, 2);
    posting_t writer = post(&b, 2);
    link_withdraw(a.link, &failing, key_of(2));
    assert_false(sighting_is_over(failing.peers));
    link_withdraw(b.link, &writer, key_of(2));
    assert_true(sighting_is_over(failing.peers));
}

static void a_full_segment_refuses_records_and_links(void **state)
{
    (void)state;
    const posting_t first = post(&a, 1);
    posting_t last;
    uint64_t count = 1;
    while (try_to_post(&a, &last, key_of(count + 1))) {
        assert_true(++count < SEGMENT_BYTES / SEGMENT_ALIGNMENT);
    }
    assert_non_null(strstr(error_cause(), "coll_gpuring_shared_bytes"));
    assert_null(link_create(&a.segment));
    assert_true(find(&b, &last, key_of(count)));
    link_finish(a.link, &first);
    assert_true(try_to_post(&a, &last, key_of(count + 1)));
}

static void a_half_goes_back_once_the_peer_has_closed(void **state)
{
    (void)state;
    assert_false(link_peer_has_closed(a.link));
    link_close(b.link);
    assert_true(link_peer_has_closed(a.link));
    link_destroy(a.link);
    a.link = b.link = NULL;
    assert_int_equal(a.segment.parts.count, 0);
    assert_int_equal(a.segment.attachments.items[0].users, 0);
}

static void ended_contexts_are_taken_once(void **state)
{
    (void)state;
    for (uint64_t id = 1; id < 100; id += 2) {
        link_tell_ended_context(a.link, id);
        link_tell_ended_context(a.link, id + 1);
        assert_int_equal(link_take_ended_context(b.link), id);
        assert_int_equal(link_take_ended_context(b.link), id + 1);
        assert_int_equal(link_take_ended_context(b.link), 0);
    }
}

static _Atomic uint64_t meetings;
static atomic_bool writer_has_found;

/* For two threads. */
static void meet(void)
{
    const uint64_t both = (meetings++ / 2 + 1) * 2;
    for (int polls = 0; meetings < both; polls++) {
        if (polls == MOST_POLLS) {
            abort();
        }
        if (polls > 200) {
            sched_yield();
        }
    }
}

static void *post_and_look(void *unused)
{
    for (uint64_t sequence = 1; sequence <= RACES; sequence++) {
        posting_t posting;
        meet();
        if (!try_to_post(&b, &posting, key_of(sequence))) {
            abort();
        }
        writer_has_found = find(&b, &posting, key_of(sequence));
        meet();
        link_finish(b.link, &posting);
    }
    return unused;
}

/* A window would be used again while a peer writes to it. */
static void no_reader_slips_past_a_withdrawal(void **state)
{
    (void)state;
    pthread_t writer;
    assert_int_equal(pthread_create(&writer, NULL, post_and_look, NULL), 0);
    int unnoticed = 0;
    for (uint64_t sequence = 1; sequence <= RACES; sequence++) {
        posting_t posting = post(&a, sequence);
        meet();
        for (volatile uint64_t delay = sequence % 256; delay > 0; delay--) {
        }
        link_withdraw(a.link, &posting, key_of(sequence));
        meet();
        unnoticed += writer_has_found && posting.peers.record == NULL;
    }
    assert_int_equal(pthread_join(writer, NULL), 0);
    assert_int_equal(unnoticed, 0);
}

static _Atomic uint64_t latest;

static void *rewrite_one_record(void *unused)
{
    for (uint64_t sequence = 1; sequence <= (uint64_t)20 * RACES; sequence++) {
        posting_t posting;
        if (!try_to_post(&a, &posting, key_of(sequence))) {
            abort();
        }
        latest = sequence;
        link_finish(a.link, &posting);
    }
    return unused;
}

/* A task on the host reads a record without having posted one, and so does not hold it. */
static void a_record_that_is_being_rewritten_is_not_found(void **state)
{
    (void)state;
    pthread_t owner;
    assert_int_equal(pthread_create(&owner, NULL, rewrite_one_record, NULL), 0);
    for (int look = 0; look < 20 * RACES; look++) {
        (void)find(&b, &(posting_t){0}, key_of(latest + (uint64_t)look % 2));
    }
    assert_int_equal(pthread_join(owner, NULL), 0);
    assert_int_equal(torn_records, 0);
}

#define LINKED(test) cmocka_unit_test_setup_teardown(test, connect_ends, disconnect_ends)

int main(void)
{
    const struct CMUnitTest tests[] = {
        LINKED(a_record_is_found_by_its_key_alone),
        LINKED(a_finished_record_waits_for_a_slow_reader),
        LINKED(a_withdrawal_names_the_task_that_may_still_write),
        LINKED(a_full_segment_refuses_records_and_links),
        LINKED(a_half_goes_back_once_the_peer_has_closed),
        LINKED(ended_contexts_are_taken_once),
        LINKED(no_reader_slips_past_a_withdrawal),
        LINKED(a_record_that_is_being_rewritten_is_not_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
