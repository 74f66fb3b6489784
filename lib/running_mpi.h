/* Finds the functions of whichever MPI the process runs. */
#ifndef GPURING_LIB_RUNNING_MPI_H
#define GPURING_LIB_RUNNING_MPI_H

#include <stdint.h>

/*
 * A handle is a pointer in Open MPI and in the standard ABI, and an int in MPICH's family. On the
 * 64-bit platforms that CUDA has, either is passed in one word, so it can be passed on as this.
 */
typedef uintptr_t handle_t;

/* `caller` points into code that uses that MPI. NULL if there is no such function. */
void *find_function(const char *name, const void *caller);

#endif
