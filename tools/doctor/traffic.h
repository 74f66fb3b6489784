/* Which NICs a rank's data really takes, by their own counters. UCX chooses them in silence. */
#ifndef GPURING_DOCTOR_TRAFFIC_H
#define GPURING_DOCTOR_TRAFFIC_H

#include "common/component.h"
#include "common/device.h"
#include "transport/nics.h"
#include "verdicts.h"

typedef struct {
    ports_t ports;            /* that UCX may use */
    int nearest;              /* of those, to this rank's GPU; or -1 */
    bool is_used[MOST_PORTS]; /* by this rank */
    bool is_measured;         /* it has a peer in another node, and the NICs have counters */
} nic_usage_t;

/*
 * The ranks of each node take turns to exchange data with their like in the other nodes. Warns if
 * some of a node's ranks could have NICs of their own, which stay idle.
 */
verdict_t check_nics(MPI_Comm comm, MPI_Comm node, memory_t memory, nic_usage_t *usage);

string_t list_ports(const ports_t *ports, const bool *is_listed);

#endif
