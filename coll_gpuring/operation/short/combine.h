/* Makes a short call's result from its ranks' inputs. A sum is a left fold in their order. */
#ifndef GPURING_OPERATION_SHORT_COMBINE_H
#define GPURING_OPERATION_SHORT_COMBINE_H

#include "operation/short/state.h"

/* Posts this rank's share of the sum of the members' inputs. */
void combine_share(short_call_t *self);

/* Writes this rank's output, from the board in one node and otherwise from what was gathered. */
void combine_output(short_call_t *self, char *output);

/* On a leader: gives the network its node's sum, or its inputs. */
void combine_for_network(short_call_t *self);

/* Writes this rank's part of a whole result, which a root or a leader has. */
void take_own_part(short_call_t *self, const char *result, size_t block_bytes);

#endif
