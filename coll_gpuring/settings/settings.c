#include "settings/settings.h"

#include "support/error.h"

enum {
    LONGEST_TEXT = 4096
};

static bool parse_switch(char *text, void *value)
{
    return parse_boolean(text, value);
}

static bool parse_report(char *text, void *value)
{
    bool on;
    if (strcmp(text, "all") == 0) {
        *(int *)value = REPORT_EVERY_RANK;
    } else if (parse_boolean(text, &on)) {
        *(int *)value = on ? REPORT_FIRST_RANK : REPORT_NONE;
    } else {
        return FAIL("%s, all", error_cause());
    }
    return true;
}

static bool parse_thread(char *text, void *value)
{
    bool on;
    if (strcmp(text, "auto") == 0) {
        *(int *)value = THREAD_AUTO;
    } else if (parse_boolean(text, &on)) {
        *(int *)value = on ? THREAD_ON : THREAD_OFF;
    } else {
        return FAIL("%s, auto", error_cause());
    }
    return true;
}

static bool parse_route(char *text, void *value)
{
    static const char *const words[] = {"auto", "device", "all", NULL};
    return parse_word(text, words, value);
}

static bool parse_transport(char *text, void *value)
{
    static const char *const words[] = {"auto", "ucx", "pml", NULL};
    return parse_word(text, words, value);
}

static bool parse_int(const char *text, long least, long most, int *value)
{
    long number;
    const bool valid = parse_integer(text, least, most, &number);
    *value = (int)number;
    return valid;
}

static bool parse_priority(char *text, void *value)
{
    return parse_int(text, 0, 1000, value);
}

/* Users of Open MPI ask for all that there is with 100. */
static bool parse_verbosity(char *text, void *value)
{
    return parse_int(text, 0, 100, value);
}

static bool parse_spin(char *text, void *value)
{
    return parse_int(text, 0, 1000000, value);
}

static bool parse_epochs(char *text, void *value)
{
    return parse_int(text, 1, INT_MAX, value);
}

static bool parse_channels(char *text, void *value)
{
    *(int *)value = 0;
    return strcmp(text, "auto") == 0 || parse_int(text, 1, 32, value) ||
           FAIL("%s, nor auto", error_cause());
}

static bool parse_size(char *text, void *value)
{
    return parse_bytes(text, value);
}

static bool parse_shared(char *text, void *value)
{
    *(size_t *)value = 0;
    return strcmp(text, "0") == 0 || parse_bytes_within(text, 1 << 20, 1 << 30, value) ||
           FAIL("%s; or 0", error_cause());
}

static bool parse_scratch(char *text, void *value)
{
    return parse_bytes_within(text, 1 << 20, (size_t)4 << 30, value);
}

static bool parse_tile(char *text, void *value)
{
    *(size_t *)value = 0;
    return strcmp(text, "auto") == 0 || parse_bytes_within(text, 1 << 10, 1 << 30, value) ||
           FAIL("%s; or auto", error_cause());
}

static bool parse_number(char *text, void *value)
{
    return parse_positive(text, value);
}

static bool parse_number_or_auto(char *text, void *value)
{
    *(double *)value = 0;
    return strcmp(text, "auto") == 0 || parse_positive(text, value) ||
           FAIL("%s, nor auto", error_cause());
}

static bool parse_seconds(char *text, void *value)
{
    *(double *)value = 0;
    return strcmp(text, "0") == 0 || parse_positive(text, value) ||
           FAIL("%s, nor 0", error_cause());
}

static bool parse_rules(char *text, void *value)
{
    return rules_parse(text, value);
}

static bool parse_label(char *text, void *value)
{
    *(uint64_t *)value = *text == '\0' ? 0 : text_hash(text);
    return true;
}

static bool parse_components(char *text, void *value)
{
    phrase_t *names = value;
    if (strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_,") < strlen(text) ||
        strlen(text) >= sizeof names->text) {
        return FAIL("give a short list of component names, such as hcoll,ucc");
    }
    memcpy(names->text, text, strlen(text) + 1);
    return true;
}

static bool parse_path(char *text, void *value)
{
    phrase_t *path = value;
    if (strlen(text) >= sizeof path->text) {
        return FAIL("a path may have %zu characters", sizeof path->text - 1);
    }
    memcpy(path->text, text, strlen(text) + 1);
    return true;
}

#define AT(member) offsetof(settings_t, member), sizeof(((settings_t *)NULL)->member)
#define OWN(member) offsetof(settings_t, member), 0

#define LINK_SETTINGS(name, kind, latency_us, bandwidth_gbs, where)                             \
    {name "_latency", latency_us, parse_number, AT(tuning.model.links[kind].latency),           \
     "Cost model: microseconds that a message takes " where},                                   \
    {                                                                                           \
        name "_bandwidth", bandwidth_gbs, parse_number, AT(tuning.model.links[kind].bandwidth), \
            "Cost model: GB/s " where                                                           \
    }

const setting_t setting_table[] = {
    {"enable", "0", parse_switch, OWN(enable),
     "Take part although --mca coll does not name gpuring: 0 or 1"},
    {"priority", "100", parse_priority, OWN(priority),
     "Priority among the coll components. Open MPI counts none above 100, and gpuring wins a tie"},
    {"exclude", "", parse_components, OWN(exclude),
     "Underlying coll components that --mca coll gpuring leaves out, separated by commas"},
    {"route", "auto", parse_route, AT(route),
     "Which calls take a schedule: auto (those above small_bytes), device (across nodes, those on "
     "GPU buffers; the ranks of such a call must then never mix host and GPU buffers) or all"},
    {"small_bytes", "16k", parse_size, AT(small_bytes),
     "With route=auto, the largest payload of a short call, which takes no schedule"},
    {"shared_bytes", "32m", parse_shared, OWN(shared_bytes),
     "Most shared memory that a process takes in its node: 1m to 1g, or 0 for none"},
    {"algorithm", "auto", parse_rules, AT(rules),
     "Rules [collective:]name[@MIN-MAX], separated by commas, as in "
     "allreduce:mesh@0-1m,bcast:tree. hierarchical/mesh/ring also fixes the levels' algorithms, "
     "innermost first. Names:"},
    {"report", "0", parse_report, OWN(report),
     "Print a table of the calls at MPI_Finalize: 0, 1 (rank 0's) or all (every rank's)"},
    {"trace", "", parse_path, OWN(trace),
     "Directory in which each rank writes its calls, for gpuring-report and Perfetto"},
    {"verbose", "0", parse_verbosity, OWN(verbose),
     "Log to stderr: 1 what is found at start, 2 also each call's route, schedule and paths, 3 "
     "also "
     "its steps"},
    {"check", "0", parse_switch, AT(check),
     "Make the ranks compare their arguments before every call: 0 or 1"},
    {"watchdog", "60", parse_seconds, OWN(watchdog),
     "Seconds without progress after which a call says whom it waits for; 0 for never"},
    {"timeout", "0", parse_seconds, AT(timeout),
     "Seconds without progress after which a call fails; 0 for never"},
    {"reproducible", "0", parse_switch, AT(reproducible),
     "Fold floating-point operands in rank order, rounding after each: 0 or 1"},
    {"strict", "0", parse_switch, OWN(strict),
     "Fail a call above small_bytes whose data between two GPUs would go through the host, and any "
     "call that is meant for UCX where that cannot connect: 0 or 1"},
    {"mapping", "1", parse_switch, AT(tuning.model.mapping),
     "Kernels write into the pools of the other GPUs in the node; with 0, UCX moves that data"},
    {"progress_thread", "auto", parse_thread, OWN(progress_thread),
     "A thread advances nonblocking and persistent calls while the program computes: 0, 1 or auto "
     "(from the first call of 128 KiB or more)"},
    {"spin_us", "100", parse_spin, OWN(spin_us),
     "Microseconds for which the kernel of one_launch waits for its peers, before it leaves that "
     "to the host: 0 to 1000000"},
    {"epochs", "2147483647", parse_epochs, OWN(epochs),
     "For tests: the calls of one_launch after which a GPU's flagged words are cleared"},
    {"transport", "auto", parse_transport, AT(transport),
     "What carries tiles that are not mapped: auto (UCX for GPU data, and for host data between "
     "nodes only under pml/ucx), ucx (for host data too) or pml (Open MPI's point-to-point layer "
     "for all data between nodes)"},
    {"tcp_as_rdma", "0", parse_switch, AT(tcp_as_rdma),
     "For tests: use a TCP network as if it were RDMA, so that UCX is given GPU memory: 0 or 1"},
    {"pod", "", parse_label, OWN(pod),
     "This process's label for the group of nodes that share a fast fabric. By default, the leaf "
     "switch in SLURM_TOPOLOGY_ADDR"},
    {"scratch_bytes", "128m", parse_scratch, AT(tuning.scratch_bytes),
     "Size of each scratch pool: one on every GPU in use, and one in host memory"},
    {"tile_bytes", "auto", parse_tile, AT(tuning.tile_bytes),
     "Size of the tiles that a vector is pipelined in, or auto"},
    {"channels", "auto", parse_channels, AT(tuning.channels),
     "Rings that the ring algorithm runs side by side, or auto"},
    {"peer_latency", "auto", parse_number_or_auto, AT(tuning.model.links[LINK_PEER].latency),
     "Cost model: microseconds that a message takes between GPUs that have peer access, or auto"},
    {"peer_bandwidth", "auto", parse_number_or_auto, AT(tuning.model.links[LINK_PEER].bandwidth),
     "Cost model: GB/s between GPUs that have peer access, or auto for the kind of link"},
    LINK_SETTINGS("host", LINK_HOST, "16", "12", "inside a node whose GPUs lack peer access"),
    LINK_SETTINGS("rdma", LINK_RDMA, "18", "47", "between nodes through one RDMA NIC"),
    LINK_SETTINGS("socket", LINK_SOCKET, "40", "1.2", "between nodes through one NIC over TCP"),
    LINK_SETTINGS("pod", LINK_POD, "22", "24", "between pods through one NIC, at best"),
    {"message_gap", "2", parse_number, AT(tuning.model.gap),
     "Cost model: microseconds for which every message, however short, occupies its link"},
    {"launch_latency", "10", parse_number, AT(tuning.model.launch),
     "Cost model: microseconds that a launch takes with the wait for it"},
    {"reduce_bandwidth", "1000", parse_number, AT(tuning.model.reduce_bandwidth),
     "Cost model: GB/s at which an operand is reduced"},
};

const setting_t *setting_named(const char *name)
{
    for (int i = 0; i < SETTING_COUNT; i++) {
        if (strcmp(setting_table[i].name, name) == 0) {
            return &setting_table[i];
        }
    }
    return NULL;
}

phrase_t setting_names(void)
{
    phrase_t names = {""};
    for (int i = 0; i < SETTING_COUNT; i++) {
        phrase_list(&names, setting_table[i].name);
    }
    return names;
}

/* Open MPI's parser leaves a trailing comment in the value. */
static size_t before_comment(const setting_t *setting, const char *text, size_t from)
{
    const bool is_path = setting->parse == parse_path;
    for (size_t i = from; text[i] != '\0'; i++) {
        const bool is_apart = i == from || strchr(" \t", text[i - 1]) != NULL;
        const bool is_as_in_c = strncmp(&text[i], "//", 2) == 0 || strncmp(&text[i], "/*", 2) == 0;
        const bool begins =
            is_path ? is_apart && text[i] == '#' : text[i] == '#' || (is_apart && is_as_in_c);
        /* Labels such as "rack #1" must stay apart. */
        if (begins && (setting->parse != parse_label || from > 0)) {
            return i;
        }
    }
    return strlen(text);
}

/* What the parser gets. The caller frees it. */
static char *bare_value(const setting_t *setting, const char *text)
{
    static const char blanks[] = " \t\r\n";
    text += strspn(text, blanks);
    const char *quote = *text == '"' || *text == '\'' ? strchr(text + 1, *text) : NULL;
    size_t length = before_comment(setting, text, quote != NULL ? (size_t)(quote + 1 - text) : 0);
    while (length > 0 && strchr(blanks, text[length - 1]) != NULL) {
        length--;
    }
    const bool is_quoted = quote != NULL && quote == text + length - 1;
    char *value = is_quoted ? strndup(text + 1, length - 2) : strndup(text, length);
    if (value == NULL) {
        error_set("out of host memory");
        return NULL;
    }
    if (setting->parse == parse_path) {
        return value;
    }
    char *normal = text_normalise(value);
    if (normal != NULL && normal[0] == '\0') {
        free(normal);
        normal = text_normalise(setting->default_text);
    }
    free(value);
    return normal;
}

bool setting_apply(const setting_t *setting, const char *text, settings_t *settings)
{
    text = text != NULL ? text : "";
    char *normal = strnlen(text, LONGEST_TEXT + 1) <= LONGEST_TEXT ||
                           FAIL("it is longer than %d characters", LONGEST_TEXT)
                       ? bare_value(setting, text)
                       : NULL;
    const uint64_t hash_of_text = normal != NULL ? text_hash(normal) : 0;
    void *value = (char *)settings + setting->offset;
    const bool valid = normal != NULL && setting->parse(normal, value);
    free(normal);
    /* By value, so that 64m is 65536k. Rules hold pointers, which differ between processes. */
    settings->fingerprints.of[setting - setting_table] =
        (uint16_t)(setting->parse == parse_rules ? hash_of_text
                                                 : hash_bytes(0, value, setting->shared_bytes));
    return valid || FAIL("coll_gpuring_%s=\"%.200s%s\": %s", setting->name, text,
                         strnlen(text, 201) > 200 ? "..." : "", error_cause());
}

phrase_t fingerprints_compare(const fingerprints_t *a, const fingerprints_t *b)
{
    phrase_t names;
    names.text[0] = '\0';
    for (int i = 0; i < SETTING_COUNT; i++) {
        if (a->of[i] != b->of[i]) {
            phrase_list(&names, phrase_of("coll_gpuring_%s", setting_table[i].name).text);
        }
    }
    return names;
}

bool settings_reset(settings_t *settings)
{
    bool valid = true;
    for (int i = 0; valid && i < SETTING_COUNT; i++) {
        valid = setting_apply(&setting_table[i], NULL, settings);
    }
    return valid;
}
