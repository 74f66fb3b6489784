/* Where each rank is: its host, its GPU and its links. */
#ifndef GPURING_DOCTOR_SEATS_H
#define GPURING_DOCTOR_SEATS_H

#include "common/component.h"
#include "common/device.h"
#include "traffic.h"

typedef struct {
    char host[MPI_MAX_PROCESSOR_NAME];
    char model[128];
    gpu_findings_t gpu;
    char network[32], nearest_nic[48], used_nics[96], paths[96];
} seat_t;

/* Of all ranks, on all ranks. The caller frees them. `comm` has had data for every peer. */
seat_t *gather_seats(MPI_Comm comm, const device_t *device, const nic_usage_t *nics);

/* The other ranks that have this rank's GPU. */
string_t ranks_on_own_gpu(const seat_t *seats);

/* Warns if some do, while the node has a GPU that no rank uses. */
verdict_t check_placement(const seat_t *seats);

/* On rank 0. */
void print_seats(const seat_t *seats);

#endif
