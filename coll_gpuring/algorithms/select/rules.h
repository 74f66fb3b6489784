/* The user's choice of algorithms: rules `[collective:]name[/level...][@condition...]`, with
 * commas. */
#ifndef GPURING_ALGORITHMS_SELECT_RULES_H
#define GPURING_ALGORITHMS_SELECT_RULES_H

#include "algorithms/algorithm.h"

enum {
    MAX_RULES = 64
};

typedef struct {
    unsigned collectives;
    unsigned named;                        /* the collective before the colon, if any */
    size_t least, most;                    /* bytes, inclusive */
    const algorithm_t *algorithm;          /* NULL for the automatic choice */
    const algorithm_t *levels[MAX_LEVELS]; /* likewise */
    int level_count;
    int nodes, ranks; /* that the communicator must have, or 0 */
    enum {
        RULE_ANYWHERE,
        RULE_ON_HOST,
        RULE_ON_DEVICE
    } memory; /* by the topology, since the ranks of a call need not share their kind of buffer */
} rule_t;

static inline bool rule_needs_topology(const rule_t *rule)
{
    return rule->nodes != 0 || rule->ranks != 0 || rule->memory != RULE_ANYWHERE;
}

typedef struct {
    int count;
    rule_t rules[MAX_RULES];
} rules_t;

/* Takes normalised text, and overwrites it. */
bool rules_parse(char *text, rules_t *rules);

/*
 * The rule that forces this call's algorithm, or NULL. A rule that names the collective beats a
 * bare one, so that "ring,bcast:tree" means what it says, and "alltoallv:" beats "alltoall:";
 * otherwise the first one counts. Without a topology, those that need one do not.
 */
const rule_t *rules_match(const rules_t *rules, collective_t collective, size_t bytes,
                          const topology_t *topology);

bool parse_collective(const char *text, collective_t *collective);

#endif
