/* The NICs that UCX has opened. UCP tells them only in print. */
#ifndef GPURING_TRANSPORT_NICS_H
#define GPURING_TRANSPORT_NICS_H

#include <stdint.h>

typedef struct {
    int rdma, tcp;         /* ports and interfaces, without the loopback device */
    uint64_t rdma_domains; /* a bit for each memory domain of the former, by UCP's index */
} nics_t;

/* Reads what ucp_context_print_info has written, and overwrites it. */
nics_t nics_from_listing(char *listing);

#endif
