#include "transport/nics.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/array.h"
#include "support/text.h"

enum {
    MOST_DOMAINS = 64,
    MOST_RC_ENDPOINTS = 256 /* UCX_RC_MAX_NUM_EPS */
};

typedef struct {
    unsigned long domain;
    const char *transport, *device;
} resource_t;

/* As in "#      resource 7  :  md 3  dev 4  flags -- rc_mlx5/mlx5_0:1". */
static bool read_resource(char *line, resource_t *resource)
{
    const char *domain = strstr(line, " md ");
    char *last_word = strrchr(line, ' ');
    char *slash = last_word != NULL ? strchr(last_word, '/') : NULL;
    if (strstr(line, " resource ") == NULL || domain == NULL || slash == NULL) {
        return false;
    }
    *slash = '\0';
    *resource = (resource_t){strtoul(domain + strlen(" md "), NULL, 10), last_word + 1, slash + 1};
    return resource->domain < MOST_DOMAINS;
}

static bool is_among(const char *name, const char *const *names, int count)
{
    for (int i = 0; i < count; i++) {
        if (strcmp(name, names[i]) == 0) {
            return true;
        }
    }
    return false;
}

nics_t nics_from_listing(char *listing)
{
    /* gga_mlx5 and rc_gda are left out, since they carry no messages of the host's. */
    static const char *const rdma[] = {"dc_mlx5", "rc_mlx5", "rc_verbs",
                                       "srd",     "ud_mlx5", "ud_verbs"};
    const char *ports[MOST_PORTS];
    nics_t nics = {0};
    for (char *line; (line = strsep(&listing, "\n")) != NULL;) {
        resource_t resource;
        if (!read_resource(line, &resource)) {
            continue;
        }
        if (strcmp(resource.transport, "tcp") == 0) {
            nics.has_tcp = true;
            nics.tcp += strcmp(resource.device, "lo") != 0;
        } else if (is_among(resource.transport, rdma, LENGTH(rdma))) {
            nics.has_dc |= strcmp(resource.transport, "dc_mlx5") == 0;
            nics.rdma_domains |= UINT64_C(1) << resource.domain;
            if (nics.rdma < MOST_PORTS && !is_among(resource.device, ports, nics.rdma)) {
                ports[nics.rdma++] = resource.device;
            }
        }
    }
    return nics;
}

/*
 * Beyond RC's limit and without DC, UCX would take UD, which has no RDMA reads. The plans of a
 * large job join a rank to far fewer peers than that limit.
 */
int nics_expected_endpoints(const nics_t *nics, int ranks)
{
    if (nics->rdma > 0 && !nics->has_dc) {
        return MIN(ranks, MOST_RC_ENDPOINTS);
    }
    return ranks;
}

static bool has_state(const char *file_name, const char *wanted)
{
    char state[32] = "";
    FILE *file = fopen(file_name, "r");
    if (file == NULL) {
        return false;
    }
    const bool is_read = fgets(state, sizeof state, file) != NULL;
    return fclose(file) == 0 && is_read && strstr(state, wanted) != NULL;
}

/* A device's name alone stands for all its ports. */
static bool is_selected(const char *name, const char *devices)
{
    if (devices == NULL || devices[0] == '\0' || strcmp(devices, "all") == 0) {
        return true;
    }
    const bool excludes = devices[0] == '^';
    const string_t list = string_of(",%s,", devices + excludes);
    const string_t device = string_of(",%.*s,", (int)strcspn(name, ":"), name);
    const bool is_listed = strstr(list.text, string_of(",%s,", name).text) != NULL ||
                           strstr(list.text, device.text) != NULL;
    return is_listed != excludes;
}

/* The path is "DEVICE/ports/NUMBER/state", or "INTERFACE/operstate". */
static port_t port_at(const char *path, bool is_rdma)
{
    port_t port = {.is_rdma = is_rdma};
    const int length = (int)strcspn(path, "/");
    snprintf(port.device, sizeof port.device, "%.*s", length, path);
    if (is_rdma) {
        port.number = (int)strtol(path + length + strlen("/ports/"), NULL, 10);
    }
    return port;
}

string_t port_name(const port_t *port)
{
    return port->is_rdma ? string_of("%s:%d", port->device, port->number)
                         : string_of("%s", port->device);
}

void ports_find(ports_t *ports, const char *folder, bool are_rdma, const char *devices)
{
    glob_t states;
    ports->count = 0;
    if (glob(string_of("%s/*/%s", folder, are_rdma ? "ports/*/state" : "operstate").text, 0, NULL,
             &states) == 0) {
        for (size_t i = 0; i < states.gl_pathc && ports->count < MOST_PORTS; i++) {
            const char *path = states.gl_pathv[i];
            const port_t port = port_at(path + strlen(folder) + 1, are_rdma);
            if (is_selected(port_name(&port).text, devices) &&
                has_state(path, are_rdma ? ": ACTIVE" : "up")) {
                ports->items[ports->count++] = port;
            }
        }
    }
    globfree(&states);
}

int nics_count_rdma_ports(const char *folder, const char *devices)
{
    ports_t ports;
    ports_find(&ports, folder, true, devices);
    return ports.count;
}
