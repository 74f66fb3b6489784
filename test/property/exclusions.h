/* Legal calls that Open MPI itself gets wrong, also on host buffers and without gpuring. */
#ifndef TEST_PROPERTY_EXCLUSIONS_H
#define TEST_PROPERTY_EXCLUSIONS_H

#include "draw.h"

bool is_excluded(const draw_t *draw, mixing_t mixing);

/* For a soak, which watches memory. */
extern bool avoids_leaks;

#endif
