#include "settings/settings.h"

#include "support/error.h"

enum {
    LONGEST_TEXT = 4096
};

static bool parse_switch_or_word(const char *word, const char *text, int *value)
{
    bool on;
    if (strcmp(text, word) == 0) {
        *value = 2;
    } else if (parse_boolean(text, &on)) {
        *value = on;
    } else {
        return FAIL("%s, %s", error_cause(), word);
    }
    return true;
}

static bool parse_numeric(const syntax_t *syntax, const char *text, void *value)
{
    const char *word = syntax->words[0];
    const bool is_word = word != NULL && strcmp(text, word) == 0;
    bool is_valid;
    if (syntax->kind == SYNTAX_BYTES) {
        *(size_t *)value = 0;
        is_valid = is_word || parse_bytes_within(text, syntax->least, syntax->most, value);
    } else if (syntax->kind == SYNTAX_NUMBER) {
        *(double *)value = 0;
        is_valid = is_word || parse_positive(text, value);
    } else {
        long number = 0;
        is_valid = is_word || parse_integer(text, (long)syntax->least, (long)syntax->most, &number);
        *(int *)value = (int)number;
    }
    if (!is_valid && word != NULL) {
        error_set("%s%s %s", error_cause(), syntax->kind == SYNTAX_BYTES ? "; or" : ", nor", word);
    }
    return is_valid;
}

static bool parse(const syntax_t *syntax, char *text, void *value)
{
    const size_t length = strlen(text);
    switch (syntax->kind) {
    case SYNTAX_SWITCH:
        return parse_boolean(text, value);
    case SYNTAX_SWITCH_OR_WORD:
        return parse_switch_or_word(syntax->words[0], text, value);
    case SYNTAX_WORDS:
        return parse_word(text, syntax->words, value);
    case SYNTAX_RULES:
        return rules_parse(text, value);
    case SYNTAX_LABEL:
        *(uint64_t *)value = length > 0 ? text_hash(text) : 0;
        return true;
    case SYNTAX_COMPONENTS:
        if (strspn(text, "abcdefghijklmnopqrstuvwxyz0123456789_,") < length ||
            length >= sizeof(string_t)) {
            return FAIL("give a short list of component names, such as hcoll,ucc");
        }
        memcpy(value, text, length + 1);
        return true;
    case SYNTAX_PATH:
        if (length >= sizeof(string_t)) {
            return FAIL("a path may have %zu characters", sizeof(string_t) - 1);
        }
        memcpy(value, text, length + 1);
        return true;
    default:
        return parse_numeric(syntax, text, value);
    }
}

/* clang-format off */
#define PLAIN(its_kind) {.kind = SYNTAX_##its_kind}
#define WITH_WORDS(its_kind, ...) {.kind = SYNTAX_##its_kind, .words = {__VA_ARGS__}}
#define WITHIN(its_kind, least, most, word) {SYNTAX_##its_kind, least, most, {word}}
/* clang-format on */
#define AT(member) offsetof(settings_t, member), sizeof(((settings_t *)NULL)->member)
#define OWN(member) offsetof(settings_t, member), 0

#define LINK_SETTINGS(name, kind, latency_us, bandwidth_gbs, where)           \
    {name "_latency",                                                         \
     6,                                                                       \
     latency_us,                                                              \
     PLAIN(NUMBER),                                                           \
     AT(tuning.model.links[kind].latency),                                    \
     "Cost model: microseconds that a message takes " where},                 \
    {                                                                         \
        name "_bandwidth", 6, bandwidth_gbs, PLAIN(NUMBER),                   \
            AT(tuning.model.links[kind].bandwidth), "Cost model: GB/s " where \
    }

const setting_t setting_table[] = {
    {"enable", 2, "0", PLAIN(SWITCH), OWN(enable),
     "Take part although --mca coll does not name gpuring: 0 or 1"},
    {"priority", 5, "100", WITHIN(INTEGER, 0, 1000, NULL), OWN(priority),
     "Priority among the coll components. Open MPI counts none above 100, and gpuring wins a tie"},
    {"exclude", 2, "", PLAIN(COMPONENTS), OWN(exclude),
     "Underlying coll components that --mca coll gpuring leaves out, separated by commas"},
    {"route", 4, "auto", WITH_WORDS(WORDS, "auto", "device", "all", "none"), AT(route),
     "Which calls take a schedule: auto (those above small_bytes), device (across nodes, those on "
     "GPU buffers; the ranks of such a call must then never mix host and GPU buffers), all, or "
     "none (every call goes to Open MPI, for a trace to compare with)"},
    {"small_bytes", 4, "16k", WITHIN(BYTES, 0, SIZE_MAX, NULL), AT(small_bytes),
     "With route=auto, the largest payload of a short call, which takes no schedule"},
    {"shared_bytes", 4, "32m", WITHIN(BYTES, 1 << 20, 1 << 30, "0"), OWN(shared_bytes),
     "Most shared memory that a process takes in its node: 1m to 1g, or 0 for none"},
    {"algorithm", 4, "auto", PLAIN(RULES), AT(rules),
     "Rules [collective:]name[@condition...], separated by commas, as in "
     "allreduce:mesh@0-1m,bcast:tree@2nodes@8ranks@device. hierarchical/mesh/ring also fixes the "
     "levels' algorithms, "
     "innermost first. Names:"},
    {"report", 1, "0", WITH_WORDS(SWITCH_OR_WORD, "all"), OWN(report),
     "Print a table of the calls at MPI_Finalize: 0, 1 (rank 0's) or all (every rank's)"},
    {"trace", 1, "", PLAIN(PATH), OWN(trace),
     "Directory in which each rank writes its calls, for gpuring-report and Perfetto"},
    {"trace_bytes", 4, "16m", WITHIN(BYTES, 256 << 10, SIZE_MAX, "inf"), OWN(trace_bytes),
     "Most bytes in a rank's trace, from 256k, or inf. Later calls are only added up"},
    {"verbose", 1, "0", WITHIN(INTEGER, 0, 100, NULL), OWN(verbose),
     "Log to stderr: 1 what is found at start, 2 also each call's route, schedule and paths, 3 "
     "also its steps"},
    {"check", 1, "0", PLAIN(SWITCH), AT(check),
     "Make the ranks compare their arguments before every call: 0 or 1"},
    {"watchdog", 2, "60", WITH_WORDS(NUMBER, "0"), OWN(watchdog),
     "Seconds without progress after which a call says whom it waits for; 0 for never"},
    {"timeout", 1, "0", WITH_WORDS(NUMBER, "0"), AT(timeout),
     "Seconds without progress after which a call fails; 0 for never"},
    {"reproducible", 1, "0", PLAIN(SWITCH), AT(reproducible),
     "Fold floating-point operands in rank order, rounding after each: 0 or 1"},
    {"strict", 2, "0", PLAIN(SWITCH), OWN(strict),
     "Fail a call above small_bytes whose data between two GPUs would go through the host, and any "
     "call that is meant for UCX where that cannot connect: 0 or 1"},
    {"mapping", 4, "1", PLAIN(SWITCH), AT(tuning.model.mapping),
     "Kernels write into the pools of the other GPUs in the node; with 0, UCX moves that data"},
    {"progress_thread", 4, "auto", WITH_WORDS(SWITCH_OR_WORD, "auto"), OWN(progress_thread),
     "A thread advances nonblocking and persistent calls while the program computes: 0, 1 or auto "
     "(from the first call of 128 KiB or more)"},
    {"max_blocks", 4, "32", WITHIN(INTEGER, 1, 65535, NULL), OWN(max_blocks),
     "Most thread blocks in a launch of a nonblocking or persistent call, and of any call whose "
     "data crosses PCIe: 1 to 65535"},
    {"spin_us", 5, "100", WITHIN(INTEGER, 0, 1000000, NULL), OWN(spin_us),
     "Microseconds for which the kernel of one_launch waits for its peers, before it leaves that "
     "to the host: 0 to 1000000"},
    {"epochs", 0, "2147483647", WITHIN(INTEGER, 1, INT_MAX, NULL), OWN(epochs),
     "For tests: the calls of one_launch after which a GPU's flagged words are cleared"},
    {"transport", 4, "auto", WITH_WORDS(WORDS, "auto", "ucx", "pml"), AT(transport),
     "What carries tiles that are not mapped: auto (UCX for GPU data, and for host data between "
     "nodes only under pml/ucx), ucx (for host data too) or pml (Open MPI's point-to-point layer "
     "for all data between nodes)"},
    {"tcp_as_rdma", 0, "0", PLAIN(SWITCH), AT(tcp_as_rdma),
     "For tests: use a TCP network as if it were RDMA, so that UCX is given GPU memory: 0 or 1"},
    {"pod", 4, "", PLAIN(LABEL), OWN(pod),
     "This process's label for the group of nodes that share a fast fabric. By default, the leaf "
     "switch in SLURM_TOPOLOGY_ADDR"},
    {"scratch_bytes", 4, "128m", WITHIN(BYTES, 1 << 20, (size_t)4 << 30, NULL),
     AT(tuning.scratch_bytes),
     "Size of each scratch pool: one on every GPU in use, and one in host memory"},
    {"tile_bytes", 5, "auto", WITHIN(BYTES, 1 << 10, 1 << 30, "auto"), AT(tuning.tile_bytes),
     "Size of the tiles that a vector is pipelined in, or auto"},
    {"channels", 5, "auto", WITHIN(INTEGER, 1, 32, "auto"), AT(tuning.channels),
     "Rings that the ring algorithm runs side by side, or auto"},
    {"peer_latency", 6, "auto", WITH_WORDS(NUMBER, "auto"),
     AT(tuning.model.links[LINK_PEER].latency),
     "Cost model: microseconds that a message takes between GPUs that have peer access, or auto"},
    {"peer_bandwidth", 6, "auto", WITH_WORDS(NUMBER, "auto"),
     AT(tuning.model.links[LINK_PEER].bandwidth),
     "Cost model: GB/s between GPUs that have peer access, or auto for the kind of link"},
    {"bridge_bandwidth", 6, "16", PLAIN(NUMBER), AT(tuning.model.bridge_bandwidth),
     "Cost model: GB/s at which the GPUs of one PCIe host bridge write to those of another"},
    LINK_SETTINGS("host", LINK_HOST, "16", "12", "inside a node whose GPUs lack peer access"),
    LINK_SETTINGS("rdma", LINK_RDMA, "18", "47", "between nodes through one RDMA NIC"),
    LINK_SETTINGS("socket", LINK_SOCKET, "40", "1.2", "between nodes through one NIC over TCP"),
    LINK_SETTINGS("pod", LINK_POD, "22", "24", "between pods through one NIC, at best"),
    {"message_gap", 6, "2", PLAIN(NUMBER), AT(tuning.model.gap),
     "Cost model: microseconds for which every message, however short, occupies its link"},
    {"launch_latency", 6, "10", PLAIN(NUMBER), AT(tuning.model.launch),
     "Cost model: microseconds that a launch takes with the wait for it"},
    {"reduce_bandwidth", 6, "1000", PLAIN(NUMBER), AT(tuning.model.reduce_bandwidth),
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

string_t setting_names(void)
{
    string_t names = {""};
    for (int i = 0; i < SETTING_COUNT; i++) {
        if (setting_table[i].level > 0) {
            string_list(&names, setting_table[i].name);
        }
    }
    return names;
}

/* Open MPI's parser leaves a trailing comment in the value. */
static size_t before_comment(const setting_t *setting, const char *text, size_t from)
{
    const bool is_path = setting->syntax.kind == SYNTAX_PATH;
    for (size_t i = from; text[i] != '\0'; i++) {
        const bool is_apart = i == from || strchr(" \t", text[i - 1]) != NULL;
        const bool is_as_in_c = strncmp(&text[i], "//", 2) == 0 || strncmp(&text[i], "/*", 2) == 0;
        const bool begins =
            is_path ? is_apart && text[i] == '#' : text[i] == '#' || (is_apart && is_as_in_c);
        /* Labels such as "rack #1" must stay apart. */
        if (begins && (setting->syntax.kind != SYNTAX_LABEL || from > 0)) {
            return i;
        }
    }
    return strlen(text);
}

/* The text without quotes and comment, normalised unless it is a path. The caller frees it. */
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
    if (setting->syntax.kind == SYNTAX_PATH) {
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

static bool apply(const setting_t *setting, const char *text, settings_t *settings)
{
    if (strnlen(text, LONGEST_TEXT + 1) > LONGEST_TEXT) {
        return FAIL("it is longer than %d characters", LONGEST_TEXT);
    }
    char *normal = bare_value(setting, text);
    if (normal == NULL) {
        return false;
    }
    uint64_t hash = text_hash(normal);
    void *value = (char *)settings + setting->offset;
    const bool is_valid = parse(&setting->syntax, normal, value);
    free(normal);
    /* Hash the value, so that 64m is 65536k. But rules hold pointers, which differ between
     * processes. */
    if (setting->syntax.kind != SYNTAX_RULES) {
        hash = hash_bytes(0, value, setting->shared_bytes);
    }
    settings->fingerprints.of[setting - setting_table] = (uint16_t)hash;
    return is_valid;
}

bool setting_apply(const setting_t *setting, const char *text, settings_t *settings)
{
    text = text != NULL ? text : "";
    if (!apply(setting, text, settings)) {
        return FAIL("coll_gpuring_%s=\"%.200s%s\": %s", setting->name, text,
                    strnlen(text, 201) > 200 ? "..." : "", error_cause());
    }
    return true;
}

string_t fingerprints_compare(const fingerprints_t *a, const fingerprints_t *b)
{
    string_t names;
    names.text[0] = '\0';
    for (int i = 0; i < SETTING_COUNT; i++) {
        if (a->of[i] != b->of[i]) {
            string_list(&names, string_of("coll_gpuring_%s", setting_table[i].name).text);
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
