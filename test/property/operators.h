/* What the operators compute, and operands for which that is exact on up to 12 ranks. */
#ifndef TEST_PROPERTY_OPERATORS_H
#define TEST_PROPERTY_OPERATORS_H

#include "elements.h"

typedef enum {
    SUM,
    PROD,
    MIN,
    MAX,
    LAND,
    LOR,
    LXOR,
    BAND,
    BOR,
    BXOR,
    MINLOC,
    MAXLOC,
    USER_COMMUTATIVE,
    USER_ORDERED,
    NO_OPERATOR
} operator_t;

typedef struct {
    const char *name;
    MPI_Op handle; /* MPI_OP_NULL unless it is predefined */
    unsigned families;
} operator_row_t;

extern const operator_row_t operators[];

static inline bool is_users(operator_t op)
{
    return op == USER_COMMUTATIVE || op == USER_ORDERED;
}

value_t draw_value(random_t random, operator_t op, const element_t *element);

/* Whether the operator's results stay exact with NaNs and infinities, and with subnormals. */
bool takes_specials(operator_t op, const element_t *element);
bool takes_subnormals(operator_t op);

/* Now and then turns a real field into a NaN or an infinity. */
void sprinkle_specials(random_t random, const element_t *element, value_t *value);

/* `left` comes from the lower rank. */
value_t combine(operator_t op, const element_t *element, value_t left, value_t right);

#endif
