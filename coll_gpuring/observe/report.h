/* coll_gpuring_report: a table of the calls, printed at MPI_Finalize. */
#ifndef GPURING_OBSERVE_REPORT_H
#define GPURING_OBSERVE_REPORT_H

#include "observe/record.h"

/* On this rank. */
bool report_is_on(void);

/* With the engine locked. */
void report_add(const call_record_t *call);

void report_print(void);

#endif
