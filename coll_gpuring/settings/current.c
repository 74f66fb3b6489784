#include "settings/current.h"

settings_t settings;
