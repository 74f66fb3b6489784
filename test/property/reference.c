#include "reference.h"

#include <limits.h>

static group_t only(int member)
{
    return (group_t){1, {member}};
}

static int peers_side(const draw_t *draw, const view_t *view)
{
    return draw->comm.kind == INTER ? !view->side : view->side;
}

/* In place, two ranks must exchange equally much. */
int block_length(const draw_t *draw, int side, int rank, int number)
{
    if (row_of(draw)->variety == EQUAL) {
        return draw->lengths[side];
    }
    const bool swaps = draw->in_place && row_of(draw)->is_personal && rank > number;
    const int pair = swaps ? number * MAX_BLOCKS + rank : rank * MAX_BLOCKS + number;
    random_t random =
        branch(branch(draw->random, FOR_LENGTHS), 2 * (uint64_t)pair + (uint64_t)side);
    const int grains = draw->lengths[side] / draw->grain;
    return one_in(&random, 4) ? 0 : draw->grain * below(&random, grains + 1);
}

/* The two groups of an intercommunicator share out the rows and the columns of one matrix, since
 * their totals must agree. */
static int share_of(const draw_t *draw, const view_t *view, int rank)
{
    if (draw->comm.kind != INTER) {
        return block_length(draw, 0, 0, rank);
    }
    int share = 0;
    for (int peer = 0; peer < view->peers.size; peer++) {
        share +=
            view->side == 0 ? block_length(draw, 0, rank, peer) : block_length(draw, 0, peer, rank);
    }
    return share;
}

static void add_block(contents_t *contents, block_t block)
{
    contents->blocks[contents->count++] = block;
}

static void describe_reduction(const draw_t *draw, const view_t *view, role_t *role)
{
    block_t input = {draw->lengths[0], only(world_rank), 0, 0};
    block_t result = {draw->lengths[0], view->peers, 0, 0};
    if (row_of(draw)->is_personal) {
        input.length = 0;
        role->share_count = view->local.size;
        for (int rank = 0; rank < view->local.size; rank++) {
            role->shares[rank] = share_of(draw, view, rank);
            result.first = rank == view->rank ? input.length : result.first;
            input.length += role->shares[rank];
        }
        result.length = role->shares[view->rank];
        role->defined_length = result.length;
    } else if (row_of(draw)->pattern == FROM_LOWER_RANKS) {
        result.senders.size = view->rank + (draw->collective == SCAN);
    }
    add_block(&role->input, input);
    add_block(&role->after, result);
}

/* The block with this number from a rank of the peers. */
static block_t block_from(const draw_t *draw, const view_t *view, int rank, int number)
{
    number = row_of(draw)->is_personal ? number : 0;
    if (rank == MPI_PROC_NULL) {
        return (block_t){.length = draw->lengths[0]};
    }
    return (block_t){block_length(draw, peers_side(draw, view), rank, number),
                     only(view->peers.members[rank]), number, 0};
}

static void describe_movement(const draw_t *draw, const view_t *view, role_t *role)
{
    const collective_row_t *row = row_of(draw);
    const int receivers =
        row->pattern == FROM_NEIGHBOURS ? view->destination_count : view->peers.size;
    for (int i = 0; i < (row->is_personal ? receivers : 1); i++) {
        add_block(&role->input,
                  (block_t){block_length(draw, view->side, view->rank, i), only(world_rank), i, 0});
    }
    role->input.variety = row->is_personal ? row->variety : EQUAL;
    role->after.variety = row->pattern == FROM_ROOT ? EQUAL : row->variety;

    if (row->pattern == FROM_ROOT) {
        add_block(&role->after, block_from(draw, view, draw->root % view->peers.size, view->rank));
    } else if (row->pattern == FROM_NEIGHBOURS) {
        for (int i = 0; i < view->source_count; i++) {
            add_block(&role->after,
                      block_from(draw, view, view->sources[i].rank, view->sources[i].block));
        }
    } else {
        for (int rank = 0; rank < view->peers.size; rank++) {
            add_block(&role->after, block_from(draw, view, rank, view->rank));
        }
    }
}

static void apply_root(const draw_t *draw, const view_t *view, role_t *role)
{
    const bool is_inter = draw->comm.kind == INTER;
    const bool in_roots_group = !is_inter || view->side == draw->root_side;
    const bool is_root = in_roots_group && view->rank == draw->root % view->local.size;
    role->root = draw->root % view->peers.size;
    if (is_inter && in_roots_group) {
        role->root = is_root ? MPI_ROOT : MPI_PROC_NULL;
    }
    role->in_place &= is_root;

    const bool is_leaf =
        is_inter ? !in_roots_group : !is_root || (draw->collective != BCAST && !role->in_place);
    const bool to_root = row_of(draw)->pattern == TO_ROOT;
    role->input.is_significant = to_root ? is_leaf : is_root;
    role->after.is_significant = to_root ? is_root : is_leaf;
}

static void forget_senders(contents_t *contents)
{
    for (int i = 0; i < contents->count; i++) {
        contents->blocks[i].senders.size = 0;
    }
}

/* A gathered block lies where it will end up, and any other input at the start. */
static void move_input_to_output(const draw_t *draw, const view_t *view, role_t *role)
{
    const bool gathers = !row_of(draw)->reduces && !row_of(draw)->is_personal;
    for (int i = 0; i < role->input.count; i++) {
        role->before.blocks[gathers ? view->rank : i] = role->input.blocks[i];
    }
    role->input.is_significant = false;
}

role_t role_in(const draw_t *draw)
{
    const view_t view = view_of(draw->comm);
    const pattern_t pattern = row_of(draw)->pattern;
    role_t role = {.input.is_significant = true,
                   .after.is_significant = true,
                   .defined_length = INT_MAX,
                   .in_place = draw->in_place};
    (row_of(draw)->reduces ? describe_reduction : describe_movement)(draw, &view, &role);
    if (pattern == FROM_ROOT || pattern == TO_ROOT) {
        apply_root(draw, &view, &role);
    } else if (draw->collective == EXSCAN && view.rank == 0 && !role.in_place) {
        role.after.is_significant = false;
        role.defined_length = 0;
    }
    if (!role.after.is_significant) {
        forget_senders(&role.after);
    }
    role.before = role.after;
    forget_senders(&role.before);
    if (role.in_place && pattern != FROM_ROOT) {
        move_input_to_output(draw, &view, &role);
    } else if (pattern == LOCALLY) {
        const int stranger = MAX_RANKS;
        role.before.blocks[0].senders = only(stranger);
        role.after.blocks[0].senders = (group_t){2, {world_rank, stranger}};
    }
    return role;
}

void block_values(const draw_t *draw, int round, const block_t *block, value_t *values)
{
    const random_t of_round = branch(branch(draw->random, FOR_VALUES), (uint64_t)round);
    for (int sender = 0; sender < block->senders.size; sender++) {
        const random_t of_block = branch(branch(of_round, (uint64_t)block->senders.members[sender]),
                                         (uint64_t)block->number);
        for (int i = 0; i < block->length; i++) {
            const random_t random = branch(of_block, (uint64_t)block->first + (uint64_t)i);
            value_t value = draw_value(random, draw->op, draw->element);
            if (draw->has_specials) {
                sprinkle_specials(branch(random, 0), draw->element, &value);
            }
            values[i] = sender == 0 ? value : combine(draw->op, draw->element, values[i], value);
            values[i].is_subnormal = draw->has_subnormals;
        }
    }
}
