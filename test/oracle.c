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

static bool is_float(const arithmetic_t *reduction)
{
    return reduction->kind == 'f' || reduction->kind == 'b';
}

static bool is_half(const arithmetic_t *reduction)
{
    return is_float(reduction) && reduction->size == 2;
}

static int half_fraction_bits(const arithmetic_t *half)
{
    return half->kind == 'b' ? 7 : 10;
}

static uint64_t half_infinity(const arithmetic_t *half)
{
    return sign_bit(half) - (1U << half_fraction_bits(half));
}

/* Takes infinity for the next power of two, as rounding does. */
static double half_magnitude(const arithmetic_t *half, uint64_t bits)
{
    const int places = half_fraction_bits(half);
    const int bias = (int)(half_infinity(half) >> places) / 2;
    const int exponent = (int)(bits >> places);
    const int fraction = (int)(bits % (1U << places));
    return exponent == 0 ? ldexp(fraction, 1 - bias - places)
                         : ldexp((1 << places) + fraction, exponent - bias - places);
}

static double value_of_half(const arithmetic_t *half, uint64_t bits)
{
    const uint64_t unsigned_bits = bits % sign_bit(half);
    const double magnitude = unsigned_bits < half_infinity(half)
                                 ? half_magnitude(half, unsigned_bits)
                             : unsigned_bits == half_infinity(half) ? INFINITY
                                                                    : NAN;
    return bits == unsigned_bits ? magnitude : -magnitude;
}

/* Bisects for the two neighbours, and takes the nearer or else the even one. */
static uint64_t nearest_half(const arithmetic_t *half, double value)
{
    if (isnan(value)) {
        return half_infinity(half) | 1U << (half_fraction_bits(half) - 1);
    }
    const double magnitude = signbit(value) ? -value : value;
    uint64_t below = 0;
    uint64_t above = half_infinity(half);
    while (above - below > 1) {
        const uint64_t middle = (below + above) / 2;
        *(half_magnitude(half, middle) <= magnitude ? &below : &above) = middle;
    }
    const double midpoint = (half_magnitude(half, below) + half_magnitude(half, above)) / 2;
    const bool down = magnitude < midpoint || (magnitude == midpoint && below % 2 == 0);
    return (signbit(value) ? sign_bit(half) : 0) | (down ? below : above);
}

static double value_of(const arithmetic_t *reduction, uint64_t bits)
{
    if (is_half(reduction)) {
        return value_of_half(reduction, bits);
    }
    const number_t number = {bits};
    return reduction->size == sizeof(float) ? number.single : number.twice;
}

static uint64_t bits_of(const arithmetic_t *reduction, double value)
{
    if (is_half(reduction)) {
        return nearest_half(reduction, value);
    }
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
    if (is_float(reduction) && (bits & sign_bit(reduction))) {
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
    if (is_float(reduction)) {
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

/* The next of a fixed sequence of numbers, half of which are edge cases. */
static uint64_t next_sample(const arithmetic_t *reduction)
{
    if (reduction->kind == 'l') {
        return random_bits() % 2;
    }
    const uint64_t sign = sign_bit(reduction);
    const uint64_t infinity = is_float(reduction) ? bits_of(reduction, INFINITY) : sign / 2;
    /* As floats: zeros, a subnormal, the largest, infinities, and quiet and signalling NaNs. */
    const uint64_t edges[] = {
        0, sign, 1, infinity - 1, infinity, infinity | sign, sign - 1, UINT64_MAX, infinity + 1};
    const size_t edge_count = sizeof edges / sizeof *edges;
    const uint64_t choice = random_bits() % (2 * edge_count);
    if (choice < edge_count) {
        return truncated(reduction, edges[choice]);
    }
    return is_float(reduction) ? bits_of(reduction, (int32_t)random_bits() / 7e5)
                               : truncated(reduction, random_bits() | choice % 2);
}

/* From the start of a name such as i16, fp16 or f64_i32. */
static arithmetic_t parse_number(const char *operation, const char *name)
{
    const size_t bits = strtoul(name + strcspn(name, "123456789"), NULL, 10);
    assert(bits >= 8);
    return (arithmetic_t){.operation = operation, .kind = name[0], .size = bits / 8};
}

oracle_t oracle_for(const char *operation, const char *type)
{
    operation = strcmp(operation, "avg") == 0 ? "sum" : operation;
    const char *separator = strchr(type, '_');
    if (separator == NULL) {
        const arithmetic_t number = parse_number(operation, type);
        return (oracle_t){.first = number, .size = number.size, .alignment = number.size};
    }
    const arithmetic_t second = parse_number(operation, separator + 1);
    const arithmetic_t first = type[0] == 'c' ? second : parse_number(operation, type);
    const size_t alignment = first.size > second.size ? first.size : second.size;
    return (oracle_t){first, second, alignment, 2 * alignment, .alignment = alignment};
}

typedef struct {
    uint64_t first, second;
} fields_t;

static fields_t read_fields(const oracle_t *oracle, const char *element)
{
    fields_t fields = {0, 0};
    memcpy(&fields.first, element, oracle->first.size);
    memcpy(&fields.second, element + oracle->second_offset, oracle->second.size);
    return fields;
}

static void write_fields(const oracle_t *oracle, char *element, fields_t fields)
{
    memcpy(element, &fields.first, oracle->first.size);
    memcpy(element + oracle->second_offset, &fields.second, oracle->second.size);
}

void oracle_fill(const oracle_t *oracle, void *element)
{
    const uint64_t first = next_sample(&oracle->first);
    const uint64_t second = oracle->second.size > 0 ? next_sample(&oracle->second) : 0;
    write_fields(oracle, element, (fields_t){first, second});
}

double oracle_read(const oracle_t *oracle, const void *element)
{
    return value_of(&oracle->first, read_fields(oracle, element).first);
}

void oracle_write(const oracle_t *oracle, void *element, double value)
{
    write_fields(oracle, element, (fields_t){bits_of(&oracle->first, value), 0});
}

/* As with a sum, rounding a quotient of floats twice does no harm. */
static uint64_t divided(const oracle_t *oracle, const arithmetic_t *number, uint64_t sum)
{
    if (oracle->divisor == 0) {
        return sum;
    }
    const double quotient = value_of(number, sum) / oracle->divisor;
    return bits_of(number, isnan(quotient) ? NAN : quotient);
}

static uint64_t apply(const char *operation, arithmetic_t number, uint64_t a, uint64_t b)
{
    number.operation = operation;
    return oracle_combine(&number, a, b);
}

static fields_t multiply_complex(arithmetic_t part, fields_t a, fields_t b)
{
    const uint64_t negated = apply("prod", part, a.second, b.second) ^ sign_bit(&part);
    return (fields_t){apply("sum", part, apply("prod", part, a.first, b.first), negated),
                      apply("sum", part, apply("prod", part, a.first, b.second),
                            apply("prod", part, a.second, b.first))};
}

/* Whether a's index is taken whatever b's is. A NaN beats every number, and zeros tie. */
static bool beats(const arithmetic_t *value, uint64_t a, uint64_t b)
{
    const bool lowest = is(value, "minloc");
    if (!is_float(value)) {
        return lowest ? rank(value, a) < rank(value, b) : rank(value, a) > rank(value, b);
    }
    const double x = value_of(value, a);
    const double y = value_of(value, b);
    return isunordered(x, y) ? !isnan(y) : lowest ? x < y : x > y;
}

static fields_t locate(const oracle_t *oracle, fields_t a, fields_t b)
{
    const arithmetic_t *value = &oracle->first;
    return (fields_t){apply(is(value, "minloc") ? "min" : "max", *value, a.first, b.first),
                      beats(value, a.first, b.first) ? a.second
                      : beats(value, b.first, a.first)
                          ? b.second
                          : apply("min", oracle->second, a.second, b.second)};
}

static fields_t combine_fields(const oracle_t *oracle, fields_t a, fields_t b)
{
    const arithmetic_t *first = &oracle->first;
    if (oracle->second.size == 0) {
        return (fields_t){oracle_combine(first, a.first, b.first), 0};
    }
    if (is(first, "sum")) {
        return (fields_t){oracle_combine(first, a.first, b.first),
                          oracle_combine(first, a.second, b.second)};
    }
    return is(first, "prod") ? multiply_complex(*first, a, b) : locate(oracle, a, b);
}

static uint64_t fold_halves(const oracle_t *oracle, const void *const *sources, int count)
{
    const arithmetic_t *half = &oracle->first;
    const arithmetic_t single = parse_number(half->operation, "f32");
    uint64_t partial = 0;
    for (int i = 0; i < count; i++) {
        const uint64_t next =
            bits_of(&single, value_of(half, read_fields(oracle, sources[i]).first));
        partial = i == 0 ? next : oracle_combine(&single, partial, next);
    }
    return bits_of(half, value_of(&single, partial));
}

/* Keeps an f32's digits, but not its range. */
static double to_24_bits(double value)
{
    int exponent;
    const double fraction = frexp(value, &exponent);
    return isfinite(value) ? ldexp((float)fraction, exponent) : value;
}

/* As in an f32 that cannot overflow. Small weights make the products exact. */
static uint64_t mean_of_halves(const oracle_t *oracle, const void *const *sources, int count)
{
    double sum = -0.0;
    int total = 0;
    for (int i = 0; i < count; i++) {
        const int weight = oracle->weights[i];
        const double value = value_of(&oracle->first, read_fields(oracle, sources[i]).first);
        sum = to_24_bits(sum + weight * value);
        total += weight;
    }
    return bits_of(&oracle->first, (float)(sum / total));
}

void oracle_fold(const oracle_t *oracle, void *result, const void *const *sources, int count)
{
    fields_t folded = read_fields(oracle, sources[0]);
    if (oracle->weights != NULL && count > 1) {
        folded.first = mean_of_halves(oracle, sources, count);
    } else if (is_half(&oracle->first) && count > 1) {
        folded.first = fold_halves(oracle, sources, count);
    } else {
        for (int i = 1; i < count; i++) {
            folded = combine_fields(oracle, folded, read_fields(oracle, sources[i]));
        }
        folded.first = count > 1 ? divided(oracle, &oracle->first, folded.first) : folded.first;
    }
    write_fields(oracle, result, folded);
}
