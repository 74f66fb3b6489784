/* What the kernel knows of this process's TCP connections, whichever library made them. */
#ifndef TEST_MPI_SOCKETS_H
#define TEST_MPI_SOCKETS_H

#include <linux/tcp.h>
#include <stdint.h>

typedef struct {
    uint32_t own_address, peer_address; /* in the host's byte order */
    struct tcp_info counters;
} connection_t;

void for_each_connection(void (*visit)(const connection_t *, void *context), void *context);

#endif
