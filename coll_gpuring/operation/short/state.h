/*
 * A call on the short route. The ranks of a node post their inputs on its board (node/board.h), and
 * read what they need there. Between nodes, one rank of each, its leader, uses the network.
 */
#ifndef GPURING_OPERATION_SHORT_STATE_H
#define GPURING_OPERATION_SHORT_STATE_H

#include "operation/short/network.h"
#include "operation/short/operands.h"
#include "wireup/locality.h"

/* In order. A rank skips those for which its role has no need. */
typedef enum {
    SHORT_CONNECTING,  /* in a communicator's first short call */
    SHORT_CLAIMING,    /* a slot */
    SHORT_ASKING_ROOT, /* whether a bcast is as long as this rank's buffer */
    SHORT_CHOOSING,    /* on a GPU: whether all ranks are, and can run a schedule */
    SHORT_LAUNCHED,    /* they are, and the operation runs the schedule one_launch */
    SHORT_POSTING,     /* the input, which may have to come from the GPU first */
    SHORT_SHARING,     /* folds this rank's share of the members' inputs */
    SHORT_COLLECTING,  /* the members' inputs, or their shares */
    SHORT_ON_NETWORK,
    SHORT_FETCHING,   /* the result that the leader or the root has posted */
    SHORT_DELIVERING, /* to the GPU */
    SHORT_DONE
} short_step_t;

typedef struct {
    int leader; /* the member that is the root, if one is; otherwise the first */
    bool posts_input, by_shares, collects, uses_network, posts_result, fetches;
    bool gathers; /* the network brings all inputs, rather than combine them on the way */
    int ranks_needed, members_needed; /* whose inputs its result needs, from the first on */
    byte_range_t unposted;            /* of its input */
    byte_range_t prefetched;          /* of what an awaited member has posted */
    size_t share_offset, result_offset, posted_bytes; /* in what a member posts */
} role_t;

typedef struct {
    const call_t *call;
    const signature_t *signature;
    reduction_t reduction;
    locality_t *locality;
    board_t *board;
    size_t block_bytes;  /* that this rank sends each reader */
    size_t least_room;   /* that it has for a block from any rank */
    size_t own_offset;   /* of its block in the vector of a reduce_scatter */
    uint64_t iterations; /* of a persistent call */
    bool is_tentative;   /* see short_is_tentative */
    bool has_turn;
    bool has_been_launched; /* so that the operation has a scheduled call's state too */
    bool has_role;
    role_t role;

    /* Of the present iteration. */
    short_step_t step;
    turn_t turn;
    size_t result_bytes; /* that this rank gets */
    size_t bytes_read;   /* of its peers' shared memory */
    uint64_t oldest_turn_seen;

    /* It waits for these members to reach this stage. */
    int next_member, end_member;
    slot_stage_t awaited;
    int patience; /* polls that are left before it lets Open MPI make progress between them */

    operands_t operands;
    network_t network;
} short_call_t;

static inline collective_t short_collective(const short_call_t *self)
{
    return self->call->function->collective;
}

#endif
