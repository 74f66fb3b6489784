/* The entry points that Open MPI calls. */
#ifndef GPURING_COLLECTIVES_H
#define GPURING_COLLECTIVES_H

#include "call/call.h"

#define ENTRY_POINT(name) __typeof__(*(MODULE_FUNCTION(name))NULL) gpuring_##name;
ALL_ENTRY_POINTS
#undef ENTRY_POINT

extern const function_t function_reduce_local;

#endif
