#include "operation/short/role.h"

static bool has_root_in(const locality_t *locality, const call_t *call, int node)
{
    return collective_has_root(call->function->collective) &&
           topology_node_of(locality->topology, call->root) == node;
}

int leader_of_node(const locality_t *locality, const call_t *call, int node)
{
    if (has_root_in(locality, call, node)) {
        return call->root;
    }
    return locality_rank_in(locality, node, 0);
}

static void divide_into_shares(role_t *role, size_t vector_bytes, int members)
{
    role->by_shares = role->posts_input = true;
    role->share_offset = round_up(vector_bytes, SHORT_GRAIN);
    role->result_offset = role->share_offset + short_share_bytes(vector_bytes, members);
}

/* The block of its input that a rank need not post. In place, the output may overwrite it. */
static byte_range_t own_block_of(const short_call_t *self)
{
    const collective_t collective = short_collective(self);
    if (collective == REDUCE_SCATTER && !self->call->in_place) {
        return (byte_range_t){self->own_offset, self->operands.output_bytes};
    }
    if (collective == SCATTER || (collective == ALLTOALL && !self->call->in_place)) {
        return (byte_range_t){self->block_bytes * (size_t)self->locality->member,
                              self->block_bytes};
    }
    return (byte_range_t){0, 0};
}

static role_t role_in_one_node(const short_call_t *self)
{
    const call_t *call = self->call;
    const collective_t collective = short_collective(self);
    const bool is_root = collective_has_root(collective) && call->root == self->locality->member;
    role_t role = {.leader = call->root, .unposted = own_block_of(self)};
    if (collective == BCAST || collective == SCATTER) {
        role.posts_input = is_root;
        role.fetches = !is_root;
        return role;
    }
    role.posts_input = !is_root;
    role.collects = self->operands.output_bytes > 0 || collective == NO_SCHEDULE;
    const int members = self->board->member_count;
    if ((collective == ALLREDUCE || collective == REDUCE) &&
        !short_folds_directly(call->vector_bytes, members)) {
        divide_into_shares(&role, call->vector_bytes, members);
    }
    return role;
}

static role_t role_among_nodes(const short_call_t *self)
{
    const call_t *call = self->call;
    const locality_t *locality = self->locality;
    const collective_t collective = short_collective(self);
    const int members = self->board->member_count;
    role_t role = {0};
    while (locality_rank_of(locality, role.leader) !=
           leader_of_node(locality, call, locality->node)) {
        role.leader++;
    }
    const bool leads = role.leader == locality->member;
    role.uses_network = leads;
    role.fetches = !leads && collective != REDUCE;
    role.posts_result = leads && members > 1 && collective != REDUCE;
    if (collective == BCAST) {
        /* The root's own node need not wait for the network. */
        role.posts_input = role.posts_result && has_root_in(locality, call, locality->node);
        role.posts_result &= !role.posts_input;
        return role;
    }
    role.posts_input = !leads;
    role.collects = leads;
    /* The last two come here only if their one node has no shared memory. */
    role.gathers = collective == ALLGATHER || reduction_is_average(self->reduction) ||
                   !(collective_is_of_the_five(collective) || collective == NO_SCHEDULE);
    if (collective_reduces(collective) && !short_folds_directly(call->vector_bytes, members)) {
        divide_into_shares(&role, call->vector_bytes, members);
    }
    return role;
}

static byte_range_t first_read(const short_call_t *self, const role_t *role)
{
    byte_range_t read = {self->own_offset, short_shape_of(self->call).block_bytes};
    if (short_collective(self) == REDUCE_SCATTER) {
        read.bytes = self->operands.output_bytes;
    } else if (short_collective(self) == SCATTER || short_collective(self) == ALLTOALL) {
        read.first = read.bytes * (size_t)self->locality->member;
    }
    /* The first few bytes come with the mark, and a share is a small part of what is posted. */
    const bool gains = read.first + read.bytes > SHORT_GRAIN && !role->by_shares;
    read.bytes = gains ? MIN(read.bytes, BOARD_PREFETCH_BYTES) : 0;
    return read;
}

static int ranks_needed(const call_t *call)
{
    switch (call->function->collective) {
    case SCAN:
        return ompi_comm_rank(call->comm) + 1;
    case EXSCAN:
        return ompi_comm_rank(call->comm);
    default:
        return ompi_comm_size(call->comm);
    }
}

role_t role_of(const short_call_t *self)
{
    role_t role = self->locality->nodes == 1 ? role_in_one_node(self) : role_among_nodes(self);
    role.prefetched = first_read(self, &role);
    role.ranks_needed = ranks_needed(self->call);
    role.members_needed =
        self->locality->nodes == 1 ? role.ranks_needed : self->board->member_count;
    if (role.posts_result) {
        role.posted_bytes = role.result_offset + self->call->vector_bytes;
    } else if (role.by_shares) {
        role.posted_bytes = role.result_offset;
    } else if (role.posts_input) {
        role.posted_bytes = self->operands.input_bytes;
    }
    return role;
}
