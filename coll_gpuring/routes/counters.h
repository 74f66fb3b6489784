/*
 * The report's counters as MPI_T performance variables. Counting slows a short call,
 * so it begins only when a tool allocates a handle.
 */
#ifndef GPURING_ROUTES_COUNTERS_H
#define GPURING_ROUTES_COUNTERS_H

#include "routes/outcome.h"

bool counters_register(const mca_base_component_t *component);

/* With the engine locked. */
void counters_add(const operation_t *operation, const outcome_t *outcome);

#endif
