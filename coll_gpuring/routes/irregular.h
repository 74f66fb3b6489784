/*
 * The route of an irregular call (call/blocks.h). The two ends of a block choose its way by its
 * size: the long ones take the scheduled route, as a call of their own, and the short ones go
 * through Open MPI's point-to-point layer, packed and in host memory.
 */
#ifndef GPURING_ROUTES_IRREGULAR_H
#define GPURING_ROUTES_IRREGULAR_H

#include "routes/short_blocks.h"

typedef struct irregular {
    selection_t long_blocks;
    bool long_blocks_are_done;
    short_blocks_t short_blocks;
} irregular_t;

/* Once the operation's staging has been released. Takes NULL too. */
void irregular_destroy(irregular_t *irregular);

#endif
