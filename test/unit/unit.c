#include "unit.h"

#include "plan/layout.h"

enum {
    MOST_RANKS = 64
};

topology_t *topology_of(const char *nodes, const char *pods, bool cyclic)
{
    topology_t *topology = parse_layout(nodes, pods, cyclic);
    if (topology == NULL) {
        fail_msg("%s", error_cause());
    }
    return topology;
}

topology_t *random_topology(unsigned short seed[3], int most)
{
    static place_t places[MOST_RANKS];
    const int size = 1 + (int)(nrand48(seed) % most);
    const long nodes = 1 + nrand48(seed) % 12;
    const uint64_t pods = 1 + (uint64_t)nrand48(seed) % 4;
    for (int rank = 0; rank < size; rank++) {
        const uint64_t node = (uint64_t)(nrand48(seed) % nodes);
        places[rank] = (place_t){
            .pod = node * node % 7 % pods, .node = node, .island = (uint64_t)nrand48(seed) % 2};
    }
    topology_t *topology = topology_create(places, size);
    assert_non_null(topology);
    return topology;
}

settings_t settings_with(const char *rules)
{
    settings_t settings;
    if (!settings_reset(&settings) ||
        !setting_apply(setting_named("algorithm"), rules, &settings)) {
        fail_msg("%s", error_cause());
    }
    return settings;
}

choice_t choice_for(const topology_t *topology, const settings_t *settings, collective_t collective,
                    size_t bytes)
{
    const question_t question = {topology,
                                 &settings->tuning,
                                 collective,
                                 bytes,
                                 rules_match(&settings->rules, collective, bytes),
                                 ORDER_ANY};
    return select_schedule(&question);
}
