#include "unit.h"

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

topology_t *pcie_topology(const char *nodes, gpu_link_t link, int host_bridges)
{
    sizes_t sizes;
    assert_true(parse_sizes(nodes, &sizes));
    topology_t *topology =
        layout_topology(&sizes, &(sizes_t){0}, false, (gpu_layout_t){link, host_bridges, 1});
    assert_non_null(topology);
    free(sizes.items);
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
        if (size % 2 == 0) {
            places[rank].clique = (uint64_t)nrand48(seed) % 3;
            places[rank].host_bridge = size % 4 == 0 ? places[rank].clique / 2 : 0;
        }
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
                                 rules_match(&settings->rules, collective, bytes, topology),
                                 ORDER_ANY};
    return select_schedule(&question);
}
