/* The MPI function for each collective and form. */
#ifndef TEST_PROPERTY_FUNCTIONS_H
#define TEST_PROPERTY_FUNCTIONS_H

#include "call.h"

int call_function(call_t *call);

#endif
