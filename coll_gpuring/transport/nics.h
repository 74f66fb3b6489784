/* The machine's NICs, and those that UCX has opened. UCP tells the latter only in print. */
#ifndef GPURING_TRANSPORT_NICS_H
#define GPURING_TRANSPORT_NICS_H

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int rdma, tcp;         /* ports and interfaces, without the loopback device */
    uint64_t rdma_domains; /* a bit for each memory domain of the former, by UCP's index */
    bool has_tcp;          /* on any device */
    bool has_dc;           /* InfiniBand's dynamically connected transport */
} nics_t;

/* Reads what ucp_context_print_info has written, and overwrites it. */
nics_t nics_from_listing(char *listing);

/* What UCX is told to expect in a job of this size. */
int nics_expected_endpoints(const nics_t *nics, int ranks);

/*
 * Without loading UCX: the active RDMA ports in a folder such as /sys/class/infiniband. `devices`
 * is the value of UCX_NET_DEVICES, or NULL.
 */
int nics_count_rdma_ports(const char *folder, const char *devices);

#endif
