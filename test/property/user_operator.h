/* User operators. Their callbacks get no context, so each call in flight has a slot of its own. */
#ifndef TEST_PROPERTY_USER_OPERATOR_H
#define TEST_PROPERTY_USER_OPERATOR_H

#include "draw.h"

enum {
    MOST_IN_FLIGHT = 4
};

/* The draw and the type must last while the operator is in use. */
MPI_Op user_operator_create(const draw_t *draw, const datatype_t *type);

#endif
