/* Which route a call on GPU buffers takes, as the component's operation/routing.c decides it. */
#ifndef GPURING_PLAN_ROUTE_H
#define GPURING_PLAN_ROUTE_H

#include "settings/settings.h"

typedef enum {
    BY_SCHEDULE,
    BY_SCHEDULE_ON_GPUS, /* a blocking call on host buffers would be short */
    BY_OPEN_MPI,
    BY_SHORT_ROUTE,
    BY_SHORT_LAUNCH /* the short route, which hands ranks on mapped GPUs to a schedule */
} planned_route_t;

planned_route_t planned_route(const question_t *question, const settings_t *settings,
                              size_t payload);

/* In place of the table of algorithms, of which none would run. */
void print_short_call(const question_t *question, const settings_t *settings);

/* After a schedule has been shown: where a short call would not take it. */
void print_route_remark(planned_route_t route);

#endif
