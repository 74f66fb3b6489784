#include "arguments.h"

#include <stdio.h>

#include "common/options.h"
#include "job_settings.h"
#include "layout.h"
#include "support/error.h"
#include "version.h"

static const char usage[] =
    "Usage: gpuring-plan COLLECTIVE SIZE --nodes LAYOUT [OPTION...]\n"
    "\n"
    "Shows what gpuring's cost model predicts for each algorithm, and which it would\n"
    "choose, with that call's launches and messages, or names the short route if the\n"
    "call would take that. It needs no MPI job and no GPU.\n"
    "\n"
    "  COLLECTIVE          allgather, allreduce, alltoall, alltoallv, bcast, exscan,\n"
    "                      gather, reduce, reduce_scatter, scan or scatter\n"
    "  SIZE                of the whole vector, as in 4096, 64k or 4MiB; for alltoall(v),\n"
    "                      of all that one rank sends, in equal blocks\n"
    "  --nodes LAYOUT      ranks per node: 8x4 is eight nodes of four; also 4+1+3\n"
    "  --pods LAYOUT       nodes per pod, in the same form (default: one pod)\n"
    "  --nics COUNT        NICs per node (default: 1)\n"
    "  --network KIND      rdma (the default) or socket\n"
    "  --link KIND         between a node's GPUs: nvlink (the default), pcie, or pairs,\n"
    "                      which is PCIe with NVLink between every two neighbours\n"
    "  --host-bridges N    among which a node's PCIe is divided (default: 1)\n"
    "  --ranks-per-gpu N   ranks that share a GPU (default: 1)\n"
    "  --mps               they do so under MPS\n"
    "  --placement KIND    block (the default), or cyclic over the nodes\n"
    "  --root RANK         of a rooted collective (default: 0)\n"
    "  --algorithm RULES   as coll_gpuring_algorithm\n"
    "  --set NAME=VALUE    any other setting, over those that a job would find in the\n"
    "                      environment and in Open MPI's parameter files\n"
    "  --tune FILE         a further parameter file, as for mpirun\n"
    "  --rank RANK         list this rank's plan instead of the table\n"
    "  --svg FILE          draw the schedule as a timeline; - is standard output\n"
    "  --help, --version\n"
    "\n"
    "Example: gpuring-plan allreduce 64m --nodes 8x8 --nics 8\n";

typedef enum {
    COLLECTIVE,
    SIZE,
    NODES,
    PODS,
    NICS,
    NETWORK,
    LINK,
    HOST_BRIDGES,
    RANKS_PER_GPU,
    PLACEMENT,
    ROOT,
    RANK,
    ALGORITHM,
    MPS,
    SVG,
    SET,
    TUNE,
    SHOW_HELP,
    SHOW_VERSION,
    OPTION_COUNT,
} option_t;

static const struct option options[OPTION_COUNT + 1] = {
    [COLLECTIVE] = {"collective", required_argument, NULL, COLLECTIVE},
    [SIZE] = {"size", required_argument, NULL, SIZE},
    [NODES] = {"nodes", required_argument, NULL, NODES},
    [PODS] = {"pods", required_argument, NULL, PODS},
    [NICS] = {"nics", required_argument, NULL, NICS},
    [NETWORK] = {"network", required_argument, NULL, NETWORK},
    [LINK] = {"link", required_argument, NULL, LINK},
    [HOST_BRIDGES] = {"host-bridges", required_argument, NULL, HOST_BRIDGES},
    [RANKS_PER_GPU] = {"ranks-per-gpu", required_argument, NULL, RANKS_PER_GPU},
    [PLACEMENT] = {"placement", required_argument, NULL, PLACEMENT},
    [ROOT] = {"root", required_argument, NULL, ROOT},
    [RANK] = {"rank", required_argument, NULL, RANK},
    [ALGORITHM] = {"algorithm", required_argument, NULL, ALGORITHM},
    [MPS] = {"mps", no_argument, NULL, MPS},
    [SVG] = {"svg", required_argument, NULL, SVG},
    [SET] = {"set", required_argument, NULL, SET},
    [TUNE] = {"tune", required_argument, NULL, TUNE},
    [SHOW_HELP] = {"help", no_argument, NULL, SHOW_HELP},
    [SHOW_VERSION] = {"version", no_argument, NULL, SHOW_VERSION},
};

static bool assign(const char *assignment, settings_t *settings)
{
    const char *value = strchr(assignment, '=');
    if (value == NULL) {
        return FAIL("--set \"%.64s\": write it as NAME=VALUE", assignment);
    }
    const char prefix[] = "coll_gpuring_";
    const char *start =
        assignment + (strncmp(assignment, prefix, strlen(prefix)) == 0 ? strlen(prefix) : 0);
    string_t name = {""};
    string_add(&name, "%.*s", (int)(value - start), start);
    const setting_t *setting = setting_named(name.text);
    if (setting == NULL) {
        return FAIL("--set: \"%.64s\" is not one of: %s", name.text, setting_names().text);
    }
    return setting_apply(setting, value + 1, settings) || FAIL("--set %s", error_cause());
}

typedef ARRAY(const char *) assignments_t;

static bool note_assignment(void *list, int option, const char *value)
{
    return option != SET || ARRAY_PUSH(*(assignments_t *)list, value) || FAIL("out of host memory");
}

static bool collect(int count, char **words, const char **given, settings_t *settings)
{
    assignments_t assignments = {0};
    bool ok = read_options(count, words, options, given, note_assignment, &assignments);
    if (ok && given[SHOW_HELP] == NULL && given[SHOW_VERSION] == NULL) {
        ok = read_job_settings(given[TUNE], settings);
    }
    ARRAY_FOR_EACH (assignment, assignments) {
        ok = ok && assign(*assignment, settings);
    }
    free(assignments.items);
    if (!ok) {
        return false;
    }
    for (option_t option = COLLECTIVE; option <= SIZE; option++) {
        given[option] = given[option] == NULL && optind < count ? words[optind++] : given[option];
    }
    return expect_no_more_arguments(count, words);
}

typedef struct {
    sizes_t nodes, pods;
    long nics, host_bridges, ranks_per_gpu, root, rank;
    int sockets, link, cyclic;
} machine_t;

static bool interpret(option_t option, char *text, machine_t *machine, arguments_t *arguments)
{
    static const char *const networks[] = {"rdma", "socket", NULL};
    static const char *const links[] = {"nvlink", "pcie", "pairs", NULL};
    static const char *const placements[] = {"block", "cyclic", NULL};
    switch (option) {
    case COLLECTIVE:
        return parse_collective(text, &arguments->collective);
    case SIZE:
        return parse_bytes(text, &arguments->bytes) &&
               ((arguments->bytes > 0 && arguments->bytes <= (size_t)1 << 50) ||
                FAIL("it must be from 1 byte to 1024t"));
    case NODES:
        return parse_sizes(text, &machine->nodes);
    case PODS:
        return parse_sizes(text, &machine->pods) &&
               (sizes_total(&machine->pods) == machine->nodes.count ||
                FAIL("these pods have %d nodes, but --nodes has %d", sizes_total(&machine->pods),
                     machine->nodes.count));
    case NICS:
        return parse_integer(text, 1, 64, &machine->nics);
    case NETWORK:
        return parse_word(text, networks, &machine->sockets);
    case LINK:
        return parse_word(text, links, &machine->link);
    case HOST_BRIDGES:
        if (machine->link == GPUS_ON_NVLINK) {
            return FAIL("it needs --link pcie or --link pairs");
        }
        return parse_integer(text, 1, 64, &machine->host_bridges);
    case RANKS_PER_GPU:
        return parse_integer(text, 1, sizes_total(&machine->nodes), &machine->ranks_per_gpu);
    case PLACEMENT:
        return parse_word(text, placements, &machine->cyclic);
    case ROOT:
    case RANK:
        return parse_integer(text, 0, sizes_total(&machine->nodes) - 1,
                             option == ROOT ? &machine->root : &machine->rank);
    default:
        return rules_parse(text, &arguments->settings.rules);
    }
}

static bool interpret_all(const char *const *given, machine_t *machine, arguments_t *arguments)
{
    static const char *const required[] = {"COLLECTIVE", "SIZE", "--nodes"};
    for (option_t option = COLLECTIVE; option <= ALGORITHM; option++) {
        if (given[option] == NULL && option <= NODES) {
            return FAIL("%s is missing", required[option]);
        }
        char *text = given[option] != NULL ? text_normalise(given[option]) : NULL;
        const bool ok =
            given[option] == NULL || (text != NULL && interpret(option, text, machine, arguments));
        free(text);
        if (!ok) {
            return FAIL("%s%s \"%.64s\": %s", option <= NODES ? "" : "--",
                        option <= NODES ? required[option] : options[option].name, given[option],
                        error_cause());
        }
    }
    return true;
}

bool parse_arguments(int count, char **words, arguments_t *arguments)
{
    const char *given[OPTION_COUNT] = {NULL};
    arguments->topology = NULL;
    if (!collect(count, words, given, &arguments->settings)) {
        return false;
    }
    arguments->answered = given[SHOW_HELP] != NULL || given[SHOW_VERSION] != NULL;
    if (arguments->answered) {
        fputs(given[SHOW_HELP] != NULL ? usage : "gpuring-plan (gpuring) " GPURING_VERSION "\n",
              stdout);
        return true;
    }

    machine_t machine = {.nics = 1, .host_bridges = 1, .ranks_per_gpu = 1, .rank = -1};
    if (interpret_all(given, &machine, arguments)) {
        const gpu_layout_t gpus = {(gpu_link_t)machine.link, (int)machine.host_bridges,
                                   (int)machine.ranks_per_gpu};
        arguments->topology = layout_topology(&machine.nodes, &machine.pods, machine.cyclic, gpus);
    }
    free(machine.nodes.items);
    free(machine.pods.items);
    if (arguments->topology == NULL) {
        return false;
    }
    arguments->topology->nics = (int)machine.nics;
    arguments->topology->sockets = machine.sockets;
    arguments->topology->has_mps = given[MPS] != NULL;
    arguments->topology->ranks_per_gpu = (int)machine.ranks_per_gpu;
    arguments->root = (int)machine.root;
    arguments->rank = (int)machine.rank;
    arguments->svg = given[SVG];
    return true;
}
