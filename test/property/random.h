/* Choices that are pure functions of a key, so that all ranks can make them alike. */
#ifndef TEST_PROPERTY_RANDOM_H
#define TEST_PROPERTY_RANDOM_H

#include "../mpi/harness.h"

#define PICK(random, array) ((array)[below(random, COUNT_OF(array))])

typedef struct {
    uint64_t key;
} random_t;

/* An independent sequence for each label. The mixing is SplitMix64's. */
static inline random_t branch(random_t random, uint64_t label)
{
    uint64_t key = random.key + (label + 1) * 0x9e3779b97f4a7c15U;
    key = (key ^ key >> 30) * 0xbf58476d1ce4e5b9U;
    key = (key ^ key >> 27) * 0x94d049bb133111ebU;
    return (random_t){key ^ key >> 31};
}

static inline uint64_t random_bits(random_t *random)
{
    *random = branch(*random, UINT32_MAX);
    return random->key;
}

static inline int below(random_t *random, int limit)
{
    return (int)((random_bits(random) >> 32) * (uint64_t)limit >> 32);
}

static inline bool one_in(random_t *random, int cases)
{
    return below(random, cases) == 0;
}

/* The position of one of the bits that are set. */
static inline int member_of(random_t *random, unsigned set)
{
    for (int skipped = below(random, __builtin_popcount(set)); skipped > 0; skipped--) {
        set &= set - 1;
    }
    return __builtin_ctz(set);
}

/* Often 1, or the number itself. */
static inline int divisor_of(random_t *random, int number)
{
    const int multiples[] = {1, 1, 2, 3, 4, 6, 12, 60, number > 0 ? number : 1};
    int divisor = PICK(random, multiples);
    while (number % divisor != 0) {
        divisor--;
    }
    return divisor;
}

static inline void permute(random_t *random, int *order, int count)
{
    for (int i = 0; i < count; i++) {
        const int other = below(random, i + 1);
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}

#endif
