#ifndef GPURING_PLAN_ARGUMENTS_H
#define GPURING_PLAN_ARGUMENTS_H

#include "settings/settings.h"

typedef struct {
    settings_t settings;
    topology_t *topology; /* the caller destroys it */
    collective_t collective;
    size_t bytes;
    int root;
    int rank;        /* whose plan to list, or -1 */
    const char *svg; /* where to draw, or NULL */
    bool answered;   /* --help or --version has been printed, and nothing is left to do */
} arguments_t;

/* On failure, the fault names the argument. */
bool parse_arguments(int count, char **words, arguments_t *arguments);

#endif
