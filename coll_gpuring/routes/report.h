/* The table that coll_gpuring_report prints at MPI_Finalize. */
#ifndef GPURING_ROUTES_REPORT_H
#define GPURING_ROUTES_REPORT_H

#include "routes/operation.h"

bool is_reported(const call_t *call);
void report_add(const operation_t *operation, double seconds);

/* Prints it, if this rank should. */
void report_print(void);

#endif
