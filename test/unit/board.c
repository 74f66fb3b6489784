/*
 * The board's protocol on a machine that reorders all that C11 allows it to. A rank's stores reach
 * memory only at a release, and a peer's copy of that memory is refreshed only at an acquire.
 * Either may also happen early, a line at a time. A rank's reads are put off until its next
 * release.
 */
#include "unit.h"

#include <stdatomic.h>

static void simulate_store(const void *place, uint64_t value, memory_order order);
static uint64_t simulate_load(const void *place, memory_order order);

#undef atomic_store_explicit
#undef atomic_load_explicit
#define atomic_store_explicit simulate_store
#define atomic_load_explicit simulate_load
#include "node/board.c" /* NOLINT(bugprone-suspicious-include) */

enum {
    RANKS = 3,
    AREA_BYTES = 2048,
    PART_BYTES = sizeof(board_part_t) + AREA_BYTES,
    IN_FLIGHT = 4,
    CALLS = 4000,
    MOST_STEPS = 400 * CALLS,
    MOST_READS = RANKS * IN_FLIGHT
};

typedef enum {
    AS_WRITTEN,
    MARK_IS_STORED_RELAXED,
    MARK_IS_LOADED_RELAXED,
    END_IS_STORED_RELAXED
} variant_t;

typedef struct {
    _Alignas(SEGMENT_ALIGNMENT) char bytes[PART_BYTES];
} copy_t;

typedef struct {
    turn_t turn;
    int index; /* of the call, or -1 */
    bool has_posted;
    int next_peer;
} flight_t;

typedef struct {
    int peer, index;
    size_t offset; /* in the peer's part */
} read_t;

typedef struct {
    copy_t written, in_memory, views[RANKS];
    board_t *board;
    member_t members[RANKS];
    read_t reads[MOST_READS];
    flight_t flights[IN_FLIGHT];
    int calls_begun, calls_ended, read_count;
} rank_t;

static rank_t ranks[RANKS], *running;
static variant_t variant;
static int wrong_reads;
static unsigned short seed[3];

static int draw(int limit)
{
    return (int)(nrand48(seed) % limit);
}

/* A call's number has gaps. Long runs of calls have one root, which gets ahead, or none. */
static uint64_t number_of(int index)
{
    return (uint64_t)index + (uint64_t)index / 7 + (uint64_t)index / 500 * 100 + 1;
}

static int root_of(int index)
{
    return index / 200 % (RANKS + 1) - 1;
}

static size_t bytes_of(int index)
{
    const size_t sizes[] = {1, 32, SLOT_PAYLOAD_BYTES, SLOT_PAYLOAD_BYTES + 1, 700, AREA_BYTES};
    return index / 100 % 3 == 0 ? 8 : sizes[index * index % 11 % LENGTH(sizes)];
}

static char byte_of(int rank, int index, size_t position)
{
    return (char)(1 + ((size_t)(rank * 83 + index * 7) + position) % 251);
}

static bool has_payload(const char *payload, int rank, int index)
{
    for (size_t i = 0; i < bytes_of(index); i++) {
        if (payload[i] != byte_of(rank, index, i)) {
            return false;
        }
    }
    return true;
}

/* As late as they may be, and so they see the peer's latest stores. */
static void finish_reads(rank_t *rank)
{
    for (; rank->read_count > 0; rank->read_count--) {
        const read_t *read = &rank->reads[rank->read_count - 1];
        wrong_reads +=
            !has_payload(ranks[read->peer].written.bytes + read->offset, read->peer, read->index);
    }
}

/* -1 if it lies elsewhere. */
static ptrdiff_t offset_in(const copy_t *copy, const void *place)
{
    const uintptr_t offset = (uintptr_t)place - (uintptr_t)copy->bytes;
    return offset < PART_BYTES ? (ptrdiff_t)offset : -1;
}

static bool is_mark(ptrdiff_t offset)
{
    return offset >= (ptrdiff_t)offsetof(board_part_t, slots);
}

static void simulate_store(const void *place, uint64_t value, memory_order order)
{
    memcpy((void *)place, &value, sizeof value);
    const ptrdiff_t offset = offset_in(&running->written, place);
    if (offset < 0) {
        return;
    }
    const variant_t weakening = is_mark(offset) ? MARK_IS_STORED_RELAXED : END_IS_STORED_RELAXED;
    if (order == memory_order_release && variant != weakening) {
        finish_reads(running);
        running->in_memory = running->written;
    }
    memcpy(running->in_memory.bytes + offset, &value, sizeof value);
}

static uint64_t simulate_load(const void *place, memory_order order)
{
    uint64_t value;
    for (int peer = 0; peer < RANKS; peer++) {
        copy_t *view = &running->views[peer];
        const ptrdiff_t offset = offset_in(view, place);
        if (offset < 0) {
            continue;
        }
        if (order == memory_order_acquire &&
            !(is_mark(offset) && variant == MARK_IS_LOADED_RELAXED)) {
            *view = ranks[peer].in_memory;
        }
        memcpy(view->bytes + offset, ranks[peer].in_memory.bytes + offset, sizeof value);
    }
    memcpy(&value, place, sizeof value);
    return value;
}

static void move_a_line_early(void)
{
    rank_t *writer = &ranks[draw(RANKS)];
    const size_t offset = (size_t)draw(PART_BYTES / BOARD_LINE_BYTES) * BOARD_LINE_BYTES;
    memcpy(writer->in_memory.bytes + offset, writer->written.bytes + offset, BOARD_LINE_BYTES);
    memcpy(ranks[draw(RANKS)].views[writer - ranks].bytes + offset,
           writer->in_memory.bytes + offset, BOARD_LINE_BYTES);
}

static void post(rank_t *rank, flight_t *flight)
{
    const int own = (int)(rank - ranks);
    const int root = root_of(flight->index);
    const size_t bytes = root < 0 || root == own ? bytes_of(flight->index) : 0;
    flight->has_posted = board_claim(rank->board, &flight->turn, bytes, root);
    if (flight->has_posted) {
        for (size_t i = 0; i < bytes; i++) {
            flight->turn.payload[i] = byte_of(own, flight->index, i);
        }
        turn_publish(&flight->turn, STAGE_INPUT);
    }
}

/* Once now, from its own copy, which may be stale, and once more as late as it may. */
static void read_peer(rank_t *rank, flight_t *flight)
{
    const int peer = flight->next_peer;
    const int root = root_of(flight->index);
    if (&ranks[peer] != rank && (root < 0 || root == peer)) {
        const slot_t *slot = board_slot(rank->board, peer, flight->turn.number);
        if (slot_stage(slot, flight->turn.number) < STAGE_INPUT) {
            return;
        }
        const char *payload = board_payload(rank->board, peer, slot);
        const ptrdiff_t offset = offset_in(&rank->views[peer], payload);
        if (offset < 0 || (size_t)offset + bytes_of(flight->index) > PART_BYTES ||
            !has_payload(payload, peer, flight->index)) {
            wrong_reads++;
            return;
        }
        if (rank->read_count == MOST_READS) {
            finish_reads(rank);
        }
        rank->reads[rank->read_count++] = (read_t){peer, flight->index, (size_t)offset};
    }
    flight->next_peer++;
}

static void take_step(rank_t *rank)
{
    running = rank;
    flight_t *flight = &rank->flights[draw(IN_FLIGHT)];
    if (flight->index < 0) {
        if (rank->calls_begun < CALLS) {
            *flight = (flight_t){.index = rank->calls_begun++};
            board_begin_turn(rank->board, &flight->turn, number_of(flight->index));
        }
    } else if (!flight->has_posted) {
        post(rank, flight);
    } else if (flight->next_peer < RANKS) {
        read_peer(rank, flight);
    } else {
        board_end_turn(rank->board, &flight->turn);
        flight->index = -1;
        rank->calls_ended++;
    }
}

static void set_up(rank_t *rank)
{
    memset(rank, 0, sizeof *rank);
    rank->board = board_create(AREA_BYTES, false);
    assert_non_null(rank->board);
    rank->board->own = (board_part_t *)rank->written.bytes;
    rank->board->members = rank->members;
    rank->board->member_count = RANKS;
    for (int peer = 0; peer < RANKS; peer++) {
        const copy_t *copy = &ranks[peer] == rank ? &rank->written : &rank->views[peer];
        rank->members[peer].part = (const board_part_t *)copy->bytes;
    }
    for (int i = 0; i < IN_FLIGHT; i++) {
        rank->flights[i].index = -1;
    }
}

/* Returns how many calls have ended, on all ranks. A rank runs in bursts, some of them long. */
static int run(variant_t wanted)
{
    variant = wanted;
    wrong_reads = 0;
    memcpy(seed, (unsigned short[]){1, 2, 3}, sizeof seed);
    for (int i = 0; i < RANKS; i++) {
        set_up(&ranks[i]);
    }
    int ended = 0;
    for (int steps = 0; ended < RANKS * CALLS && wrong_reads == 0 && steps < MOST_STEPS;) {
        rank_t *rank = &ranks[draw(RANKS)];
        ended -= rank->calls_ended;
        for (int burst = 1 + draw(draw(200) == 0 ? 1000 : 8); burst > 0; burst--, steps++) {
            take_step(rank);
        }
        ended += rank->calls_ended;
        move_a_line_early();
    }
    for (int i = 0; i < RANKS; i++) {
        finish_reads(&ranks[i]);
        free(ranks[i].board);
    }
    return ended;
}

static void every_read_is_right_and_every_call_ends(void **state)
{
    (void)state;
    assert_int_equal(run(AS_WRITTEN), RANKS * CALLS);
    assert_int_equal(wrong_reads, 0);
}

static void each_weaker_order_gives_a_wrong_read(void **state)
{
    (void)state;
    for (variant_t weaker = MARK_IS_STORED_RELAXED; weaker <= END_IS_STORED_RELAXED; weaker++) {
        (void)run(weaker);
        assert_true(wrong_reads > 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_read_is_right_and_every_call_ends),
        cmocka_unit_test(each_weaker_order_gives_a_wrong_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
