#include "algorithms/plan/strips.h"

#include "algorithms/group.h"

static const range_t axis = {0, AXIS_LENGTH};

strips_t strips_of(plan_builder_t *plan, const tier_t *tier)
{
    bool *seen = plan_temporary(plan, tier->largest + 1, sizeof *seen);
    int most = 1;
    for (int cluster = 0; seen != NULL && cluster < tier->clusters; cluster++) {
        const int size = tier_size(tier, cluster);
        most += seen[size] ? 0 : size;
        seen[size] = true;
    }
    position_t *cuts = plan_temporary(plan, most, sizeof *cuts);
    if (seen == NULL || cuts == NULL) {
        return (strips_t){0, NULL};
    }
    int count = 1;
    for (int size = 1; size <= tier->largest; size++) {
        for (int member = 1; seen[size] && member <= size; member++) {
            cuts[count++] = part_begin(axis, member, size);
        }
    }
    return (strips_t){sort_positions(cuts, count) - 1, cuts};
}

static int strip_at(strips_t strips, position_t fraction)
{
    return find_position(strips.cuts, strips.count + 1, fraction);
}

int strips_first(strips_t strips, int member, int size)
{
    return strip_at(strips, part_begin(axis, member, size));
}

int strips_middle(strips_t strips, int member, int size)
{
    return strip_at(strips, part_begin(axis, 2 * (int64_t)member + 1, 2 * (int64_t)size));
}

/* The last member whose part begins no later than the strip. */
int strips_owner(strips_t strips, int strip, int size)
{
    return (int)((((int64_t)strips.cuts[strip] + 1) * size - 1) / AXIS_LENGTH);
}
