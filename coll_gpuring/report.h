/* The table that coll_gpuring_report prints at MPI_Finalize. */
#ifndef GPURING_REPORT_H
#define GPURING_REPORT_H

#include "call.h"

void report_begin(void);
void report_add(const call_t *call, const outcome_t *outcome, double seconds);

/* Prints it, if this rank should. */
void report_end(void);

#endif
