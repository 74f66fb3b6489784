#include "node/short_plan.h"

size_t short_posted_bytes(const short_shape_t *shape, int ranks, bool in_one_node)
{
    const size_t vector = round_up(shape->vector_bytes, SHORT_GRAIN);
    if (shape->collective == GATHER || (shape->collective == ALLGATHER && in_one_node)) {
        return shape->block_bytes;
    }
    if (!collective_reduces(shape->collective) || short_folds_directly(vector, ranks)) {
        return shape->vector_bytes;
    }
    /* An input and a share, and on a node's leader the result. */
    const size_t longest_share = short_share_bytes(vector, SHORT_MOST_DIRECT_MEMBERS + 1);
    return vector + longest_share + (in_one_node ? 0 : vector);
}

bool short_serves(const short_shape_t *shape, int ranks, bool in_one_node, size_t area_bytes)
{
    const collective_t collective = shape->collective;
    if (ranks == 1 || collective == ALLTOALLV) {
        return false;
    }
    if (!in_one_node && !collective_is_of_the_five(collective) && collective != COLLECTIVE_COUNT) {
        return false;
    }
    /* A scan has a result for each rank, so there are no shares to fold. */
    if (collective_is_scan(collective) && !short_folds_directly(shape->vector_bytes, ranks)) {
        return false;
    }
    return short_posted_bytes(shape, ranks, in_one_node) <= area_bytes;
}
