/* The index arithmetic that schedules share: groups of ranks, and ranges cut into blocks. */
#ifndef GPURING_ALGORITHMS_GROUP_H
#define GPURING_ALGORITHMS_GROUP_H

#include <stddef.h>

#include "algorithms/plan/builder.h"
#include "algorithms/select/topology.h"

/* Members are numbered from the root, if there is one, and their numbers wrap around. */
typedef struct {
    int size;
    int self;
    const int *ranks;
    int first;           /* member 0's index in `ranks` */
    const tier_t *nodes; /* how `ranks` falls into nodes; NULL with a root, and in a hierarchy */
    int channels;
    /*
     * In a hierarchy, a member stands for the ranks of its cluster: `ranks[i]` for the virtual
     * ranks from `vranks[i]` up to `vranks[i + 1]`. NULL if each stands for itself
     * alone.
     */
    const int *vranks;
} group_t;

/* Block b belongs to member b. */
typedef struct {
    range_t whole;
    int count;
    const position_t *cuts; /* count + 1 boundaries, or NULL for equal blocks */
    const int *slots;       /* where each block lies, or NULL for in order */
} blocks_t;

static inline int wrap(int index, int size)
{
    index %= size; /* NOLINT(clang-analyzer-core.DivideZero): no group is empty */
    return index < 0 ? index + size : index;
}

static inline int lowest_bit(int value)
{
    return value & -value;
}

/* The largest power of two that is at most `value`, which is positive. */
static inline int highest_bit(int value)
{
    return 1 << (31 - __builtin_clz((unsigned)value));
}

/* How often 1 must be doubled to reach `value`, which is positive. */
static inline int doublings(int value)
{
    return value == 1 ? 0 : 32 - __builtin_clz((unsigned)value - 1);
}

static inline int member(group_t group, int index)
{
    return group.ranks[wrap(group.first + index, group.size)];
}

static inline int neighbour(group_t group, int distance)
{
    return member(group, group.self + distance);
}

/* The number of ranks that `count` consecutive members stand for. */
static inline int weight_of(group_t group, int first, int count)
{
    if (group.vranks == NULL) {
        return count;
    }
    const int begin = wrap(group.first + first, group.size);
    const int wrapped = begin + count - group.size;
    if (wrapped <= 0) {
        return group.vranks[begin + count] - group.vranks[begin];
    }
    return group.vranks[group.size] - group.vranks[begin] + group.vranks[wrapped] - group.vranks[0];
}

/* A member, as an operand that holds the contributions of `count` members from `first` on. */
static inline party_t holder_of(group_t group, int index, int first, int count)
{
    return (party_t){member(group, index), weight_of(group, first, count)};
}

/* The same ranks, numbered from the given member. */
static inline group_t group_from(group_t group, int root)
{
    group.first = wrap(group.first + root, group.size);
    group.self = wrap(group.self - root, group.size);
    return group;
}

static inline position_t part_begin(range_t range, int64_t index, int64_t parts)
{
    return range.begin + (position_t)((int64_t)(range.end - range.begin) * index / parts);
}

static inline range_t part(range_t range, int index, int parts)
{
    return (range_t){part_begin(range, index, parts), part_begin(range, index + 1, parts)};
}

static inline blocks_t equal_blocks(range_t whole, int count)
{
    return (blocks_t){whole, count, NULL, NULL};
}

/* The blocks that lie at [begin, end). */
static inline range_t block_run(blocks_t blocks, int begin, int end)
{
    if (blocks.cuts != NULL) {
        return (range_t){blocks.cuts[begin], blocks.cuts[end]};
    }
    return (range_t){part_begin(blocks.whole, begin, blocks.count),
                     part_begin(blocks.whole, end, blocks.count)};
}

static inline range_t block(blocks_t blocks, int index)
{
    index = wrap(index, blocks.count);
    const int slot = blocks.slots != NULL ? blocks.slots[index] : index;
    return block_run(blocks, slot, slot + 1);
}

#endif
