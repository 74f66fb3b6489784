/* Ends a run by the clock, and watches its memory. All ranks call it together. */
#ifndef TEST_PROPERTY_SOAK_H
#define TEST_PROPERTY_SOAK_H

#include "../mpi/harness.h"

/* False once the time is over. It then fails the test if memory has grown in the second half. */
bool soak_goes_on(double seconds, uint64_t draws);

#endif
