#ifndef GPURING_COMPONENT_H
#define GPURING_COMPONENT_H

#include "settings.h"

/* Fixed once MPI_Init has selected the component. */
extern settings_t settings;

#endif
