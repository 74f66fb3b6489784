/*
 * The blocks of an irregular call: one in which only a block's two ends know its size. They are
 * read from the arguments as passed.
 *
 * The blocks between two ranks are listed in the same order on both.
 */
#ifndef GPURING_CALL_BLOCKS_H
#define GPURING_CALL_BLOCKS_H

#include "call/call.h"
#include "support/array.h"

typedef enum {
    INCOMING,
    OUTGOING
} way_t;

typedef struct {
    int rank; /* at the other end */
    part_t part;
    size_t bytes;       /* 0 if nothing is to move */
    size_t spare_bytes; /* of those, that an incoming block has left unwritten */
} call_block_t;

static inline bool function_is_neighbourly(function_id_t id)
{
    return id == ID_neighbor_allgather || id == ID_neighbor_allgatherv ||
           id == ID_neighbor_alltoall || id == ID_neighbor_alltoallv || id == ID_neighbor_alltoallw;
}

static inline bool function_is_all_to_all(function_id_t id)
{
    return id == ID_alltoallv || id == ID_alltoallw;
}

/* The blocks that are not empty. Zeroed, it has none. */
typedef struct {
    call_block_t *of[2]; /* by way_t, in one allocation */
    int count[2];
    int own; /* how many of either way the rank has for itself; they come first */
    size_t longest, memory_bytes;
} block_list_t;

/* A block of up to `short_bytes` may leave room to spare. Release the list even if this fails. */
bool blocks_list(block_list_t *list, const call_t *call, size_t short_bytes);
void blocks_release(block_list_t *list);

/* Takes the blocks of more than `short_bytes` out of the list. */
void blocks_drop_long(block_list_t *list, size_t short_bytes);

/* Some of a call's blocks, as a call of their own. */
typedef struct {
    call_t call;   /* each of its arguments has a part for each block */
    int *peers[2]; /* likewise, by way_t */
} selection_t;

/*
 * Selects the listed blocks of more than that many bytes. They borrow their datatypes from the
 * call, which has been located. In place, the selection has only a receive buffer. NULL on failure.
 */
selection_t *selection_create(const call_t *call, const block_list_t *list, size_t above,
                              bool in_place);
void selection_destroy(selection_t *selection); /* accepts NULL */

static inline int selection_count(const selection_t *selection, way_t way)
{
    const call_t *call = &selection->call;
    return way == OUTGOING && !call->in_place ? call->send.parts : call->receive.parts;
}

/* The most blocks that any rank can have in one buffer, as far as all ranks know that. */
int call_degree(const call_t *call);

#endif
