/* What Linux says of a NIC. `sys` is where sysfs is mounted. */
#ifndef GPURING_DOCTOR_SYSFS_H
#define GPURING_DOCTOR_SYSFS_H

#include "transport/nics.h"

/* The one with which the PCI device shares most of its way to the CPU, or else its NUMA node; or
 * -1. */
int nearest_port(const char *sys, const ports_t *ports, const char *bus_id);

/* By all processes, since it was reset. False if the NIC does not count them. */
bool port_bytes_sent(const char *sys, const port_t *port, uint64_t *bytes);

#endif
