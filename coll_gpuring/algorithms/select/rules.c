#include "algorithms/select/rules.h"

#include "algorithms/one_launch.h"
#include "algorithms/stage.h"
#include "support/error.h"

/* Ends the text at the separator, and returns what follows, or NULL. */
static char *split(char *text, char separator)
{
    char *rest = strchr(text, separator);
    if (rest != NULL) {
        *rest++ = '\0';
    }
    return rest;
}

bool parse_collective(const char *text, collective_t *collective)
{
    const char *name = text;
    if (strcmp(text, "reduce_scatter_block") == 0) {
        name = "reduce_scatter";
    } else if (strcmp(text, "allgatherv") == 0) {
        name = "allgather";
    } else if (strcmp(text, "alltoallw") == 0) {
        name = "alltoallv";
    }
    int index;
    const bool known = parse_word(name, collective_names, &index);
    *collective = (collective_t)index;
    if (!known) {
        return FAIL("the collective %s", error_cause());
    }
    return true;
}

static bool parse_sizes(char *text, rule_t *rule)
{
    const char *most = split(text, '-');
    if (most == NULL) {
        return FAIL("\"@%.64s\" is not a range of sizes, such as @0-64k or @1m-inf, nor like "
                    "@2nodes, @8ranks, @host or @device",
                    text);
    }
    if ((*text != '\0' && !parse_bytes(text, &rule->least)) ||
        (*most != '\0' && strcmp(most, "inf") != 0 && !parse_bytes(most, &rule->most))) {
        return false;
    }
    rule->collectives &= ~SERVES(ALLTOALLV); /* whose ranks share no size */
    if (rule->least > rule->most) {
        return FAIL("the range %.32s-%.32s is empty", text, most);
    }
    return true;
}

/* Whether the text is a number and that word, perhaps in the plural. Then the word is cut off. */
static bool is_count_of(char *text, const char *word)
{
    char *rest = text + strspn(text, "0123456789");
    if (rest == text ||
        (strcmp(rest, word) != 0 && strcmp(rest, string_of("%ss", word).text) != 0)) {
        return false;
    }
    *rest = '\0';
    return true;
}

static bool parse_count(const char *text, int *count)
{
    long value = 0;
    const bool is_valid = parse_integer(text, 1, INT_MAX, &value);
    *count = (int)value;
    return is_valid;
}

static bool parse_condition(char *text, rule_t *rule)
{
    if (strcmp(text, "host") == 0 || strcmp(text, "device") == 0) {
        rule->memory = text[0] == 'h' ? RULE_ON_HOST : RULE_ON_DEVICE;
        return true;
    }
    if (is_count_of(text, "node")) {
        return parse_count(text, &rule->nodes);
    }
    if (is_count_of(text, "rank")) {
        return parse_count(text, &rule->ranks);
    }
    return parse_sizes(text, rule);
}

static bool can_be_level(const algorithm_t *algorithm)
{
    return stage_exists(algorithm, ALLREDUCE) || stage_exists(algorithm, ALLTOALL);
}

static bool parse_shape(const char *text, rule_t *rule)
{
    string_t valid = {""};
    for (const algorithm_t *const *shape = one_launch_shapes; *shape != NULL; shape++) {
        if (((*shape)->collectives & rule->collectives) == 0) {
            continue;
        }
        if (strcmp(text, (*shape)->name) == 0) {
            rule->collectives &= (*shape)->collectives;
            rule->levels[rule->level_count++] = *shape;
            return true;
        }
        string_list(&valid, (*shape)->name);
    }
    return FAIL("the shape \"%.64s\" of one_launch is not one of: %s", text, valid.text);
}

static bool parse_levels(char *text, rule_t *rule)
{
    if (rule->algorithm == &algorithm_one_launch) {
        return parse_shape(text, rule);
    }
    if (rule->algorithm != &algorithm_hierarchical) {
        return FAIL("only hierarchical takes levels, as in hierarchical/mesh/ring");
    }
    for (char *next; text != NULL; text = next) {
        next = split(text, '/');
        if (rule->level_count == MAX_LEVELS) {
            return FAIL("hierarchical has at most three levels: node, pod and machine");
        }
        const algorithm_t *level = algorithm_named(text);
        if (strcmp(text, "auto") != 0 && (level == NULL || !can_be_level(level))) {
            string_t valid = {"auto"};
            for (const algorithm_t *const *row = algorithms; *row != NULL; row++) {
                if (can_be_level(*row)) {
                    string_list(&valid, (*row)->name);
                }
            }
            return FAIL("the level \"%.64s\" is not one of: %s", text, valid.text);
        }
        rule->levels[rule->level_count++] = level;
    }
    return true;
}

static bool parse_rule(char *text, rule_t *rule)
{
    *rule = (rule_t){.collectives = SERVES_ALL, .most = SIZE_MAX};
    char *conditions = split(text, '@');
    char *name = split(text, ':');
    collective_t collective = ALLREDUCE;
    if (name == NULL) {
        name = text;
    } else if (parse_collective(text, &collective)) {
        rule->named = SERVES(collective);
        rule->collectives = collective == ALLTOALL ? SERVES_EXCHANGES : rule->named;
    } else {
        return false;
    }

    char *levels = split(name, '/');
    if (strcmp(name, "auto") != 0) {
        rule->algorithm = algorithm_named(name);
        if (rule->algorithm == NULL) {
            return FAIL("the algorithm \"%.64s\" is not one of: auto, %s", name,
                        algorithm_names(rule->collectives).text);
        }
        if ((rule->algorithm->collectives & rule->collectives) == 0) {
            return FAIL("%s does not serve %s; these do: %s", name, collective_names[collective],
                        algorithm_names(rule->collectives).text);
        }
        rule->collectives &= rule->algorithm->collectives;
    }
    if (levels != NULL && !parse_levels(levels, rule)) {
        return false;
    }
    for (char *next; conditions != NULL; conditions = next) {
        next = split(conditions, '@');
        if (!parse_condition(conditions, rule)) {
            return false;
        }
    }
    return true;
}

bool rules_parse(char *text, rules_t *rules)
{
    rules->count = 0;
    for (char *next; text != NULL; text = next) {
        next = split(text, ',');
        if (*text == '\0') {
            continue;
        }
        if (rules->count == MAX_RULES) {
            return FAIL("there are more than %d rules", MAX_RULES);
        }
        if (!parse_rule(text, &rules->rules[rules->count++])) {
            return false;
        }
    }
    return true;
}

static int precedence(const rule_t *rule, collective_t collective)
{
    return (rule->named != 0) + (rule->named == SERVES(collective));
}

static bool holds_on(const rule_t *rule, const topology_t *topology)
{
    if (topology == NULL) {
        return !rule_needs_topology(rule);
    }
    return (rule->nodes == 0 || rule->nodes == topology->nodes.clusters) &&
           (rule->ranks == 0 || rule->ranks == topology->size) &&
           (rule->memory == RULE_ANYWHERE ||
            (rule->memory == RULE_ON_DEVICE) == topology->has_gpus);
}

const rule_t *rules_match(const rules_t *rules, collective_t collective, size_t bytes,
                          const topology_t *topology)
{
    const rule_t *match = NULL;
    for (const rule_t *rule = rules->rules; rule < rules->rules + rules->count; rule++) {
        const bool applies = (rule->collectives & SERVES(collective)) && rule->least <= bytes &&
                             bytes <= rule->most && holds_on(rule, topology);
        if (applies &&
            (match == NULL || precedence(rule, collective) > precedence(match, collective))) {
            match = rule;
        }
    }
    return match != NULL && match->algorithm != NULL ? match : NULL;
}
