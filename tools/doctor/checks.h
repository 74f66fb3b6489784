/* What the doctor looks at, in the order in which one thing rests on another. */
#ifndef GPURING_DOCTOR_CHECKS_H
#define GPURING_DOCTOR_CHECKS_H

#include <mpi.h>

#include "probe.h"
#include "seats.h"

/* These two work before MPI_Init. */
verdict_t check_release(void);
verdict_t check_launcher(void);

/* Sets `memory` to the kind that the later checks should use. */
verdict_t check_driver(int local_rank, device_t *opened, memory_t *memory);

/* It sends host data to every peer, which the next one looks back on. */
verdict_t check_component(MPI_Comm comm);
verdict_t check_ucx(MPI_Comm comm, memory_t memory);

/* Likewise from that memory. */
verdict_t check_exchange(MPI_Comm comm, memory_t memory);
verdict_t check_paths(MPI_Comm comm, const seat_t *seats);

verdict_t check_allreduce(MPI_Comm comm, memory_t memory);

/* These two say what the probe has found. */
verdict_t check_default(const probe_t *probe);
verdict_t check_point_to_point(MPI_Comm comm, const probe_t *probe);

#endif
