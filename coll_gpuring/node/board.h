/*
 * A board carries a communicator's short calls among its ranks in one node, its members. Each has a
 * part in its own segment, with a ring of slots and an area for payloads that do not fit a slot.
 *
 * Every member takes a turn for every call, in the same order. It claims a slot, fills it, and
 * publishes a mark, which names the turn and the stage that it has reached. It reads its peers'
 * slots once their marks allow, and ends the turn. A slot and its payload are used again only when
 * all members have ended their turn.
 *
 * Each word has one writer. A mark is stored with release order and loaded with acquire order, and
 * so is the count of turns that have ended. test/unit/board.c runs this under reordering.
 */
#ifndef GPURING_NODE_BOARD_H
#define GPURING_NODE_BOARD_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "node/segment.h"

enum {
    BOARD_SLOTS = 64,
    SLOT_PAYLOAD_BYTES = 96,
    BOARD_LINE_BYTES = 64,
    BOARD_PREFETCH_BYTES = 1024,    /* of a payload; more takes as long as it saves */
    SLOT_LONGEST_BLOCK = INT32_MAX, /* that its label can name */
    IN_SLOT = UINT16_MAX
};

/* What a slot holds. Each stage includes those before it. */
typedef enum {
    STAGE_NONE,
    STAGE_HEADING,
    STAGE_INPUT,
    STAGE_SHARE,
    STAGE_RESULT,
    STAGE_LIMIT = 8
} slot_stage_t;

/* A call's signature, as short as a slot needs it. The board only carries it. */
typedef struct {
    uint32_t bytes;
    uint32_t root_or_counts; /* no call has both */
    int16_t type, op;
    uint16_t reduction;
    uint8_t function, form;
} heading_t;

/* What a slot says before its payload. */
typedef struct {
    heading_t heading;
    uint32_t block_bytes : 31; /* that it sends each reader */
    uint32_t may_launch : 1;   /* its buffers lie on a GPU that can run a schedule */
    uint16_t previous_root;    /* of the turn before, plus 1; or 0 */
    uint16_t line;             /* at which its payload begins in the area, or IN_SLOT */
} slot_label_t;

typedef struct {
    _Alignas(SEGMENT_ALIGNMENT) _Atomic uint64_t mark; /* turn * STAGE_LIMIT + stage */
    slot_label_t label;
    char payload[SLOT_PAYLOAD_BYTES];
} slot_t;

typedef struct {
    _Atomic uint64_t id;  /* by which peers tell it from a later part in the same place */
    _Atomic uint64_t gpu; /* the identity of its owner's latest, or 0 */
    _Atomic uint64_t first_gpu_call, call_reached;      /* see wireup/gpu_census.h */
    _Alignas(SEGMENT_ALIGNMENT) _Atomic uint64_t ended; /* all turns up to this one */
    slot_t slots[BOARD_SLOTS];
    char area[];
} board_part_t;

/* What a peer needs to find a part. Zeroed, it names none. */
typedef struct {
    segment_name_t segment;
    uint64_t offset, id;
} board_address_t;

typedef struct {
    const board_part_t *part;
    uint64_t id;
    const char *segment; /* NULL for this rank */
} member_t;

/* It must stay in place until it has ended. */
typedef struct turn {
    TAILQ_ENTRY(turn) link;
    uint64_t number;
    slot_t *slot; /* NULL until it is claimed */
    char *payload;
    slot_label_t label; /* the claim sets its last two members, and the caller the others */
    bool is_published;
} turn_t;

typedef struct board {
    board_part_t *own; /* NULL until it has a part */
    member_t *members;
    int member_count;
    bool is_shared; /* otherwise it has one member, and its part is on the heap */
    bool is_threaded;
    size_t area_bytes;
    _Atomic uint64_t oldest_turn; /* that has not ended, or 0 */

    /* Under threads, the lock guards the rest. */
    pthread_mutex_t lock;
    TAILQ_HEAD(turns, turn) turns;
    uint64_t latest_turn;
    uint64_t ended_by_all; /* as of the last look */
    uint64_t awaited_end;  /* the turn that a claim has last had to wait for */
    uint16_t previous_root;

    uint64_t latest_claim;

    /* The payloads in the area that may still be read, oldest first. Positions count on past its
     * end. */
    struct {
        uint64_t turn, end;
    } payloads[BOARD_SLOTS];
    unsigned first_payload, payload_count;
    uint64_t area_begin, area_end;
    size_t area_offset; /* of area_end */
    size_t bytes_to_prefetch;
    LIST_ENTRY(board) retired;
} board_t;

/* A process's. The functions that take it need the segment's lock. */
typedef struct {
    segment_t *segment;
    LIST_HEAD(, board) retired;
    uint64_t parts_made;
} boards_t;

/* Turns can begin at once. They can be claimed when it has its part and its members. */
board_t *board_create(size_t area_bytes, bool is_threaded);

/* The address is zeroed if the segment has no room. */
board_address_t board_take_part(boards_t *boards, board_t *board);

/* Finds the members' parts, of which `own` is this rank's. False if one cannot be attached. */
bool board_connect(boards_t *boards, board_t *board, const board_address_t *addresses, int count,
                   int own);

/* Instead, or after that, if no peer is going to read it: makes this rank its only member. */
bool board_isolate(boards_t *boards, board_t *board);

/* Its part goes back to the segment once all members have closed theirs. */
void board_close(boards_t *boards, board_t *board);

/* Before the segment closes. */
void boards_release(boards_t *boards);

/* The numbers must grow, and may have gaps. */
void board_begin_turn(board_t *board, turn_t *turn, uint64_t number);

/*
 * Gives the turn its slot, and room for that many bytes. False while an earlier turn has none, or
 * a member may still be reading what lies there. The root is -1 if there is none.
 */
bool board_claim(board_t *board, turn_t *turn, size_t bytes, int root);

/* The caller reads no slot of that turn after this. It need not have been claimed. */
void board_end_turn(board_t *board, turn_t *turn);

/* Whether the member has ended that turn, or has gone past it. */
bool board_member_has_ended(const board_t *board, int member, uint64_t turn);

/* Whether a turn that cannot be claimed may be waiting for this member. */
bool board_member_holds_up(board_t *board, int member);

/* The label goes with the first mark: a peer that polls takes the line back between stores. */
static inline void turn_publish(turn_t *turn, slot_stage_t stage)
{
    if (!turn->is_published) {
        turn->slot->label = turn->label;
        turn->is_published = true;
    }
    atomic_store_explicit(&turn->slot->mark, turn->number * STAGE_LIMIT + stage,
                          memory_order_release);
}

static inline const slot_t *board_slot(const board_t *board, int member, uint64_t turn)
{
    return &board->members[member].part->slots[turn % BOARD_SLOTS];
}

/* The slot may be read up to that stage, until this rank ends the turn. */
static inline slot_stage_t slot_stage(const slot_t *slot, uint64_t turn)
{
    const uint64_t mark = atomic_load_explicit(&slot->mark, memory_order_acquire);
    return mark / STAGE_LIMIT == turn ? (slot_stage_t)(mark % STAGE_LIMIT) : STAGE_NONE;
}

static inline const char *board_payload(const board_t *board, int member, const slot_t *slot)
{
    if (slot->label.line == IN_SLOT) {
        return slot->payload;
    }
    return board->members[member].part->area + (size_t)slot->label.line * BOARD_LINE_BYTES;
}

#endif
