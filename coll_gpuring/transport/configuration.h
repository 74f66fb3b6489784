/* What gpuring changes in UCX's configuration. A value that the user or the site has set stands. */
#ifndef GPURING_TRANSPORT_CONFIGURATION_H
#define GPURING_TRANSPORT_CONFIGURATION_H

#include "transport/ucx.h"

/* UCX's variables as it prints them: with the environment and ucx.conf, and without. */
typedef struct {
    char *actual, *built_in;
} variables_t;

/* Release them even if this fails. */
bool variables_read(variables_t *variables);
void variables_release(variables_t *variables);

/* For ucp_init. The caller releases it with ucp_config_release. NULL on failure.
 * UCX warns of settings for a transport that it does not have. */
ucp_config_t *configuration_create(const variables_t *variables, int ranks_on_node, bool has_tcp);

#endif
