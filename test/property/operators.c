#include "operators.h"

enum {
    INTEGERS = C_INTEGERS | OTHER_INTEGERS,
    NUMBERS = INTEGERS | FLOATS | COMPLEXES,
    CARRY_DIGITS = 4 /* that a sum over all ranks may need */
};

const operator_row_t operators[] = {
    [SUM] = {"MPI_SUM", MPI_SUM, NUMBERS},
    [PROD] = {"MPI_PROD", MPI_PROD, NUMBERS},
    [MIN] = {"MPI_MIN", MPI_MIN, INTEGERS | FLOATS},
    [MAX] = {"MPI_MAX", MPI_MAX, INTEGERS | FLOATS},
    [LAND] = {"MPI_LAND", MPI_LAND, C_INTEGERS | LOGICALS},
    [LOR] = {"MPI_LOR", MPI_LOR, C_INTEGERS | LOGICALS},
    [LXOR] = {"MPI_LXOR", MPI_LXOR, C_INTEGERS | LOGICALS},
    [BAND] = {"MPI_BAND", MPI_BAND, INTEGERS | BYTES},
    [BOR] = {"MPI_BOR", MPI_BOR, INTEGERS | BYTES},
    [BXOR] = {"MPI_BXOR", MPI_BXOR, INTEGERS | BYTES},
    [MINLOC] = {"MPI_MINLOC", MPI_MINLOC, PAIRS},
    [MAXLOC] = {"MPI_MAXLOC", MPI_MAXLOC, PAIRS},
    [USER_COMMUTATIVE] = {"a commutative user operator", MPI_OP_NULL, NUMBERS | PAIRS},
    [USER_ORDERED] = {"a non-commutative user operator", MPI_OP_NULL, NUMBERS | PAIRS},
    [NO_OPERATOR] = {"no operator", MPI_OP_NULL, NUMBERS | LOGICALS | BYTES | PAIRS | CHARACTERS},
};

/* Few bits are set, so that a conjunction or disjunction over all ranks depends on each. */
static uint64_t sparse_bits(random_t *random)
{
    uint64_t bits = random_bits(random);
    bits &= random_bits(random);
    return bits & random_bits(random);
}

/* A C integer is true whichever bit is set. */
static uint64_t truth(random_t *random, const element_t *element, bool is_true)
{
    const int digits = element->family == LOGICALS ? 1 : field_digits(element->fields[0]);
    return (uint64_t)is_true << below(random, digits);
}

static uint64_t draw_bits(random_t *random, operator_t op, const element_t *element, field_t field)
{
    const int64_t factors[] = {-3, -2, -1, 1, 2, 3};
    switch (op) {
    case PROD:
        return field.kind == REAL ? (uint64_t)PICK(random, factors) : random_bits(random) | 1;
    case LAND:
        return truth(random, element, !one_in(random, 5));
    case LOR:
    case LXOR:
        return truth(random, element, one_in(random, 5));
    case BAND:
        return ~sparse_bits(random);
    case BOR:
        return sparse_bits(random);
    case MINLOC:
    case MAXLOC:
        return (uint64_t)(below(random, field.offset == 0 ? 4 : 1000) - 2); /* with many ties */
    default:
        return random_bits(random);
    }
}

/* Gaussian primes without their conjugates: no product has a zero part, whose sign could vary. */
static value_t draw_complex_factor(random_t *random)
{
    static const value_t factors[] = {
        {.fields = {2, 1}}, {.fields = {-1, 2}}, {.fields = {-2, -1}}, {.fields = {1, -2}},
        {.fields = {3, 2}}, {.fields = {-2, 3}}, {.fields = {-3, -2}}, {.fields = {2, -3}}};
    return PICK(random, factors);
}

value_t draw_value(random_t random, operator_t op, const element_t *element)
{
    if (op == PROD && element->family == COMPLEXES) {
        return draw_complex_factor(&random);
    }
    value_t value = {.fields = {0}};
    for (int i = 0; i < element->field_count; i++) {
        const field_t field = element->fields[i];
        const int digits = field_digits(field) - (field.kind == REAL ? CARRY_DIGITS : 0);
        value.fields[i] = field_narrow(field, draw_bits(&random, op, element, field), digits);
    }
    return value;
}

/* Infinite parts would make a complex product depend on the order. */
bool takes_specials(operator_t op, const element_t *element)
{
    return takes_subnormals(op) || (op == PROD && element->family == FLOATS);
}

bool takes_subnormals(operator_t op)
{
    return op == SUM || op == MIN || op == MAX || op == MINLOC || op == MAXLOC;
}

void sprinkle_specials(random_t random, const element_t *element, value_t *value)
{
    const int64_t specials[] = {NOT_A_NUMBER, PLUS_INFINITY, MINUS_INFINITY};
    const int numbers = element->family == PAIRS ? 1 : element->field_count;
    for (int i = 0; i < numbers; i++) {
        if (element->fields[i].kind == REAL && one_in(&random, world_size + 1)) {
            value->fields[i] = PICK(&random, specials);
        }
    }
}

static bool is_special(field_t field, int64_t value)
{
    return field.kind == REAL &&
           (value == NOT_A_NUMBER || value == PLUS_INFINITY || value == MINUS_INFINITY);
}

/* As docs/types.md has it. No factor is zero. */
static int64_t combine_specials(operator_t op, int64_t a, int64_t b)
{
    if (a == NOT_A_NUMBER || b == NOT_A_NUMBER || (op == SUM && a == -b)) {
        return NOT_A_NUMBER;
    }
    if (op == PROD) {
        return (a < 0) == (b < 0) ? PLUS_INFINITY : MINUS_INFINITY;
    }
    if (op == SUM) {
        return a == PLUS_INFINITY || b == PLUS_INFINITY ? PLUS_INFINITY : MINUS_INFINITY;
    }
    return (a < b) == (op == MIN) ? a : b;
}

/* A NaN beats every number, and ties with another NaN. */
static bool left_pair_wins(operator_t op, field_t field, const int64_t *a, const int64_t *b)
{
    if (a[0] == b[0]) {
        return a[1] < b[1];
    }
    if (field.kind == REAL && (a[0] == NOT_A_NUMBER || b[0] == NOT_A_NUMBER)) {
        return a[0] == NOT_A_NUMBER;
    }
    return (a[0] < b[0]) == (op == MINLOC);
}

/* Integers wrap when they are stored. */
static uint64_t combine_fields(operator_t op, field_t field, uint64_t a, uint64_t b)
{
    const bool is_less = field.kind == UNSIGNED ? a < b : (int64_t)a < (int64_t)b;
    const uint64_t results[] = {
        [SUM] = a + b,
        [PROD] = a * b,
        [MIN] = is_less ? a : b,
        [MAX] = is_less ? b : a,
        [LAND] = a && b,
        [LOR] = a || b,
        [LXOR] = (a == 0) != (b == 0),
        [BAND] = a & b,
        [BOR] = a | b,
        [BXOR] = a ^ b,
        [USER_COMMUTATIVE] = a + b + 1,
        [USER_ORDERED] = a % 2 == 0 ? a + b : a - b, /* the dihedral group */
    };
    return results[op];
}

value_t combine(operator_t op, const element_t *element, value_t left, value_t right)
{
    const int64_t *a = left.fields;
    const int64_t *b = right.fields;
    if (op == MINLOC || op == MAXLOC) {
        return left_pair_wins(op, element->fields[0], a, b) ? left : right;
    }
    if (op == PROD && element->family == COMPLEXES) {
        return (value_t){.fields = {a[0] * b[0] - a[1] * b[1], a[0] * b[1] + a[1] * b[0]}};
    }
    value_t result = {.fields = {0}};
    for (int i = 0; i < element->field_count; i++) {
        const field_t field = element->fields[i];
        if (is_special(field, a[i]) || is_special(field, b[i])) {
            result.fields[i] = combine_specials(op, a[i], b[i]);
        } else {
            result.fields[i] = (int64_t)combine_fields(op, field, (uint64_t)a[i], (uint64_t)b[i]);
        }
    }
    return result;
}
