/* The settings of this process. The tools parse their own, and do not link these. */
#ifndef GPURING_SETTINGS_CURRENT_H
#define GPURING_SETTINGS_CURRENT_H

#include "settings/settings.h"

/* Fixed once MPI_Init has selected the component. */
extern settings_t settings;

#endif
