#include "transport/nics.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/array.h"
#include "support/text.h"

enum {
    MOST_DOMAINS = 64,
    MOST_PORTS = 128,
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

static bool port_is_active(const char *state_file)
{
    char state[32] = "";
    FILE *file = fopen(state_file, "r");
    if (file == NULL) {
        return false;
    }
    const bool is_read = fgets(state, sizeof state, file) != NULL;
    return fclose(file) == 0 && is_read && strstr(state, ": ACTIVE") != NULL;
}

/* The path is "DEVICE/ports/NUMBER/state", and UCX names that port "DEVICE:NUMBER". */
static bool port_is_selected(const char *path, const char *devices)
{
    if (devices == NULL || devices[0] == '\0' || strcmp(devices, "all") == 0) {
        return true;
    }
    const bool excludes = devices[0] == '^';
    const string_t list = string_of(",%s,", devices + excludes);
    const int device_length = (int)strcspn(path, "/");
    const char *number = path + device_length + strlen("/ports/");
    const string_t device = string_of(",%.*s,", device_length, path);
    const string_t port =
        string_of(",%.*s:%.*s,", device_length, path, (int)strcspn(number, "/"), number);
    const bool is_listed =
        strstr(list.text, port.text) != NULL || strstr(list.text, device.text) != NULL;
    return is_listed != excludes;
}

int nics_count_rdma_ports(const char *folder, const char *devices)
{
    glob_t states;
    int count = 0;
    if (glob(string_of("%s/*/ports/*/state", folder).text, 0, NULL, &states) == 0) {
        for (size_t i = 0; i < states.gl_pathc; i++) {
            const char *path = states.gl_pathv[i];
            count += port_is_selected(path + strlen(folder) + 1, devices) && port_is_active(path);
        }
    }
    globfree(&states);
    return count;
}
