/* Turns the error into what the user sees. A call's number is 0 if it has none. */
#ifndef GPURING_DIAGNOSIS_ERRORS_H
#define GPURING_DIAGNOSIS_ERRORS_H

#include "ompi/help.h"
#include "ompi/ompi.h"

/* As "allreduce, call 3". */
phrase_t describe_call(const char *name, uint64_t number);

/* Prints it, and makes an error code of it for MPI_Error_string. */
int report_error(ompi_communicator_t *comm, const char *name, uint64_t number);

/* For a call that cannot return, since something may still write to its buffers. */
_Noreturn void stop_for_call(ompi_communicator_t *comm, const char *name, uint64_t number);

/* Prints a message that is about a call, and has the error as its cause. */
void show_call(const char *topic, ompi_communicator_t *comm, const char *name, uint64_t number);

#endif
