#ifndef GPURING_PLAN_JOB_SETTINGS_H
#define GPURING_PLAN_JOB_SETTINGS_H

#include "settings/settings.h"

/* What a job that started here would have, with the warnings that it would print. */
bool read_job_settings(const char *tuning_file, settings_t *settings);

#endif
