#include "node/board.h"

#include <assert.h>

#include "support/error.h"

static_assert(sizeof(slot_t) == SEGMENT_ALIGNMENT, "a slot is one pair of cache lines");

#define CLOSED UINT64_MAX

enum {
    LEAST_REACH_BYTES = 64 << 10
};

board_t *board_create(size_t area_bytes, bool is_threaded)
{
    board_t *board = allocate(1, sizeof *board);
    if (board == NULL) {
        return NULL;
    }
    board->area_bytes = round_up(area_bytes, SEGMENT_ALIGNMENT);
    assert(board->area_bytes / BOARD_LINE_BYTES < IN_SLOT);
    board->is_threaded = is_threaded;
    board->lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    TAILQ_INIT(&board->turns);
    return board;
}

static void clear_part(board_part_t *part, uint64_t id)
{
    atomic_store_explicit(&part->id, id, memory_order_relaxed);
    atomic_store_explicit(&part->gpu, 0, memory_order_relaxed);
    atomic_store_explicit(&part->first_gpu_call, 0, memory_order_relaxed);
    atomic_store_explicit(&part->call_reached, 0, memory_order_relaxed);
    atomic_store_explicit(&part->ended, 0, memory_order_release);
    for (int i = 0; i < BOARD_SLOTS; i++) {
        atomic_store_explicit(&part->slots[i].mark, 0, memory_order_relaxed);
    }
}

static void disconnect(boards_t *boards, board_t *board)
{
    for (int i = 0; i < board->member_count; i++) {
        if (board->members[i].segment != NULL) {
            segment_detach(boards->segment, board->members[i].segment);
        }
    }
    free(board->members);
    if (board->is_shared) {
        segment_give_back(boards->segment, board->own);
    } else {
        free(board->own);
    }
    board->members = NULL;
    board->member_count = 0;
    board->own = NULL;
    board->is_shared = false;
}

/* A peer that has closed its part may have put another there. */
static bool peers_have_closed(const board_t *board)
{
    for (int i = 0; i < board->member_count; i++) {
        const member_t *member = &board->members[i];
        if (!board_member_has_ended(board, i, CLOSED) &&
            atomic_load_explicit(&member->part->id, memory_order_acquire) == member->id) {
            return false;
        }
    }
    return true;
}

static void destroy_retired(boards_t *boards, bool are_all_done)
{
    for (board_t *board = LIST_FIRST(&boards->retired), *next; board != NULL; board = next) {
        next = LIST_NEXT(board, retired);
        /* Without members, it does not know who has got its address. */
        if (are_all_done || (board->member_count > 0 && peers_have_closed(board))) {
            LIST_REMOVE(board, retired);
            disconnect(boards, board);
            free(board);
        }
    }
}

board_address_t board_take_part(boards_t *boards, board_t *board)
{
    assert(board->own == NULL);
    destroy_retired(boards, false);
    segment_t *segment = boards->segment;
    board->own = segment_take(segment, sizeof *board->own + board->area_bytes, FOR_COMMUNICATOR);
    if (board->own == NULL) {
        return (board_address_t){0};
    }
    board->is_shared = true;
    const uint64_t id = segment->name.nonce + ++boards->parts_made;
    clear_part(board->own, id);
    return (board_address_t){segment->name, segment_offset(segment, board->own), id};
}

bool board_connect(boards_t *boards, board_t *board, const board_address_t *addresses, int count,
                   int own)
{
    assert(board->members == NULL);
    if (!board->is_shared) {
        return false;
    }
    board->members = allocate((size_t)count, sizeof *board->members);
    if (board->members == NULL) {
        return false;
    }
    for (; board->member_count < count; board->member_count++) {
        const board_address_t *address = &addresses[board->member_count];
        member_t member = {board->own, .id = address->id};
        if (board->member_count != own) {
            member.segment = segment_attach(boards->segment, address->segment);
            if (member.segment == NULL) {
                return false;
            }
            member.part = (const board_part_t *)(member.segment + address->offset);
        }
        board->members[board->member_count] = member;
    }
    return true;
}

bool board_isolate(boards_t *boards, board_t *board)
{
    disconnect(boards, board);
    board->area_bytes = 0; /* it posts nothing */
    board->own = aligned_alloc(_Alignof(board_part_t), sizeof *board->own);
    board->members = allocate(1, sizeof *board->members);
    if (board->own == NULL || board->members == NULL) {
        return FAIL("out of host memory for a communicator's slots");
    }
    clear_part(board->own, 0);
    board->members[0].part = board->own;
    board->member_count = 1;
    return true;
}

void board_close(boards_t *boards, board_t *board)
{
    if (!board->is_shared) {
        disconnect(boards, board);
        free(board);
        return;
    }
    atomic_store_explicit(&board->own->ended, CLOSED, memory_order_release);
    LIST_INSERT_HEAD(&boards->retired, board, retired);
}

void boards_release(boards_t *boards)
{
    destroy_retired(boards, true);
}

static void lock(board_t *board)
{
    if (board->is_threaded) {
        pthread_mutex_lock(&board->lock);
    }
}

static void unlock(board_t *board)
{
    if (board->is_threaded) {
        pthread_mutex_unlock(&board->lock);
    }
}

void board_begin_turn(board_t *board, turn_t *turn, uint64_t number)
{
    turn->number = number;
    turn->slot = NULL;
    turn->is_published = false;
    lock(board);
    assert(number > board->latest_turn);
    board->latest_turn = number;
    if (TAILQ_EMPTY(&board->turns)) {
        atomic_store_explicit(&board->oldest_turn, number, memory_order_relaxed);
    }
    TAILQ_INSERT_TAIL(&board->turns, turn, link);
    unlock(board);
}

static uint64_t ended_by(const board_t *board, int member)
{
    return atomic_load_explicit(&board->members[member].part->ended, memory_order_acquire);
}

bool board_member_has_ended(const board_t *board, int member, uint64_t turn)
{
    return ended_by(board, member) >= turn;
}

bool board_member_holds_up(board_t *board, int member)
{
    lock(board);
    const bool holds_up = ended_by(board, member) < board->awaited_end;
    unlock(board);
    return holds_up;
}

static bool look_for_end(board_t *board, uint64_t turn)
{
    uint64_t least = CLOSED;
    for (int member = 0; member < board->member_count; member++) {
        const uint64_t ended = ended_by(board, member);
        least = MIN(least, ended);
    }
    board->ended_by_all = least;
    board->awaited_end = turn;
    return least >= turn;
}

/* Reads the members' counts only if the cached value does not suffice, which is seldom. */
static inline bool all_have_ended(board_t *board, uint64_t turn)
{
    return board->ended_by_all >= turn || look_for_end(board, turn);
}

/*
 * A payload lies in one piece, so it may have to leave the rest of the area unused. Short ones go
 * round only its beginning, since a page's first use takes as long as many calls.
 */
static bool claim_area(board_t *board, uint64_t turn, size_t bytes, size_t *offset)
{
    assert(bytes <= board->area_bytes);
    const size_t reach = MIN(board->area_bytes, MAX(4 * bytes, LEAST_REACH_BYTES));
    const bool wraps = board->area_offset + bytes > reach;
    const uint64_t begin = board->area_end + (wraps ? board->area_bytes - board->area_offset : 0);
    while (board->payload_count == BOARD_SLOTS ||
           (board->payload_count > 0 && begin + bytes - board->area_begin > board->area_bytes)) {
        if (!all_have_ended(board, board->payloads[board->first_payload].turn)) {
            return false;
        }
        board->area_begin = board->payloads[board->first_payload].end;
        board->first_payload = (board->first_payload + 1) % BOARD_SLOTS;
        board->payload_count--;
    }
    if (board->payload_count == 0) {
        board->area_begin = begin;
    }
    *offset = wraps ? 0 : board->area_offset;
    board->area_end = begin + bytes;
    board->area_offset = *offset + bytes;
    board->bytes_to_prefetch = MIN(bytes, BOARD_PREFETCH_BYTES);
    const unsigned last = (board->first_payload + board->payload_count++) % BOARD_SLOTS;
    board->payloads[last].turn = turn;
    board->payloads[last].end = board->area_end;
    return true;
}

static inline bool claim(board_t *board, turn_t *turn, size_t bytes, int root)
{
    if (turn != TAILQ_FIRST(&board->turns) && TAILQ_PREV(turn, turns, link)->slot == NULL) {
        return false;
    }
    /* After a gap in the numbers, no member ends a later turn than the last one. */
    const uint64_t number = turn->number;
    if (number > BOARD_SLOTS &&
        !all_have_ended(board, MIN(number - BOARD_SLOTS, board->latest_claim))) {
        return false;
    }
    slot_t *slot = &board->own->slots[number % BOARD_SLOTS];
    if (bytes <= SLOT_PAYLOAD_BYTES) {
        turn->payload = slot->payload;
        turn->label.line = IN_SLOT;
    } else {
        size_t offset;
        if (!claim_area(board, number, round_up(bytes, SEGMENT_ALIGNMENT), &offset)) {
            return false;
        }
        turn->payload = board->own->area + offset;
        turn->label.line = (uint16_t)(offset / BOARD_LINE_BYTES);
    }
    turn->label.previous_root = board->previous_root;
    board->previous_root = root < UINT16_MAX ? (uint16_t)(root + 1) : 0;
    board->latest_claim = number;
    turn->slot = slot;
    return true;
}

bool board_claim(board_t *board, turn_t *turn, size_t bytes, int root)
{
    lock(board);
    const bool is_claimed = claim(board, turn, bytes, root);
    unlock(board);
    return is_claimed;
}

static void prefetch_to_write(const void *line)
{
#ifdef __x86_64__
    __asm__("prefetchw %0" : : "m"(*(const char *)line)); /* compilers use it only with -mprfchw */
#else
    __builtin_prefetch(line, 1);
#endif
}

/* Takes the next turn's lines out of the peers' caches now, so that its stores need not wait. */
static void prefetch_next_turn(const board_t *board)
{
    const slot_t *slot = &board->own->slots[(board->latest_turn + 1) % BOARD_SLOTS];
    prefetch_to_write(slot);
    prefetch_to_write((const char *)slot + BOARD_LINE_BYTES);
    const size_t end = MIN(board->area_offset + board->bytes_to_prefetch, board->area_bytes);
    for (size_t offset = board->area_offset; offset < end; offset += BOARD_LINE_BYTES) {
        prefetch_to_write(board->own->area + offset);
    }
}

void board_end_turn(board_t *board, turn_t *turn)
{
    lock(board);
    TAILQ_REMOVE(&board->turns, turn, link);
    const turn_t *oldest = TAILQ_FIRST(&board->turns);
    atomic_store_explicit(&board->oldest_turn, oldest != NULL ? oldest->number : 0,
                          memory_order_relaxed);
    /* Until a first claim, another thread may be giving the board its part. */
    if (board->latest_claim != 0) {
        const uint64_t ended = oldest != NULL ? oldest->number - 1 : board->latest_turn;
        atomic_store_explicit(&board->own->ended, ended, memory_order_release);
        prefetch_next_turn(board);
    }
    unlock(board);
}
