/* An irregular call in which one rank has a wrong count, and correct calls after it. */
#ifndef TEST_PROPERTY_MISTAKES_H
#define TEST_PROPERTY_MISTAKES_H

#include "draw.h"

/*
 * Any of the calls may fail, but one that succeeds must have its own data. Seeds that draw another
 * kind of call are passed over. Some mistakes stall the call, so the job needs a timeout.
 */
void run_with_mistake(uint64_t seed, mixing_t mixing);

#endif
