#include "oracle.h"

#include <assert.h>
#include <math.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

typedef union {
    uint64_t bits;
    float single;
    double twice;
} number_t;

static bool is(const arithmetic_t *reduction, const char *operation)
{
    return strcmp(reduction->operation, operation) == 0;
}

static uint64_t sign_bit(const arithmetic_t *reduction)
{
    return UINT64_C(1) << (8 * reduction->size - 1);
}

static uint64_t truncated(const arithmetic_t *reduction, uint64_t bits)
{
    return bits & (2 * sign_bit(reduction) - 1);
}

static double value_of(const arithmetic_t *reduction, uint64_t bits)
{
    const number_t number = {bits};
    return reduction->size == sizeof(float) ? number.single : number.twice;
}

static uint64_t bits_of(const arithmetic_t *reduction, double value)
{
    number_t number = {0};
    if (reduction->size == sizeof(float)) {
        number.single = (float)value;
    } else {
        number.twice = value;
    }
    return number.bits;
}

/* Maps elements to unsigned numbers in the same order, with -0 below +0. */
static uint64_t rank(const arithmetic_t *reduction, uint64_t bits)
{
    if (reduction->kind == 'f' && (bits & sign_bit(reduction))) {
        return truncated(reduction, ~bits);
    }
    return reduction->kind == 'u' ? bits : bits ^ sign_bit(reduction);
}

static uint64_t extreme(const arithmetic_t *reduction, uint64_t a, uint64_t b)
{
    return (rank(reduction, a) < rank(reduction, b)) == is(reduction, "min") ? a : b;
}

/* A double is wide enough that rounding a sum or product of floats twice does no harm. */
static uint64_t combine_floats(const arithmetic_t *reduction, uint64_t a, uint64_t b)
{
    const double x = value_of(reduction, a);
    const double y = value_of(reduction, b);
    if (is(reduction, "sum") || is(reduction, "prod")) {
        const double result = is(reduction, "sum") ? x + y : x * y;
        return bits_of(reduction, isnan(result) ? NAN : result);
    }
    return isunordered(x, y) ? bits_of(reduction, NAN) : extreme(reduction, a, b);
}

uint64_t oracle_combine(const arithmetic_t *reduction, uint64_t a, uint64_t b)
{
    if (reduction->kind == 'f') {
        return combine_floats(reduction, a, b);
    }
    const struct {
        const char *operation;
        uint64_t result;
    } results[] = {
        {"sum", a + b},  {"prod", a * b},  {"band", a & b}, {"bor", a | b},
        {"bxor", a ^ b}, {"land", a && b}, {"lor", a || b}, {"lxor", (a == 0) != (b == 0)},
    };
    for (size_t i = 0; i < sizeof results / sizeof *results; i++) {
        if (is(reduction, results[i].operation)) {
            return truncated(reduction, results[i].result);
        }
    }
    assert(is(reduction, "min") || is(reduction, "max"));
    return extreme(reduction, a, b);
}

static uint64_t random_bits(void)
{
    static unsigned short state[3] = {1, 2, 3};
    const uint64_t high = (uint32_t)jrand48(state);
    return high << 32 | (uint32_t)jrand48(state);
}

uint64_t oracle_sample(const arithmetic_t *reduction)
{
    const uint64_t sign = sign_bit(reduction);
    const bool is_float = reduction->kind == 'f';
    const uint64_t infinity = is_float ? bits_of(reduction, INFINITY) : sign / 2;
    /* As floats: zeros, a subnormal, the largest, infinities, and quiet and signalling NaNs. */
    const uint64_t edges[] = {
        0, sign, 1, infinity - 1, infinity, infinity | sign, sign - 1, UINT64_MAX, infinity + 1};
    const size_t edge_count = sizeof edges / sizeof *edges;
    const uint64_t choice = random_bits() % (2 * edge_count);
    if (choice < edge_count) {
        return truncated(reduction, edges[choice]);
    }
    return is_float ? bits_of(reduction, (int32_t)random_bits() / 7e5)
                    : truncated(reduction, random_bits() | choice % 2);
}
