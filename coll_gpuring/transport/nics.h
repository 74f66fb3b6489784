/* The machine's NICs, and those that UCX has opened. UCP tells the latter only in print. */
#ifndef GPURING_TRANSPORT_NICS_H
#define GPURING_TRANSPORT_NICS_H

#include <stdbool.h>
#include <stdint.h>

#include "support/text.h"

enum {
    MOST_PORTS = 128
};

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

/* An RDMA device's port, or a network interface. */
typedef struct {
    bool is_rdma;
    char device[64];
    int number; /* of the former */
} port_t;

typedef struct {
    port_t items[MOST_PORTS];
    int count;
} ports_t;

/* As UCX writes it. */
string_t port_name(const port_t *port);

/*
 * Without loading UCX: the active ones in a folder such as /sys/class/infiniband or /sys/class/net.
 * `devices` is the value of UCX_NET_DEVICES, or NULL.
 */
void ports_find(ports_t *ports, const char *folder, bool are_rdma, const char *devices);
int nics_count_rdma_ports(const char *folder, const char *devices);

#endif
