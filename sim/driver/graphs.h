/* A graph is the work that was captured on one stream, and so a chain. A launch queues copies of
 * it. */
#ifndef SIM_DRIVER_GRAPHS_H
#define SIM_DRIVER_GRAPHS_H

#include "driver/scheduler.h"

/* Zeroed, it is empty. */
typedef struct {
    work_t *first, *last;
} nodes_t;

void nodes_append(nodes_t *nodes, work_t *work);
void nodes_free(nodes_t *nodes);

/* Of copies of the nodes, which were captured in that context. */
CUresult graph_create(const nodes_t *nodes, const struct context *context, CUgraph *handle);

#endif
