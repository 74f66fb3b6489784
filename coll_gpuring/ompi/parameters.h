/*
 * The settings as MCA parameters. Open MPI finds their values, in the environment and in its files,
 * for the component and for gpuring-plan alike.
 */
#ifndef GPURING_OMPI_PARAMETERS_H
#define GPURING_OMPI_PARAMETERS_H

#include "settings/settings.h"

/* `component` is an mca_base_component_t, or NULL in a tool. */
bool parameters_register(const void *component);

/* As it was given. */
const char *parameter_text(const setting_t *setting);

/* As setting_apply. The error also names the file that the value came from. */
bool parameter_apply(const setting_t *setting, settings_t *settings);

/* Open MPI says nothing of a misspelt name, and nothing clear of a file in another encoding. */
void parameters_warn_of_mistakes(void);

#endif
