/* What the MPI standard says that this rank's buffers hold, before a call and after it. */
#ifndef TEST_PROPERTY_REFERENCE_H
#define TEST_PROPERTY_REFERENCE_H

#include "draw.h"

/* Elements from `first` on, of the blocks with this number that some processes send, reduced in
 * their order. Without senders, the block keeps what it has. */
typedef struct {
    int length;
    group_t senders;
    int number, first;
} block_t;

/* An insignificant buffer has the blocks that it would have elsewhere, and must stay as it is. */
typedef struct {
    bool is_significant;
    variety_t variety;
    int count;
    block_t blocks[MAX_BLOCKS];
} contents_t;

typedef struct {
    contents_t input;
    contents_t before, after; /* the output */
    int defined_length;       /* of the output's blocks: MPI may leave anything beyond it */
    bool in_place;
    int root;              /* as MPI wants it */
    int shares[MAX_RANKS]; /* the lengths that a reduce_scatter gives to the local group */
    int share_count;
} role_t;

role_t role_in(const draw_t *draw);

/* Of the block with this number that a rank sends. */
int block_length(const draw_t *draw, int side, int rank, int number);

/* Each round of a persistent call has other values. */
void block_values(const draw_t *draw, int round, const block_t *block, value_t *values);

#endif
