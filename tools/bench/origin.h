#ifndef GPURING_BENCH_ORIGIN_H
#define GPURING_BENCH_ORIGIN_H

#include <mpi.h>
#include <stdbool.h>

/* The coll component that Open MPI gives a function to, such as "allreduce"; or "unknown". */
const char *component_serving(MPI_Comm comm, const char *function, bool is_nonblocking);

#endif
