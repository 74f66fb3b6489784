#ifndef SIM_DRIVER_EXPORTS_H
#define SIM_DRIVER_EXPORTS_H

#include <stdbool.h>

/* Whether the driver implements a function of this name, given without its version suffix. */
bool is_implemented(const char *name);

#endif
