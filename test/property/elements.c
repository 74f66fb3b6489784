#include "elements.h"

#include <float.h>
#include <math.h>
#include <stddef.h>

#define PAIR_OF(first, second) \
    typedef struct {           \
        first value;           \
        second index;          \
    }
PAIR_OF(float, int) float_int_t;
PAIR_OF(double, int) double_int_t;
PAIR_OF(long double, int) long_double_int_t;
PAIR_OF(long, int) long_int_t;
PAIR_OF(short, int) short_int_t;

/* clang-format off */
#define SCALAR(type, family, kind, c) \
    {#type, type, family, sizeof(c), _Alignof(c), 1, {{kind, sizeof(c), 0}}}
#define TWIN(type, family, kind, c) \
    {#type, type, family, 2 * sizeof(c), _Alignof(c), 2, \
     {{kind, sizeof(c), 0}, {kind, sizeof(c), sizeof(c)}}}
#define PAIR(type, kind, c) \
    {#type, type, PAIRS, sizeof(c), _Alignof(c), 2, \
     {{kind, sizeof((c){0}.value), 0}, {SIGNED, sizeof(int), offsetof(c, index)}}}
/* clang-format on */

static const element_t elements[] = {
    SCALAR(MPI_SIGNED_CHAR, C_INTEGERS, SIGNED, char),
    SCALAR(MPI_SHORT, C_INTEGERS, SIGNED, short),
    SCALAR(MPI_INT, C_INTEGERS, SIGNED, int),
    SCALAR(MPI_LONG, C_INTEGERS, SIGNED, long),
    SCALAR(MPI_LONG_LONG, C_INTEGERS, SIGNED, long long),
    SCALAR(MPI_UNSIGNED_CHAR, C_INTEGERS, UNSIGNED, char),
    SCALAR(MPI_UNSIGNED_SHORT, C_INTEGERS, UNSIGNED, short),
    SCALAR(MPI_UNSIGNED, C_INTEGERS, UNSIGNED, int),
    SCALAR(MPI_UNSIGNED_LONG, C_INTEGERS, UNSIGNED, long),
    SCALAR(MPI_UNSIGNED_LONG_LONG, C_INTEGERS, UNSIGNED, long long),
    SCALAR(MPI_INT8_T, C_INTEGERS, SIGNED, int8_t),
    SCALAR(MPI_INT16_T, C_INTEGERS, SIGNED, int16_t),
    SCALAR(MPI_INT32_T, C_INTEGERS, SIGNED, int32_t),
    SCALAR(MPI_INT64_T, C_INTEGERS, SIGNED, int64_t),
    SCALAR(MPI_UINT8_T, C_INTEGERS, UNSIGNED, uint8_t),
    SCALAR(MPI_UINT16_T, C_INTEGERS, UNSIGNED, uint16_t),
    SCALAR(MPI_UINT32_T, C_INTEGERS, UNSIGNED, uint32_t),
    SCALAR(MPI_UINT64_T, C_INTEGERS, UNSIGNED, uint64_t),
    SCALAR(MPI_AINT, OTHER_INTEGERS, SIGNED, MPI_Aint),
    SCALAR(MPI_OFFSET, OTHER_INTEGERS, SIGNED, MPI_Offset),
    SCALAR(MPI_COUNT, OTHER_INTEGERS, SIGNED, MPI_Count),
    SCALAR(MPI_FLOAT, FLOATS, REAL, float),
    SCALAR(MPI_DOUBLE, FLOATS, REAL, double),
    SCALAR(MPI_LONG_DOUBLE, FLOATS, REAL, long double),
    TWIN(MPI_C_FLOAT_COMPLEX, COMPLEXES, REAL, float),
    TWIN(MPI_C_DOUBLE_COMPLEX, COMPLEXES, REAL, double),
    TWIN(MPI_C_LONG_DOUBLE_COMPLEX, COMPLEXES, REAL, long double),
    TWIN(MPI_CXX_FLOAT_COMPLEX, COMPLEXES, REAL, float),
    TWIN(MPI_CXX_DOUBLE_COMPLEX, COMPLEXES, REAL, double),
    TWIN(MPI_CXX_LONG_DOUBLE_COMPLEX, COMPLEXES, REAL, long double),
    SCALAR(MPI_C_BOOL, LOGICALS, UNSIGNED, bool),
    SCALAR(MPI_CXX_BOOL, LOGICALS, UNSIGNED, bool),
    SCALAR(MPI_BYTE, BYTES, UNSIGNED, char),
    SCALAR(MPI_CHAR, CHARACTERS, SIGNED, char),
    SCALAR(MPI_WCHAR, CHARACTERS, SIGNED, wchar_t),
    TWIN(MPI_2INT, PAIRS, SIGNED, int),
    PAIR(MPI_SHORT_INT, SIGNED, short_int_t),
    PAIR(MPI_LONG_INT, SIGNED, long_int_t),
    PAIR(MPI_FLOAT_INT, REAL, float_int_t),
    PAIR(MPI_DOUBLE_INT, REAL, double_int_t),
    PAIR(MPI_LONG_DOUBLE_INT, REAL, long_double_int_t),
#ifdef MPI_REAL8 /* Open MPI was built with a Fortran compiler */
    SCALAR(MPI_INTEGER, OTHER_INTEGERS, SIGNED, MPI_Fint),
    SCALAR(MPI_INTEGER1, OTHER_INTEGERS, SIGNED, int8_t),
    SCALAR(MPI_INTEGER2, OTHER_INTEGERS, SIGNED, int16_t),
    SCALAR(MPI_INTEGER4, OTHER_INTEGERS, SIGNED, int32_t),
    SCALAR(MPI_INTEGER8, OTHER_INTEGERS, SIGNED, int64_t),
    SCALAR(MPI_REAL, FLOATS, REAL, float),
    SCALAR(MPI_REAL4, FLOATS, REAL, float),
    SCALAR(MPI_REAL8, FLOATS, REAL, double),
    SCALAR(MPI_DOUBLE_PRECISION, FLOATS, REAL, double),
    TWIN(MPI_COMPLEX, COMPLEXES, REAL, float),
    TWIN(MPI_COMPLEX8, COMPLEXES, REAL, float),
    TWIN(MPI_COMPLEX16, COMPLEXES, REAL, double),
    TWIN(MPI_DOUBLE_COMPLEX, COMPLEXES, REAL, double),
    SCALAR(MPI_LOGICAL, LOGICALS, SIGNED, MPI_Fint),
    SCALAR(MPI_CHARACTER, CHARACTERS, SIGNED, char),
    TWIN(MPI_2INTEGER, PAIRS, SIGNED, MPI_Fint),
    TWIN(MPI_2REAL, PAIRS, REAL, float),
    TWIN(MPI_2DOUBLE_PRECISION, PAIRS, REAL, double),
#endif
};

/* The family comes first, or the integers would crowd out the rest. */
const element_t *draw_element(random_t *random, unsigned families)
{
    const unsigned family = 1U << member_of(random, families);
    const element_t *chosen = NULL;
    int candidates = 0;
    for (int i = 0; i < COUNT_OF(elements); i++) {
        if (elements[i].family == family && one_in(random, ++candidates)) {
            chosen = &elements[i];
        }
    }
    return chosen;
}

int element_size(const element_t *element)
{
    return element->fields[0].size + element->fields[1].size;
}

int field_digits(field_t field)
{
    if (field.kind != REAL) {
        return 8 * field.size;
    }
    return field.size == sizeof(float) ? FLT_MANT_DIG : DBL_MANT_DIG;
}

int field_used_bytes(field_t field)
{
    const bool is_x87 = LDBL_MANT_DIG == 64 && field.size == sizeof(long double);
    return is_x87 ? 10 : field.size;
}

int64_t field_narrow(field_t field, uint64_t bits, int digits)
{
    const uint64_t top = bits << (64 - digits);
    return field.kind == UNSIGNED ? (int64_t)(top >> (64 - digits)) : (int64_t)top >> (64 - digits);
}

/* An integer of any size lies at the start, since all hosts of CUDA are little-endian. */
typedef union {
    char bytes[sizeof(long double)];
    int64_t integer;
    float single;
    double twice;
    long double extended;
} number_t;

static long double real_value(int64_t value, long double unit)
{
    if (value == NOT_A_NUMBER) {
        return NAN;
    }
    if (value == PLUS_INFINITY || value == MINUS_INFINITY) {
        return value > 0 ? INFINITY : -INFINITY;
    }
    return (long double)value * unit;
}

static void field_store(field_t field, int64_t value, bool is_subnormal, char *place)
{
    number_t number = {{0}};
    if (field.kind != REAL) {
        number.integer = value;
    } else if (field.size == sizeof(float)) {
        number.single = (float)real_value(value, is_subnormal ? FLT_TRUE_MIN : 1);
    } else if (field.size == sizeof(double)) {
        number.twice = (double)real_value(value, is_subnormal ? DBL_TRUE_MIN : 1);
    } else {
        number.extended = real_value(value, is_subnormal ? LDBL_TRUE_MIN : 1);
        const int used = field_used_bytes(field);
        memset(number.bytes + used, 0, sizeof number - (size_t)used);
    }
    memcpy(place + field.offset, &number, (size_t)field.size);
}

static int64_t field_load(field_t field, const char *place)
{
    number_t number = {{0}};
    memcpy(&number, place + field.offset, (size_t)field.size);
    if (field.kind != REAL) {
        return field_narrow(field, (uint64_t)number.integer, field_digits(field));
    }
    if (field.size == sizeof(float)) {
        return (int64_t)number.single;
    }
    return field.size == sizeof(double) ? (int64_t)number.twice : (int64_t)number.extended;
}

void element_store(const element_t *element, value_t value, char *place)
{
    for (int i = 0; i < element->field_count; i++) {
        field_store(element->fields[i], value.fields[i], value.is_subnormal, place);
    }
}

value_t element_load(const element_t *element, const char *place)
{
    value_t value = {.fields = {0}};
    for (int i = 0; i < element->field_count; i++) {
        value.fields[i] = field_load(element->fields[i], place);
    }
    return value;
}
