/* The way from a tool to the component that Open MPI has loaded. */
#ifndef GPURING_TOOLS_COMPONENT_H
#define GPURING_TOOLS_COMPONENT_H

#include "inquiry.h"
#include "support/symbols.h"

/* After MPI_Init. NULL unless gpuring takes part. */
static inline const inquiries_t *find_component(void)
{
    const inquiries_t *component = find_loaded_symbol("/component.so", "gpuring_inquiries");
    return component != NULL && component->follow_calls(MPI_COMM_SELF, NULL) ? component : NULL;
}

#endif
