/* Finds the functions of whichever MPI the process runs. */
#ifndef GPURING_LIB_RUNNING_MPI_H
#define GPURING_LIB_RUNNING_MPI_H

/* `caller` points into code that uses that MPI. NULL if there is no such function. */
void *find_function(const char *name, const void *caller);

#endif
