/*
 * Chooses the path to and from each of a task's partners, and says why. Data for a partner in the
 * node is written into its window. All else goes through UCX: directly if UCX can be given the
 * GPU's memory, and otherwise bounced through the host.
 */
#ifndef GPURING_ENGINE_PATHS_H
#define GPURING_ENGINE_PATHS_H

#include "engine/arrivals.h"

/* Until a partner in the node has arrived, it is taken to be mapped. */
bool paths_assume(const arrivals_t *arrivals);

/* Once the arrivals are settled. Sets `changed` if a partner is not mapped after all. */
bool paths_correct(const arrivals_t *arrivals, bool *changed);

bool paths_are_all_mapped(const layout_t *layout);

/*
 * Returns the paths that were taken, and leaves each with its peer, for gpuring-doctor. If one was
 * a slow path, sets `obstacle` to the reason.
 */
unsigned paths_note(const layout_t *layout, const char **obstacle);

/* For the log, of a partner with which some data goes through UCX. */
const char *paths_why_unmapped(const arrivals_t *arrivals, int index);

#endif
