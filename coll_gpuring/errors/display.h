/* Turns this thread's error into what the user sees. */
#ifndef GPURING_ERRORS_DISPLAY_H
#define GPURING_ERRORS_DISPLAY_H

#include "call/call.h"
#include "ompi/help.h"

/* As "allreduce, call 3". */
string_t describe_call(const call_t *call);

/* Prints the error, and returns an error code that has its text for MPI_Error_string. */
int report_error(const call_t *call);
int report_error_in(ompi_communicator_t *comm, const char *activity);

/* For a call that cannot return, since something may still write to its buffers. */
_Noreturn void stop_for_call(const call_t *call);

/* Prints a message about what the communicator was doing, with the error as its cause. */
void show_error(const char *topic, ompi_communicator_t *comm, const char *activity);

#endif
