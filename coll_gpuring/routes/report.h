/* coll_gpuring_report: a table of the calls, printed at MPI_Finalize. */
#ifndef GPURING_ROUTES_REPORT_H
#define GPURING_ROUTES_REPORT_H

#include "routes/outcome.h"

/* On this rank. */
bool report_is_on(void);

/* With the engine locked. */
void report_add(const operation_t *operation, const outcome_t *outcome);

void report_print(void);

#endif
