#include "transport/nics.h"

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#include "support/array.h"

enum {
    MOST_DOMAINS = 64,
    MOST_PORTS = 128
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
    /* Not gga_mlx5 and rc_gda, which carry no messages of the host's. */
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
            nics.tcp += strcmp(resource.device, "lo") != 0;
        } else if (is_among(resource.transport, rdma, LENGTH(rdma))) {
            nics.rdma_domains |= UINT64_C(1) << resource.domain;
            if (nics.rdma < MOST_PORTS && !is_among(resource.device, ports, nics.rdma)) {
                ports[nics.rdma++] = resource.device;
            }
        }
    }
    return nics;
}
