/* Connects the log (support/log.h) to an output stream of Open MPI's. */
#ifndef GPURING_OMPI_OUTPUT_H
#define GPURING_OMPI_OUTPUT_H

#include <stdbool.h>

/* With a verbosity of 0 it opens nothing. */
bool output_open(int verbosity);
void output_close(void);

/* From now on, this thread writes its lines to stderr itself. */
void output_bypass_open_mpi(void);

#endif
