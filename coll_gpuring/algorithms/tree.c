/*
 * The double binary tree. Two trees each carry half of the vector, and a member that is interior
 * in one is a leaf in the other, so both directions of every link are used. On eight members:
 *
 *        first half         second half
 *            0                   7
 *            |                   |
 *            4                   3
 *         .--+--.             .--+--.
 *         2     6             5     1
 *       .-+-. .-+-.         .-+-. .-+-.
 *       1   3 5   7         6   4 2   0
 */
#include "algorithms/stage.h"

enum {
    ABSENT = -1
};

/* Members, by their number in the group. */
typedef struct {
    int top, parent, children[2];
    int children_weights[2];
    int children_round, parent_round; /* in which the data climbs from the ones and to the other */
} family_t;

/* The second tree is the first with its vertices mirrored, or shifted if the size is odd. */
static int holder(int tree, int vertex, int size)
{
    if (tree == 0 || vertex == ABSENT) {
        return vertex;
    }
    return size % 2 == 0 ? size - 1 - vertex : wrap(vertex + 1, size);
}

/* Vertices are numbered in order, so a vertex's height is its lowest bit. Vertex 0 is the top. */
static int height(int vertex, int size)
{
    return doublings(vertex > 0 ? lowest_bit(vertex) : size);
}

/* Of the members that hold the vertices [begin, end). */
static int weight_of_vertices(int tree, group_t group, int begin, int end)
{
    const bool is_mirrored = tree == 1 && group.size % 2 == 0;
    return weight_of(group, holder(tree, is_mirrored ? end - 1 : begin, group.size), end - begin);
}

/* The vertices from `detached` on are a subtree that has been taken out. */
static int subtree_weight(int tree, group_t group, int vertex, int detached)
{
    if (vertex == ABSENT) {
        return 0;
    }
    const int end = vertex < detached ? detached : group.size;
    return weight_of_vertices(tree, group, vertex - lowest_bit(vertex) + 1,
                              MIN(vertex + lowest_bit(vertex), end));
}

static family_t family_in(int tree, group_t group, int detached)
{
    const int size = group.size;
    const int vertex =
        tree == 0 || size % 2 == 0 ? holder(tree, group.self, size) : wrap(group.self - 1, size);
    const int bit = lowest_bit(vertex);
    int parent = ABSENT;
    int left = ABSENT;
    int right = highest_bit(size - 1);
    if (vertex > 0) {
        const int above = (vertex - bit) | 2 * bit;
        const int room = MIN(bit / 2, size - 1 - vertex);
        parent = above < size ? above : vertex - bit;
        left = bit > 1 ? vertex - bit / 2 : ABSENT;
        right = room > 0 ? vertex + highest_bit(room) : ABSENT;
    }
    return (family_t){
        holder(tree, 0, size),
        holder(tree, parent, size),
        {holder(tree, left, size), holder(tree, right, size)},
        {subtree_weight(tree, group, left, detached), subtree_weight(tree, group, right, detached)},
        height(vertex, size) - 1,
        height(parent, size) - 1};
}

static void climb(plan_builder_t *plan, group_t group, family_t family, range_t half)
{
    party_t operands[3] = {holder_of(group, group.self, group.self, 1)};
    int count = 1;
    for (int i = 0; i < 2; i++) {
        if (family.children[i] != ABSENT) {
            operands[count++] =
                (party_t){member(group, family.children[i]), family.children_weights[i]};
        }
    }
    plan_begin_round(plan, family.children_round);
    plan_reduce_all(plan, operands, count, half);
    if (family.parent != ABSENT) {
        plan_begin_round(plan, family.parent_round);
        plan_offer(plan, member(group, family.parent), half);
    }
}

/* Leaves each half on the top of its tree. */
static void climb_both(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    for (int tree = 0; tree < 2; tree++) {
        climb(plan, group, family_in(tree, group, group.size), part(blocks.whole, tree, 2));
    }
}

static int tree_reduce_rounds(group_t group)
{
    return logarithmic_rounds(group) + (group.size > 2);
}

/* The root leaves its place in the second tree, with its children, and becomes that tree's top. */
static void tree_reduce(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    const int detached = group.size - lowest_bit(group.size - 1); /* the root is the last vertex */
    family_t second = family_in(1, group, detached);
    for (int i = 0; i < 2; i++) {
        second.children[i] = second.children[i] == 0 ? ABSENT : second.children[i];
    }
    const int last_round = tree_reduce_rounds(group) - 1;
    if (group.self == 0) {
        second.parent = ABSENT;
    } else if (group.self == second.top) {
        second.parent = 0;
        second.parent_round = last_round;
    }

    climb(plan, group, family_in(0, group, group.size), part(blocks.whole, 0, 2));
    climb(plan, group, second, part(blocks.whole, 1, 2));
    if (group.self == 0) {
        plan_begin_round(plan, last_round);
        const party_t rest = {member(group, second.top), weight_of_vertices(1, group, 0, detached)};
        plan_reduce_from(plan, weight_of_vertices(1, group, detached, group.size), rest,
                         part(blocks.whole, 1, 2));
    }
}

static void climb_cost(cost_t *cost, const fabric_t *fabric)
{
    for (int distance = 1; distance < fabric->size; distance *= 2) {
        round_t level = hop_round(fabric, fabric_reach(fabric, distance), 0.5);
        const int children = 2 * distance < fabric->size ? 2 : 1;
        level.inside *= children;
        level.outside *= children;
        level.reduced *= children;
        cost_add_path(cost, fabric, 1, level);
    }

    /* Each edge carries a half; the two trees' edges meet at a member, or at a node's boundary. */
    const bool aligned = fabric->nodes.alignment == fabric->nodes.largest;
    round_t load = shift_round(fabric, 1, 0.5);
    load.reduced = MIN(fabric->size, 4) / 2.0;
    load.inside *= load.reduced;
    load.on_trunk *= 1.5; /* three of the four edges at the trees' tops may cross it one way */
    const int crossings =
        aligned ? MIN(fabric->nodes.count, 3) : MIN(2 * (fabric->size - fabric->nodes.largest), 4);
    load.outside *= fabric->nodes.largest == 1 ? load.reduced : crossings;
    load.ranks = MIN(fabric->nodes.largest, 2);
    cost_add_load(cost, fabric, 1, load);
}

static void tree_reduce_cost(cost_t *cost, const fabric_t *fabric)
{
    climb_cost(cost, fabric);
    /* The edge from the second tree's top to the root. */
    const int distance = fabric->size % 2 == 0 ? fabric->size - 1 : 1;
    const round_t last = hop_round(fabric, fabric_reach(fabric, distance), 0.5);
    cost_add_path(cost, fabric, fabric->size > 2, last);
    cost_add_load(cost, fabric,
                  fabric->size == 2 || fabric->size % 2 == 1 ||
                      (fabric->nodes.count > 1 && fabric->nodes.largest > 1),
                  last);
}

static const stage_t climbing = {climb_both, logarithmic_rounds, climb_cost};

static void tree_allreduce(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    build_there_and_back(plan, climbing, group, blocks);
}

static int tree_allreduce_rounds(group_t group)
{
    return 2 * logarithmic_rounds(group);
}

static void tree_allreduce_cost(cost_t *cost, const fabric_t *fabric)
{
    cost_there_and_back(cost, climbing, fabric);
}

const algorithm_t algorithm_tree = {
    .name = "tree",
    .collectives = SERVES_REDUCTIONS,
    .allreduce = {tree_allreduce, tree_allreduce_rounds, tree_allreduce_cost},
    .reduce = {tree_reduce, tree_reduce_rounds, tree_reduce_cost},
};
