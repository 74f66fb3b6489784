/*
 * A registration cache must hear of every page that the process unmaps. Open MPI and UCX each
 * patch the C library for that, and the later patch silences the earlier. So UCX is loaded without
 * its patches, and hears from Open MPI's.
 */
#ifndef GPURING_OMPI_MEMORY_HOOKS_H
#define GPURING_OMPI_MEMORY_HOOKS_H

#include <stdbool.h>

typedef struct {
    bool are_open, feed_ucx;
} memory_hooks_t;

/* In MPI_Init, since patching is not safe against the threads that an application starts later. */
void memory_hooks_open(memory_hooks_t *hooks);

/* Between loading UCX and starting it. If the events do not arrive, UCX keeps no cache. */
void memory_hooks_feed_ucx(memory_hooks_t *hooks);

/* After the worker has stopped. */
void memory_hooks_close(memory_hooks_t *hooks);

#endif
