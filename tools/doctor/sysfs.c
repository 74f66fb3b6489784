#include "sysfs.h"

#include <ctype.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    RDMA_COUNTER_UNIT_BYTES = 4
};

static string_t folder_of(const char *sys, const port_t *port)
{
    return string_of("%s/class/%s/%s", sys, port->is_rdma ? "infiniband" : "net", port->device);
}

static bool read_number(const char *folder, const char *name, long long *number)
{
    char line[32];
    FILE *file = fopen(string_of("%s/%s", folder, name).text, "r");
    if (file == NULL) {
        return false;
    }
    const bool is_read = fgets(line, sizeof line, file) != NULL;
    if (fclose(file) != 0 || !is_read) {
        return false;
    }
    char *end;
    *number = strtoll(line, &end, 10);
    return end != line;
}

/* A device's real path lists its bridges, from the host bridge down. */
static int closeness(const char *first, const char *second)
{
    int shared_folders = 0;
    for (size_t i = 0; first[i] == second[i] && first[i] != '\0'; i++) {
        shared_folders += first[i] == '/';
    }
    long long nodes[2];
    const bool share_node = read_number(first, "numa_node", &nodes[0]) &&
                            read_number(second, "numa_node", &nodes[1]) && nodes[0] == nodes[1];
    return 2 * shared_folders + share_node;
}

int nearest_port(const char *sys, const ports_t *ports, const char *bus_id)
{
    string_t link = string_of("%s/bus/pci/devices/%s", sys, bus_id);
    for (char *letter = link.text + strlen(sys); *letter != '\0'; letter++) {
        *letter = (char)tolower((unsigned char)*letter);
    }
    char device[PATH_MAX];
    if (bus_id[0] == '\0' || realpath(link.text, device) == NULL) {
        return -1;
    }
    int nearest = -1;
    int best = 0;
    for (int i = 0; i < ports->count; i++) {
        char nic[PATH_MAX];
        const string_t nic_link = string_of("%s/device", folder_of(sys, &ports->items[i]).text);
        const int score = realpath(nic_link.text, nic) != NULL ? closeness(device, nic) : 0;
        if (score > best) {
            best = score;
            nearest = i;
        }
    }
    return nearest;
}

bool port_bytes_sent(const char *sys, const port_t *port, uint64_t *bytes)
{
    const string_t counter = port->is_rdma
                                 ? string_of("ports/%d/counters/port_xmit_data", port->number)
                                 : string_of("statistics/tx_bytes");
    long long count;
    if (!read_number(folder_of(sys, port).text, counter.text, &count)) {
        return false;
    }
    *bytes = (uint64_t)count * (port->is_rdma ? RDMA_COUNTER_UNIT_BYTES : 1);
    return true;
}
