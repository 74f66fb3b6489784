#include "transport/configuration.h"

#include <stdio.h>
#include <sys/statvfs.h>

#include "support/array.h"
#include "support/error.h"
#include "support/log.h"
#include "support/text.h"

enum {
    /* A worker starts with 4 MiB of segments, and takes more for the messages that wait. */
    SHARED_BYTES_PER_RANK = 64 << 20
};

#define ACTUAL_PREFIX "UCX_"
/* Nobody sets variables with this one, so UCX finds its defaults under it. */
#define BUILT_IN_PREFIX "GPURINGDEFAULT_"

static bool list_variables(const char *prefix, char **text)
{
    size_t bytes;
    FILE *stream = open_memstream(text, &bytes);
    if (stream != NULL) {
        fputc('\n', stream);
        ucx.ucs_config_parser_print_all_opts(stream, prefix, UCS_CONFIG_PRINT_CONFIG,
                                             ucx.ucs_config_global_list, NULL);
    }
    if (stream == NULL || fclose(stream) != 0) {
        return FAIL("out of host memory while listing UCX's variables");
    }
    return true;
}

bool variables_read(variables_t *variables)
{
    *variables = (variables_t){0};
    if (!list_variables(ACTUAL_PREFIX, &variables->actual)) {
        return false;
    }
    return list_variables(BUILT_IN_PREFIX, &variables->built_in);
}

void variables_release(variables_t *variables)
{
    free(variables->actual);
    free(variables->built_in);
}

/* Empty if this UCX has no such variable. */
static string_t value_in(const char *listing, const char *prefix, const char *name)
{
    const string_t start = string_of("\n%s%s=", prefix, name);
    const char *line = strstr(listing, start.text);
    const char *value = line != NULL ? line + strlen(start.text) : "";
    return string_of("%.*s", (int)strcspn(value, "\n"), value);
}

static string_t actual_value(const variables_t *variables, const char *name)
{
    return value_in(variables->actual, ACTUAL_PREFIX, name);
}

/* The name is without "UCX_". */
static bool variable_is_default(const variables_t *variables, const char *name)
{
    return getenv(string_of(ACTUAL_PREFIX "%s", name).text) == NULL &&
           strcmp(actual_value(variables, name).text,
                  value_in(variables->built_in, BUILT_IN_PREFIX, name).text) == 0;
}

static bool set_preferences(ucp_config_t *config, const variables_t *variables, int ranks_on_node,
                            bool has_tcp)
{
    const struct {
        bool applies;
        const char *name, *value;
    } preferences[] = {
        /* UCX would put eager messages, which are all that TCP carries, on one NIC. */
        {true, "MAX_EAGER_RAILS", "4"},
        /* UCX stripes the others over the two NICs nearest the GPU, enough if a node has more
           ranks. */
        {ranks_on_node <= 2, "MAX_RNDV_RAILS", "4"},
        /* To stage one message between the host and a GPU, UCX would take 512 MiB there. */
        {true, "RNDV_FRAG_ALLOC_COUNT", "host:16,cuda:8"},
        {true, "RNDV_FRAG_SIZE", "host:512K,cuda:256K"},
        /* Behind a firewall, a blocking connect would hold ucp_ep_create up for minutes. */
        {has_tcp, "TCP_CONN_NB", "y"}};
    for (int i = 0; i < LENGTH(preferences); i++) {
        const char *name = preferences[i].name;
        if (!preferences[i].applies || !variable_is_default(variables, name)) {
            continue;
        }
        /* Before 1.17, UCX takes a transport's variable without the transport's name. */
        if (strncmp(name, "TCP_", strlen("TCP_")) == 0 && !ucx_is_at_least(17)) {
            name += strlen("TCP_");
        }
        if (!UCX(ucp_config_modify, config, name, preferences[i].value)) {
            return false;
        }
    }
    return true;
}

/* A value of UCX_TLS that selects the same transports, except for posix. */
static string_t without_posix(string_t transports)
{
    if (strcmp(transports.text, "all") == 0) {
        return string_of("^posix");
    }
    if (transports.text[0] == '^') {
        return string_of("%s,posix", transports.text);
    }
    string_t others = {""};
    char *rest = transports.text;
    for (const char *name; (name = strsep(&rest, ",")) != NULL;) {
        if (strcmp(name, "sm") == 0 || strcmp(name, "shm") == 0) {
            name = "sysv,xpmem,knem,cma";
        } else if (strcmp(name, "mm") == 0) {
            name = "sysv,xpmem";
        }
        string_add(&others, "%s%s", others.text[0] != '\0' ? "," : "", name);
    }
    return others;
}

/*
 * A full /dev/shm fails UCX, and kills whoever next touches a new page of Open MPI's segments.
 * System V's segments lie elsewhere. Every rank offers those, so ranks may decide differently.
 */
static bool spare_dev_shm(ucp_config_t *config, const variables_t *variables, int ranks_on_node)
{
    struct statvfs shm;
    if (statvfs("/dev/shm", &shm) != 0 || shm.f_blocks == 0 /* it has no limit */ ||
        shm.f_bavail * shm.f_frsize / SHARED_BYTES_PER_RANK >= (unsigned)ranks_on_node) {
        return true;
    }
    const string_t transports = without_posix(actual_value(variables, "TLS"));
    LOG(VERBOSE_START, "/dev/shm has only %s free, so UCX gets the transports %s",
        format_bytes((double)(shm.f_bavail * shm.f_frsize)).text, transports.text);
    /* Unlike an alias, a transport that is named and absent draws a warning. */
    if (!UCX(ucp_config_modify, config, "TLS", transports.text)) {
        return false;
    }
    if (transports.text[0] == '^') {
        return true;
    }
    return UCX(ucp_config_modify, config, "WARN_INVALID_CONFIG", "n");
}

ucp_config_t *configuration_create(const variables_t *variables, int ranks_on_node, bool has_tcp)
{
    ucp_config_t *config;
    if (!UCX(ucp_config_read, NULL, NULL, &config)) {
        return NULL;
    }
    if (!set_preferences(config, variables, ranks_on_node, has_tcp) ||
        !spare_dev_shm(config, variables, ranks_on_node)) {
        ucx.ucp_config_release(config);
        return NULL;
    }
    return config;
}
