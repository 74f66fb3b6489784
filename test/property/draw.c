#include "draw.h"

#include "exclusions.h"

enum {
    MOST_ATTEMPTS = 1000
};

const collective_row_t collectives[] = {
    [ALLGATHER] = {"allgather", AMONG_ALL, EQUAL},
    [ALLGATHERV] = {"allgatherv", AMONG_ALL, RAGGED},
    [ALLREDUCE] = {"allreduce", AMONG_ALL, EQUAL, .reduces = true},
    [ALLTOALL] = {"alltoall", AMONG_ALL, EQUAL, .is_personal = true},
    [ALLTOALLV] = {"alltoallv", AMONG_ALL, RAGGED, .is_personal = true},
    [ALLTOALLW] = {"alltoallw", AMONG_ALL, TYPED, .is_personal = true},
    [BCAST] = {"bcast", FROM_ROOT, EQUAL},
    [EXSCAN] = {"exscan", FROM_LOWER_RANKS, EQUAL, .reduces = true},
    [GATHER] = {"gather", TO_ROOT, EQUAL},
    [GATHERV] = {"gatherv", TO_ROOT, RAGGED},
    [REDUCE] = {"reduce", TO_ROOT, EQUAL, .reduces = true},
    [REDUCE_SCATTER] = {"reduce_scatter", AMONG_ALL, RAGGED, .is_personal = true, .reduces = true},
    [REDUCE_SCATTER_BLOCK] = {"reduce_scatter_block", AMONG_ALL, EQUAL, .is_personal = true,
                              .reduces = true},
    [SCAN] = {"scan", FROM_LOWER_RANKS, EQUAL, .reduces = true},
    [SCATTER] = {"scatter", FROM_ROOT, EQUAL, .is_personal = true},
    [SCATTERV] = {"scatterv", FROM_ROOT, RAGGED, .is_personal = true},
    [NEIGHBOR_ALLGATHER] = {"neighbor_allgather", FROM_NEIGHBOURS, EQUAL},
    [NEIGHBOR_ALLGATHERV] = {"neighbor_allgatherv", FROM_NEIGHBOURS, RAGGED},
    [NEIGHBOR_ALLTOALL] = {"neighbor_alltoall", FROM_NEIGHBOURS, EQUAL, .is_personal = true},
    [NEIGHBOR_ALLTOALLV] = {"neighbor_alltoallv", FROM_NEIGHBOURS, RAGGED, .is_personal = true},
    [NEIGHBOR_ALLTOALLW] = {"neighbor_alltoallw", FROM_NEIGHBOURS, TYPED, .is_personal = true},
    [REDUCE_LOCAL] = {"reduce_local", LOCALLY, EQUAL, .reduces = true},
};

static void draw_function(random_t *random, draw_t *draw)
{
    /* The regular collectives have the most schedules, and so get further draws. */
    const unsigned all = (1U << COLLECTIVE_COUNT) - 1;
    draw->collective = member_of(random, one_in(random, 4) ? all & ~IRREGULAR_COLLECTIVES : all);
    draw->form = draw->collective == REDUCE_LOCAL ? BLOCKING : (form_t)below(random, 3);
    draw->rounds = draw->form == PERSISTENT ? 2 + below(random, 2) : 1;
}

static void draw_communicator(random_t *random, draw_t *draw)
{
    const comm_kind_t topologies[] = {CARTESIAN, CARTESIAN, GRAPH, DIST_GRAPH, DIST_GRAPH};
    const comm_kind_t kinds[] = {WORLD,    WORLD,    WORLD,     WORLD,     WORLD, PERMUTED,
                                 PERMUTED, PERMUTED, SPLIT,     SPLIT,     INTER, INTER,
                                 INTER,    SELF,     CARTESIAN, DIST_GRAPH};
    const pattern_t pattern = row_of(draw)->pattern;
    comm_kind_t kind = pattern == FROM_NEIGHBOURS ? PICK(random, topologies) : PICK(random, kinds);
    if (kind == INTER && (world_size == 1 || pattern == FROM_LOWER_RANKS)) {
        kind = PERMUTED;
    }
    draw->comm.kind = pattern == LOCALLY ? SELF : kind;
    draw->comm.variant = below(random, one_in(random, 5) ? 1 << 20 : LASTING_VARIANTS);
    draw->root = below(random, world_size);
    draw->root_side = below(random, 2);
}

static void draw_types(random_t *random, draw_t *draw)
{
    const operator_t favourites[] = {SUM, SUM, PROD, USER_COMMUTATIVE, USER_ORDERED};
    draw->op = NO_OPERATOR;
    if (row_of(draw)->reduces) {
        draw->op =
            one_in(random, 3) ? PICK(random, favourites) : (operator_t)below(random, NO_OPERATOR);
    }
    draw->element = draw_element(random, operators[draw->op].families);

    const bool may_derive = draw->op == NO_OPERATOR || is_users(draw->op);
    draw->layouts = 1U << PREDEFINED;
    if (may_derive && !one_in(random, 4)) {
        /* The items of a reduction's two buffers would need different numbers of columns. */
        const int choices = draw->op == NO_OPERATOR ? LAYOUT_COUNT : COLUMN;
        draw->layouts = 0;
        for (int i = below(random, 4); i >= 0; i--) {
            draw->layouts |= 1U << below(random, choices);
        }
    }
    draw->bottom = may_derive && one_in(random, 6);
    draw->empty_types = draw->op == NO_OPERATOR && one_in(random, 50);
}

static int draw_length(random_t *random, int element_bytes)
{
    switch (below(random, 16)) {
    case 0:
        return 0;
    case 1:
    case 2:
        return 1 + below(random, world_size);
    case 3:
    case 4:
        return SMALL_BYTES / element_bytes + below(random, 3) - 1;
    case 5: /* for the calls whose route depends on all blocks together */
        return SMALL_BYTES / element_bytes / world_size + below(random, 2);
    default: {
        const int least = SMALL_BYTES << below(random, one_in(random, 20) ? 11 : 7);
        return (least + below(random, least)) / element_bytes;
    }
    }
}

static void draw_lengths(random_t *random, draw_t *draw)
{
    const int grains[] = {1, 1, 2, 6, 12};
    draw->grain = draw->layouts == 1U << PREDEFINED ? 1 : PICK(random, grains);
    for (int side = 0; side < 2; side++) {
        const int length = draw->empty_types ? 0 : draw_length(random, element_size(draw->element));
        draw->lengths[side] = (length + draw->grain - 1) / draw->grain * draw->grain;
    }
    const bool has_two_ways =
        draw->comm.kind == INTER && row_of(draw)->pattern == AMONG_ALL && !row_of(draw)->reduces;
    draw->lengths[1] = draw->lengths[has_two_ways];
}

static void draw_memories(random_t *random, draw_t *draw, mixing_t mixing)
{
    const unsigned unmixed[] = {1 << DEVICE, 1 << DEVICE, GPU_MEMORIES, GPU_MEMORIES,
                                HOST_MEMORIES};
    const unsigned mixed[] = {1 << HOST | 1 << DEVICE, HOST_MEMORIES | GPU_MEMORIES};
    const unsigned one_kind = PICK(random, unmixed);
    const unsigned both_kinds = PICK(random, mixed);
    const bool mixes = one_in(random, 2) && mixing == MIXED;
    draw->memories = mixing == HOST_ONLY ? 1U << HOST : mixes ? both_kinds : one_kind;
    draw->second_gpu = one_in(random, 4);
}

static void draw_manners(random_t *random, draw_t *draw)
{
    const pattern_t pattern = row_of(draw)->pattern;
    const bool has_in_place = draw->comm.kind != INTER && draw->collective != BCAST &&
                              pattern != FROM_NEIGHBOURS && pattern != LOCALLY;
    draw->in_place = one_in(random, 3) && has_in_place;
    /* A reduction has one datatype, which can hold the address of only one buffer. */
    draw->bottom &= !row_of(draw)->reduces || (draw->in_place && pattern != TO_ROOT);
    draw->nulls = one_in(random, 2);
    draw->frees_handles = one_in(random, 2) && draw->form != BLOCKING;
    draw->frees_comm = one_in(random, 2) && draw->form != BLOCKING && is_fresh(draw->comm);
}

static void draw_numbers(random_t *random, draw_t *draw)
{
    draw->has_specials = one_in(random, 2) && takes_specials(draw->op, draw->element);
    draw->has_subnormals = one_in(random, 2) && takes_subnormals(draw->op);
}

draw_t draw_call(uint64_t seed, mixing_t mixing)
{
    for (uint64_t attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        random_t random = branch(branch((random_t){0}, seed), attempt);
        draw_t draw = {.seed = seed};
        draw_function(&random, &draw);
        draw_communicator(&random, &draw);
        draw_types(&random, &draw);
        draw_lengths(&random, &draw);
        draw_memories(&random, &draw, mixing);
        draw_manners(&random, &draw);
        draw_numbers(&random, &draw);
        draw.random = random;
        if (!is_excluded(&draw, mixing)) {
            return draw;
        }
    }
    give_up(__FILE__, __LINE__, "every draw is excluded");
}
