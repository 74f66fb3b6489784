/* The predefined datatypes, and their bytes. */
#ifndef TEST_PROPERTY_ELEMENTS_H
#define TEST_PROPERTY_ELEMENTS_H

#include "random.h"

/* The groups by which the standard says what may be reduced how. */
typedef enum {
    C_INTEGERS = 1 << 0,
    OTHER_INTEGERS = 1 << 1, /* Fortran's, and the multi-language types */
    FLOATS = 1 << 2,
    COMPLEXES = 1 << 3,
    LOGICALS = 1 << 4,
    BYTES = 1 << 5,
    PAIRS = 1 << 6,
    CHARACTERS = 1 << 7
} family_t;

typedef struct {
    enum {
        SIGNED,
        UNSIGNED,
        REAL
    } kind;
    int size;
    int offset;
} field_t;

typedef struct {
    const char *name;
    MPI_Datatype type;
    family_t family;
    int extent, alignment;
    int field_count;
    field_t fields[2];
} element_t;

/* Every finite number in this test is whole, so that results are exact in any order. */
typedef struct {
    int64_t fields[2];
    bool is_subnormal; /* a real field counts the least subnormals of its type, not ones */
} value_t;

/* In a real field. The infinities compare as they should. */
#define NOT_A_NUMBER INT64_MIN
#define PLUS_INFINITY INT64_MAX
#define MINUS_INFINITY (-INT64_MAX)

const element_t *draw_element(random_t *random, unsigned families);

/* The bytes of its type signature. */
int element_size(const element_t *element);

/* These touch the fields only, not the padding. */
void element_store(const element_t *element, value_t value, char *place);
value_t element_load(const element_t *element, const char *place);

/* How many bits of a whole number the field holds, and how many of its bytes do so. */
int field_digits(field_t field);
int field_used_bytes(field_t field);

/* The low bits of a number, extended as the field's kind demands. */
int64_t field_narrow(field_t field, uint64_t bits, int digits);

#endif
