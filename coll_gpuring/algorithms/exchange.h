/* One level of an alltoall. An algorithm only orders the messages; what they hold is known here. */
#ifndef GPURING_ALGORITHMS_EXCHANGE_H
#define GPURING_ALGORITHMS_EXCHANGE_H

#include "algorithms/plan/builder.h"
#include "algorithms/select/topology.h"

typedef struct exchange_route exchange_route_t;

typedef struct {
    plan_builder_t *plan;
    int size, self;
    slice_t pod; /* the members in this rank's pod */
    const exchange_route_t *route;
    int level;
} exchange_group_t;

/* Every member sends one message to every other. Their numbers wrap around. */
void exchange_send(const exchange_group_t *exchange, int member);
void exchange_receive(const exchange_group_t *exchange, int member);

#endif
