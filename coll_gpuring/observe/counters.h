/*
 * The report's counters as MPI_T performance variables. Counting slows a short call,
 * so it begins only when a tool allocates a handle.
 */
#ifndef GPURING_OBSERVE_COUNTERS_H
#define GPURING_OBSERVE_COUNTERS_H

#include "observe/record.h"

/* A tool has allocated a handle, which it may do before MPI_Init. */
extern atomic_bool counters_are_read;

bool counters_register(const mca_base_component_t *component);

/* With the engine locked. */
void counters_add(const call_record_t *call);

#endif
