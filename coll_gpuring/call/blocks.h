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

#define ALWAYS_INLINE __attribute__((always_inline)) static inline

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

ALWAYS_INLINE bool function_is_neighbourly(function_id_t id)
{
    return id == ID_neighbor_allgather || id == ID_neighbor_allgatherv ||
           id == ID_neighbor_alltoall || id == ID_neighbor_alltoallv || id == ID_neighbor_alltoallw;
}

ALWAYS_INLINE bool function_is_all_to_all(function_id_t id)
{
    return id == ID_alltoallv || id == ID_alltoallw;
}

/* Whether the blocks of that way go to the root, or come from it. */
ALWAYS_INLINE bool faces_root(function_id_t id, way_t way)
{
    return id == (way == OUTGOING ? ID_gatherv : ID_scatterv);
}

ALWAYS_INLINE bool call_is_passed_in_place(const call_t *call, function_id_t id)
{
    return (id == ID_scatterv ? call->receive.address : call->send.address) == MPI_IN_PLACE;
}

ALWAYS_INLINE int call_block_count(const call_t *call, function_id_t id, way_t way)
{
    if (function_is_neighbourly(id)) {
        return neighbour_count(call->comm, way == OUTGOING);
    }
    if (faces_root(id, way)) {
        return 1;
    }
    const bool has_all = function_is_all_to_all(id) || call->root == ompi_comm_rank(call->comm);
    return has_all ? ompi_comm_size(call->comm) : 0;
}

ALWAYS_INLINE call_block_t call_block(const call_t *call, function_id_t id, way_t way, int index)
{
    call_block_t block = {.rank = faces_root(id, way) ? call->root : index};
    if (function_is_neighbourly(id)) {
        /* What leaves to the left arrives from the right. Both may be the same rank. */
        index ^= way == INCOMING && OMPI_COMM_IS_CART(call->comm);
        block.rank = neighbour_rank(call->comm, index, way == OUTGOING);
    }
    const bool in_place = call_is_passed_in_place(call, id);
    if (block.rank == MPI_PROC_NULL || (in_place && block.rank == ompi_comm_rank(call->comm))) {
        return block;
    }
    if (way == INCOMING || (in_place && function_is_all_to_all(id))) {
        block.part = argument_passed_part(&call->receive, index, (size_t)call->receive.count);
    } else {
        const bool is_common = id == ID_neighbor_allgather || id == ID_neighbor_allgatherv;
        block.part =
            argument_passed_part(&call->send, is_common ? 0 : index, (size_t)call->send.count);
    }
    block.bytes = block.part.count * type_bytes(block.part.type);
    return block;
}

/* Those that are not empty, by way_t. The rank's blocks for itself come first. */
typedef struct {
    ARRAY(call_block_t) of[2];
} block_lists_t;

/* Release them even if this fails. */
bool blocks_list(block_lists_t *lists, const call_t *call);
void block_lists_release(block_lists_t *lists);

/* Some of a call's blocks, as a call of their own. It starts zeroed, and must stay in place. */
typedef struct {
    call_t call;   /* each of its arguments has a part for each block */
    int *peers[2]; /* likewise, by way_t */
} selection_t;

/*
 * These take the blocks of more than `short_bytes`, and the others. The short ones are never in
 * place. Both borrow the datatypes from the call, which has been located. Release the selection
 * even if they fail.
 */
bool select_long_blocks(selection_t *selection, const call_t *call, const block_lists_t *lists,
                        size_t short_bytes);
bool select_short_blocks(selection_t *selection, const call_t *call, const block_lists_t *lists,
                         size_t short_bytes);
void selection_release(selection_t *selection);

static inline int selection_count(const selection_t *selection, way_t way)
{
    const call_t *call = &selection->call;
    return way == OUTGOING && !call->in_place ? call->send.parts : call->receive.parts;
}

static inline bool selection_is_empty(const selection_t *selection)
{
    return selection->call.send.parts + selection->call.receive.parts == 0;
}

/* The most blocks that any rank can have in one buffer, as far as all ranks know that. */
int call_degree(const call_t *call);

#endif
