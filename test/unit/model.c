/* The cost model: against the textbook formulas, and against a simulation of the real plans. */
#include <math.h>

#include "plan/counts.h"
#include "plan/simulation.h"
#include "unit.h"

typedef struct {
    const char *nodes, *pods;
    int nics;
    bool regular; /* one level, and a power of two */
} machine_t;

/* cmocka 2 deprecates its own, and cmocka 1 lacks the successor. */
static void assert_between(long value, long least, long most)
{
    if (value < least || value > most) {
        fail_msg("%ld is not between %ld and %ld", value, least, most);
    }
}

static const machine_t machines[] = {
    {"8", NULL, 1, true},      {"16x1", NULL, 1, true},  {"2", NULL, 1, false},
    {"5", NULL, 1, false},     {"13x1", NULL, 1, false}, {"2x2", NULL, 1, false},
    {"2x4", NULL, 1, false},   {"3+1", NULL, 1, false},  {"3x2", NULL, 1, false},
    {"4x8", NULL, 1, false},   {"4x4", NULL, 4, false},  {"5x3", NULL, 1, false},
    {"4+1+3", NULL, 1, false}, {"8x2", "4+4", 1, false}, {"10x2", "4+6", 2, false},
};

static simulation_t simulated(const question_t *question, const choice_t *choice, int root)
{
    simulation_t simulation;
    if (!simulate(question, choice, root, &simulation)) {
        fail_msg("%s", error_cause());
    }
    free(simulation.activities.items);
    return simulation;
}

/* The choice does not depend on the root, so the model prices the worse of a large and a small
 * node. */
static double slowest(const question_t *question, const choice_t *choice)
{
    const topology_t *topology = question->topology;
    double seconds = simulated(question, choice, 0).seconds;
    const bool prices_roots =
        collective_has_root(question->collective) && choice->schedule.algorithm != &algorithm_chain;
    for (int node = 1; prices_roots && node < topology->nodes.clusters; node++) {
        if (tier_size(&topology->nodes, node) != topology->nodes.largest) {
            seconds = fmax(
                seconds, simulated(question, choice, topology->rank_at[topology->nodes.start[node]])
                             .seconds);
        }
    }
    return seconds;
}

static void expect_ratio(double ratio, double least, double most, const char *what,
                         const question_t *question, const choice_t *choice)
{
    if (!(least <= ratio && ratio <= most)) {
        fail_msg("%s of %zu by %s on %d ranks, %d nodes: %s is %.3f, not %.2f to %.2f",
                 collective_names[question->collective], question->bytes,
                 schedule_name(&choice->schedule).text, question->topology->size,
                 question->topology->nodes.clusters, what, ratio, least, most);
    }
}

/* Of one tile on eight ranks behind a switch, where a message costs nothing but its latency. The
 * last step is a launch that sends nothing. */
static void closed_forms_are_the_textbook_ones(void **state)
{
    (void)state;
    const double p = 8, log_p = 3, f = (p - 1) / p, n = 1 << 20;
    const double alpha = 12e-6, beta = 1e-9 / 370, gamma = 1e-9 / 1000, launch = 10e-6;
    const double optimal = 2 * f * n * beta + f * n * gamma;
    const struct {
        const char *algorithm;
        collective_t collective;
        double steps, seconds;
    } rows[] = {
        {"ring", ALLREDUCE, 2 * (p - 1), 2 * (p - 1) * alpha + optimal},
        {"double_ring", ALLREDUCE, 2 * (p - 1), 2 * (p - 1) * alpha + optimal},
        {"ring", ALLGATHER, p - 1, (p - 1) * alpha + f * n * beta},
        {"ring", BCAST, p - 1, (p - 1) * (alpha + n * beta)},
        {"mesh", ALLREDUCE, 2, 2 * alpha + optimal},
        {"mesh_oneshot", ALLREDUCE, 1, alpha + (p - 1) * n * (beta + gamma)},
        /* A step waits for a store and not for a launch, and the flags double its bytes. */
        {"one_launch", ALLREDUCE, 2, 2 * (alpha - launch) + optimal + 2 * f * n * beta},
        {"mesh", BCAST, 2, 2 * (alpha + n * beta)},
        {"star", BCAST, 1, alpha + (p - 1) * n * beta},
        {"binomial", BCAST, log_p, log_p * (alpha + n * beta)},
        {"recursive_doubling", ALLREDUCE, log_p, log_p * (alpha + n * (beta + gamma))},
        {"rhd", ALLREDUCE, 2 * log_p, 2 * log_p * alpha + optimal},
        {"nhr", ALLREDUCE, 2 * log_p, 2 * log_p * alpha + optimal},
        {"nb", REDUCE_SCATTER, log_p, log_p * alpha + f * n * (beta + gamma)},
        {"star", GATHER, 1, alpha + f * n * beta},
        {"binomial", SCATTER, log_p, log_p * alpha + f * n * beta},
        {"nhr", GATHER, log_p, log_p * alpha + f * n * beta},
        {"nb", SCATTER, log_p, log_p * alpha + f * n * beta},
        {"ring", SCATTER, p - 1, (p - 1) * alpha + f * n * beta},
        {"mesh", ALLTOALL, 1, alpha + f * n * beta},
        {"grouped_mesh", ALLTOALL, 1, alpha + f * n * beta},
        {"pairwise", ALLTOALL, p - 1, (p - 1) * alpha + f * n * beta},
    };
    topology_t *topology = topology_of("8", NULL, false);
    for (int i = 0; i < LENGTH(rows); i++) {
        settings_t settings = settings_with(rows[i].algorithm);
        settings.tuning.model.gap = 0;
        settings.tuning.tile_bytes = (size_t)n;
        const question_t question = {topology,  &settings.tuning,     rows[i].collective,
                                     (size_t)n, settings.rules.rules, ORDER_ANY};
        const choice_t choice = select_schedule(&question);
        expect_ratio(choice.seconds / (rows[i].seconds + launch), 0.9999, 1.0001, "model/formula",
                     &question, &choice);
        expect_ratio(choice.steps / rows[i].steps, 1, 1, "steps/formula", &question, &choice);
    }
    topology_destroy(topology);
}

/* An alltoallv is chosen without its size, and predicted with it. */
static choice_t chosen(const question_t *question)
{
    const choice_t choice = select_schedule(question);
    return predict_schedule(question, &choice.schedule, choice.tile_bytes);
}

/*
 * Where nodes or rank counts are irregular, a closed form bounds the crossings instead of counting
 * them. It may then be pessimistic, which costs little as long as the choice stays near the best.
 */
static void compare_all(question_t question, bool regular)
{
    double best = INFINITY;
    for (const algorithm_t *const *row = algorithms; *row != NULL; row++) {
        const rule_t only = {.algorithm = *row};
        question.rule = &only;
        if ((*row)->collectives & SERVES(question.collective)) {
            const choice_t choice = chosen(&question);
            const double seconds = slowest(&question, &choice);
            expect_ratio(choice.seconds / seconds, regular ? 0.75 : 0.7, regular ? 1.3 : 2.75,
                         "model/simulation", &question, &choice);
            best = fmin(best, seconds);
        }
    }
    question.rule = NULL;
    const choice_t choice = chosen(&question);
    expect_ratio(slowest(&question, &choice) / best, 0.99, regular ? 1.15 : 1.35, "choice/best",
                 &question, &choice);
}

static void closed_forms_follow_the_simulation(void **state)
{
    (void)state;
    const settings_t settings = settings_with("auto");
    for (const machine_t *machine = machines; machine < machines + LENGTH(machines); machine++) {
        topology_t *topology = topology_of(machine->nodes, machine->pods, false);
        topology->nics = machine->nics;
        for (collective_t collective = 0; collective < COLLECTIVE_COUNT; collective++) {
            for (int shift = 14; shift <= 26; shift += 6) {
                compare_all((question_t){topology, &settings.tuning, collective, (size_t)1 << shift,
                                         NULL, ORDER_ANY},
                            machine->regular);
            }
        }
        topology_destroy(topology);
    }
}

static void the_model_of_pcie_follows_the_simulation(void **state)
{
    (void)state;
    const settings_t settings = settings_with("auto");
    const collective_t collectives[] = {ALLGATHER, ALLREDUCE, ALLTOALL,
                                        BCAST,     REDUCE,    REDUCE_SCATTER};
    for (int traits = 0; traits < 8; traits++) {
        topology_t *topology =
            pcie_topology(traits & 4 ? "2x4" : "8", traits & 1 ? GPUS_IN_PAIRS : GPUS_ON_PCIE,
                          traits & 2 ? 2 : 1);
        for (int i = 0; i < LENGTH(collectives); i++) {
            const question_t question = {topology, &settings.tuning, collectives[i], 64 << 20,
                                         NULL,     ORDER_ANY};
            const choice_t choice = chosen(&question);
            expect_ratio(choice.seconds / slowest(&question, &choice), 0.7, 1.6, "model/simulation",
                         &question, &choice);
        }
        topology_destroy(topology);
    }
}

/* The bytes that leave the first of two host bridges, as a share of the vector. */
static double share_across_bridges(const question_t *question, const choice_t *choice)
{
    const topology_t *topology = question->topology;
    simulation_t simulation;
    assert_true(simulate(question, choice, 0, &simulation));
    double bytes = 0;
    ARRAY_FOR_EACH (span, simulation.activities) {
        if (span->rank < topology->size / 2 && span->peer >= topology->size / 2) {
            bytes += (double)span->bytes;
        }
    }
    free(simulation.activities.items);
    return bytes / (double)question->bytes;
}

/* A ring leaves a bridge by one link, which carries 2 (p - 1) / p. With pairs p is 4. A mesh
 * sends 4. */
static void a_long_allreduce_on_pcie_spares_the_trunk(void **state)
{
    (void)state;
    const settings_t settings = settings_with("auto");
    for (int traits = 0; traits < 4; traits++) {
        const bool in_pairs = traits & 1;
        topology_t *topology =
            pcie_topology("8", in_pairs ? GPUS_IN_PAIRS : GPUS_ON_PCIE, traits & 2 ? 2 : 1);
        const question_t question = {topology, &settings.tuning, ALLREDUCE, 64 << 20,
                                     NULL,     ORDER_ANY};
        const choice_t choice = select_schedule(&question);
        assert_ptr_equal(choice.schedule.algorithm, in_pairs ? &algorithm_paired : &algorithm_ring);
        expect_ratio(share_across_bridges(&question, &choice), 0.999, in_pairs ? 1.501 : 1.751,
                     "share across", &question, &choice);
        topology_destroy(topology);
    }
}

static void mps_lets_ranks_of_one_gpu_run_side_by_side(void **state)
{
    (void)state;
    const settings_t settings = settings_with("auto");
    topology_t *topology = topology_of("4", NULL, false);
    topology->ranks_per_gpu = 4;
    assert_true(choice_for(topology, &settings, ALLREDUCE, 64 << 10).seconds > 200e-6);
    topology->has_mps = true;
    const choice_t choice = choice_for(topology, &settings, ALLREDUCE, 64 << 10);
    assert_true(schedule_is_one_launch(&choice.schedule) && choice.seconds < 20e-6);
    topology_destroy(topology);
}

static size_t most_launches(const question_t *question, const choice_t *choice)
{
    const int size = question->topology->size;
    size_t most = 0;
    for (int rank = 0; rank < size; rank += size / 7 + 1) {
        counts_t counts;
        assert_true(count_call(question, choice, rank, 0, 32, &counts));
        most = MAX(most, counts.launches);
    }
    return most;
}

static void further_nodes_add_no_launch_to_a_short_share(void **state)
{
    (void)state;
    const settings_t settings = settings_with("auto");
    const struct {
        const char *nodes;
        size_t bytes, launches;
    } cases[] = {{"128x8", 64 << 10, 4},
                 {"2048x8", 256 << 10, 4},
                 {"100x8", 64 << 10, 4},
                 {"128x1", 32 << 10, 2}};
    for (int i = 0; i < LENGTH(cases); i++) {
        topology_t *topology = topology_of(cases[i].nodes, NULL, false);
        topology->nics = 8;
        const question_t question = {topology, &settings.tuning, ALLREDUCE, cases[i].bytes,
                                     NULL,     ORDER_ANY};
        const choice_t choice = select_schedule(&question);
        assert_between((long)most_launches(&question, &choice), 2, (long)cases[i].launches);
        assert_true(i > 0 || choice.seconds <= 110e-6);
        topology_destroy(topology);
    }
}

/* Whichever the root. */
static void expect_network_bound(const topology_t *topology, collective_t collective, size_t bytes)
{
    const settings_t settings = settings_with("auto");
    const double nodes = topology->nodes.clusters;
    const double others = 1 - (double)topology->nodes.smallest / topology->size;
    const double largest = topology->nodes.largest;
    const double exchanged = largest * (1 - largest / topology->size);
    const double bounds[] = {[ALLGATHER] = others,
                             [ALLREDUCE] = 2 * (nodes - 1) / nodes,
                             [ALLTOALL] = exchanged,
                             [ALLTOALLV] = exchanged,
                             [BCAST] = 1,
                             [GATHER] = others,
                             [REDUCE] = 1,
                             [REDUCE_SCATTER] = others,
                             [SCATTER] = others};
    const question_t question = {topology, &settings.tuning, collective, bytes, NULL, ORDER_ANY};
    const choice_t choice = chosen(&question);
    for (int root = 0; root < (collective_has_root(collective) ? topology->size : 1); root++) {
        /* A gather moves only the blocks that are not in its root's node. */
        const int near = tier_size(&topology->nodes, topology_node_of(topology, root));
        const double bound = collective_forwards(collective) == GATHER
                                 ? 1 - (double)near / topology->size
                                 : bounds[collective];
        const simulation_t simulation = simulated(&question, &choice, root);
        const double most = (double)MAX(simulation.most_sent, simulation.most_received);
        expect_ratio(most / (double)question.bytes / bound, 0.999, 1.01, "bytes/bound", &question,
                     &choice);
        expect_ratio(choice.network_bytes / (most * bounds[collective] / bound), 0.99, 1.01,
                     "predicted/real bytes", &question, &choice);
    }
}

/* However the ranks are placed. */
static void the_choice_meets_the_network_bound(void **state)
{
    (void)state;
    const char *const layouts[] = {"2+2", "4+4", "3+1", "2+2+2", "2+2+2+2", "5x3", "8x4", "7+2"};
    for (int i = 0; i < 4 * LENGTH(layouts); i++) {
        topology_t *topology = topology_of(layouts[i / 4], NULL, i % 2 == 1);
        topology->sockets = i % 4 >= 2;
        for (collective_t collective = 0; collective < COLLECTIVE_COUNT; collective++) {
            /* What a scan must move depends on the order of the ranks. */
            if (!collective_is_scan(collective)) {
                expect_network_bound(topology, collective, 32 << 20);
            }
        }
        topology_destroy(topology);
    }
}

/* Their launches are slow, but must not be saved at the cost of bytes on a slower network. */
static void ranks_that_share_gpus_meet_it_over_tcp(void **state)
{
    (void)state;
    const char *const layouts[] = {"2+2", "4+4", "3+1", "2+2+2", "2+2+2+2"};
    const collective_t collectives[] = {ALLGATHER, ALLREDUCE, BCAST, REDUCE, REDUCE_SCATTER};
    for (int i = 0; i < LENGTH(layouts); i++) {
        topology_t *topology = topology_of(layouts[i], NULL, false);
        topology->sockets = true;
        topology->ranks_per_gpu = 2;
        for (int j = 0; j < LENGTH(collectives); j++) {
            expect_network_bound(topology, collectives[j], 4 << 20);
        }
        topology_destroy(topology);
    }
}

/* The most messages that a rank has under way at once, to peers in its pod or in others. */
static int most_under_way(const char *rule, const char *nodes, const char *pods, bool same_pod)
{
    topology_t *topology = topology_of(nodes, pods, true);
    settings_t settings = settings_with(rule);
    settings.tuning.model.gap = 0;
    const question_t question = {topology, &settings.tuning,     ALLTOALL,
                                 4096,     settings.rules.rules, ORDER_ANY};
    const choice_t choice = select_schedule(&question);
    simulation_t simulation;
    assert_true(simulate(&question, &choice, 0, &simulation));
    assert_int_equal(simulation.tiles, 1);

    int most = 0;
    const activity_t *end = simulation.activities.items + simulation.activities.count;
    for (const activity_t *at = simulation.activities.items; at < end; at++) {
        int count = 0;
        for (const activity_t *other = simulation.activities.items; other <= at; other++) {
            const tier_t *tier = &topology->pod_vranks;
            count += other->rank == at->rank && other->arrival > at->start &&
                     same_pod == (tier_cluster_of(tier, topology->vrank_of[other->rank]) ==
                                  tier_cluster_of(tier, topology->vrank_of[other->peer]));
        }
        most = MAX(most, count);
    }
    free(simulation.activities.items);
    topology_destroy(topology);
    return most;
}

/* A rank begins a batch once it has received the one before, whose sends may still be under way. */
static void batches_bound_the_messages_under_way(void **state)
{
    (void)state;
    assert_int_equal(most_under_way("mesh", "5x8", NULL, true), 39);
    assert_int_equal(most_under_way("pairwise", "40", NULL, true), 1);
    assert_int_equal(most_under_way("grouped_mesh", "40", NULL, true), 16);
    assert_between(most_under_way("pairwise", "5x8", NULL, true), 1, 2);
    assert_between(most_under_way("grouped_mesh", "5x8", NULL, true), 16, 32);
    assert_between(most_under_way("grouped_mesh", "5x8", "3+2", true), 16, 32);
    assert_between(most_under_way("grouped_mesh", "5x8", "3+2", false), 4, 8);
}

static void an_exchange_is_chosen_at_any_size(void **state)
{
    (void)state;
    const settings_t automatic = settings_with("auto");
    const settings_t mesh = settings_with("mesh");
    topology_t *topology = topology_of("2048x8", NULL, false);
    const choice_t layered = choice_for(topology, &automatic, ALLTOALL, 16384);
    assert_string_equal(schedule_name(&layered.schedule).text, "hierarchical/mesh/grouped_mesh");
    assert_null(choice_for(topology, &mesh, ALLTOALL, 16384).refused);

    const choice_t ragged = choice_for(topology, &automatic, ALLTOALLV, 0);
    assert_ptr_equal(ragged.schedule.algorithm, &algorithm_grouped_mesh);
    assert_int_equal(ragged.tile_bytes / 16384, 256 << 10); /* however many ranks there are */
    assert_int_equal(choice_for(topology, &automatic, ALLTOALLV, 100).tile_bytes,
                     ragged.tile_bytes);
    topology_destroy(topology);
}

static void the_constants_steer_the_choice(void **state)
{
    (void)state;
    topology_t *topology = topology_of("64x1", NULL, false);
    settings_t settings = settings_with("auto");
    assert_true(choice_for(topology, &settings, ALLREDUCE, 1024).steps <= 6);
    assert_true(choice_for(topology, &settings, ALLREDUCE, 1 << 30).network_bytes <
                2.0 * (1 << 30));
    assert_true(setting_apply(setting_named("rdma_latency"), "100000", &settings));
    assert_int_equal(choice_for(topology, &settings, ALLREDUCE, 1024).steps, 1);
    topology_destroy(topology);

    topology = topology_of("4x8", NULL, false);
    settings = settings_with("ring");
    assert_int_equal(choice_for(topology, &settings, ALLREDUCE, 1 << 30).schedule.channels, 1);
    topology->nics = 4;
    assert_true(choice_for(topology, &settings, ALLREDUCE, 1 << 30).schedule.channels > 1);
    topology_destroy(topology);
}

static void expect_rank_order(const topology_t *topology, const settings_t *settings)
{
    const collective_t reductions[] = {ALLREDUCE, REDUCE, REDUCE_SCATTER};
    for (int i = 0; i < LENGTH(reductions); i++) {
        for (size_t bytes = 4; bytes <= 256 << 10; bytes *= 2) {
            const choice_t choice = choice_for(topology, settings, reductions[i], bytes);
            if (choice.schedule.algorithm->order != ORDER_BY_RANK) {
                fail_msg("%s of %zu on %d ranks takes %s", collective_names[reductions[i]], bytes,
                         topology->size, schedule_name(&choice.schedule).text);
            }
        }
    }
}

/* Also where a slow link or costly messages would favour a ring or a tree. */
static void a_node_folds_in_rank_order_up_to_256_kib(void **state)
{
    (void)state;
    const char *const nodes[] = {"1", "2", "3", "5", "8", "16", "17", "64", "128"};
    const char *const changes[][2] = {{"mapping", "1"},
                                      {"mapping", "0"},
                                      {"message_gap", "100"},
                                      {"peer_bandwidth", "0.1"},
                                      {"tile_bytes", "4k"}};
    for (int i = 0; i < LENGTH(nodes) * LENGTH(changes); i++) {
        const char *const *change = changes[i % LENGTH(changes)];
        settings_t settings = settings_with("auto");
        assert_true(setting_apply(setting_named(change[0]), change[1], &settings));
        topology_t *topology = topology_of(nodes[i / LENGTH(changes)], NULL, false);
        for (int traits = 0; traits < 8; traits++) {
            topology->pcie = (traits & 1) != 0;
            topology->split_nodes = (traits & 2) != 0;
            topology->ranks_per_gpu = (traits & 4) != 0 ? topology->size : 1;
            expect_rank_order(topology, &settings);
        }
        topology_destroy(topology);
    }
}

static void rank_order_yields_to_rules_and_limits(void **state)
{
    (void)state;
    const settings_t automatic = settings_with("auto");
    const settings_t ring = settings_with("ring");
    topology_t *topology = topology_of("64", NULL, false);
    assert_ptr_equal(choice_for(topology, &ring, ALLREDUCE, 1024).schedule.algorithm,
                     &algorithm_ring);
    const question_t reproducible = {topology, &automatic.tuning,          ALLREDUCE, 1024,
                                     NULL,     ORDER_BY_RANK_ROUNDING_EACH};
    assert_ptr_equal(select_schedule(&reproducible).schedule.algorithm, &algorithm_chain);
    topology_destroy(topology);

    topology = topology_of("129", NULL, false);
    assert_true(isfinite(choice_for(topology, &automatic, ALLREDUCE, 1024).price));
    topology_destroy(topology);
}

/* With H100s' figures, which are the defaults. An allreduce sends 2 (p - 1) / p of the vector. */
static void a_large_allreduce_nears_the_links_bound(void **state)
{
    (void)state;
    const double gib = 1 << 30;
    const double nvlink_bound = 2 * 7.0 / 8 * gib / 370e9;
    const double nic_bound = 2 * 15.0 / 16 * gib / (8 * 47e9);
    const struct {
        const char *nodes, *pool;
        double bound, most;
    } cases[] = {{"8", "128m", nvlink_bound, 1.25},
                 {"16x8", "128m", nic_bound, 1.75},
                 {"16x8", "256m", nic_bound, 1.35}};
    for (int i = 0; i < LENGTH(cases); i++) {
        settings_t settings = settings_with("auto");
        assert_true(setting_apply(setting_named("scratch_bytes"), cases[i].pool, &settings));
        topology_t *topology = topology_of(cases[i].nodes, NULL, false);
        topology->nics = 8;
        const question_t question = {topology, &settings.tuning, ALLREDUCE, 1 << 30,
                                     NULL,     ORDER_ANY};
        const choice_t choice = select_schedule(&question);
        expect_ratio(choice.seconds / cases[i].bound, 1, cases[i].most, "model/bound", &question,
                     &choice);
        expect_ratio(slowest(&question, &choice) / cases[i].bound, 1, cases[i].most,
                     "simulation/bound", &question, &choice);
        topology_destroy(topology);
    }
}

static void the_choice_takes_at_most_half_of_the_pool(void **state)
{
    (void)state;
    const settings_t settings = settings_with("auto");
    for (int i = 0; i < 2 * LENGTH(machines); i++) {
        topology_t *topology = topology_of(machines[i / 2].nodes, machines[i / 2].pods, false);
        topology->nics = machines[i / 2].nics;
        for (collective_t collective = 0; collective < COLLECTIVE_COUNT; collective++) {
            const question_t question = {topology,   &settings.tuning,
                                         collective, (size_t)(i % 2 == 0 ? 48 : 512) << 20,
                                         NULL,       ORDER_ANY};
            const choice_t choice = select_schedule(&question);
            for (int rank = 0; rank < topology->size; rank++) {
                counts_t counts;
                assert_true(count_call(&question, &choice, rank, 0, settings.max_blocks, &counts));
                expect_ratio((double)counts.pool_bytes / (double)settings.tuning.scratch_bytes, 0,
                             0.5, "memory/pool", &question, &choice);
            }
        }
        topology_destroy(topology);
    }
}

static void what_cannot_apply_falls_back(void **state)
{
    (void)state;
    const struct {
        collective_t collective;
        const char *rule, *nodes, *pods, *refused, *obstacle;
    } cases[] = {
        {ALLREDUCE, "pipeline", "3+1", NULL, "pipeline", "differ in size"},
        {ALLREDUCE, "one_launch", "2x2", NULL, "one_launch", "several nodes"},
        {ALLREDUCE, "one_launch", "17", NULL, "one_launch", "at most 16"},
        {ALLREDUCE, "one_launch/mesh_oneshot", "8", NULL, "one_launch", "too long"},
        {ALLREDUCE, "mesh", "129", NULL, "mesh", "too many ranks"},
        {ALLREDUCE, "hierarchical/mesh/mesh", "129x2", NULL, "mesh", "too many ranks"},
        {ALLREDUCE, "hierarchical/recursive_doubling/ring", "2x2", NULL, "recursive_doubling",
         "only the top level"},
        {ALLREDUCE, "hierarchical/mesh/pairwise", "2x2", NULL, "pairwise", "does not serve"},
        {SCATTER, "hierarchical/star/rhd", "2x2", NULL, "rhd", "does not serve"},
        {ALLTOALL, "hierarchical/mesh/ring", "2x2", NULL, "ring", "does not serve"},
        {ALLTOALL, "hierarchical/mesh/mesh", "3+1", NULL, "hierarchical", "nodes differ"},
        {ALLTOALL, "hierarchical/mesh/mesh/mesh", "3x2", "2+1", "hierarchical", "pods differ"},
    };
    for (int i = 0; i < LENGTH(cases); i++) {
        const settings_t settings = settings_with(cases[i].rule);
        topology_t *topology = topology_of(cases[i].nodes, cases[i].pods, false);
        const choice_t choice = choice_for(topology, &settings, cases[i].collective, 1 << 20);
        assert_ptr_equal(choice.refused, algorithm_named(cases[i].refused));
        assert_non_null(strstr(choice.obstacle, cases[i].obstacle));
        assert_string_not_equal(schedule_name(&choice.schedule).text, cases[i].rule);
        topology_destroy(topology);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(closed_forms_are_the_textbook_ones),
        cmocka_unit_test(closed_forms_follow_the_simulation),
        cmocka_unit_test(the_model_of_pcie_follows_the_simulation),
        cmocka_unit_test(a_long_allreduce_on_pcie_spares_the_trunk),
        cmocka_unit_test(mps_lets_ranks_of_one_gpu_run_side_by_side),
        cmocka_unit_test(further_nodes_add_no_launch_to_a_short_share),
        cmocka_unit_test(the_choice_meets_the_network_bound),

        cmocka_unit_test(ranks_that_share_gpus_meet_it_over_tcp),
        cmocka_unit_test(batches_bound_the_messages_under_way),
        cmocka_unit_test(an_exchange_is_chosen_at_any_size),
        cmocka_unit_test(the_constants_steer_the_choice),
        cmocka_unit_test(a_node_folds_in_rank_order_up_to_256_kib),
        cmocka_unit_test(rank_order_yields_to_rules_and_limits),
        cmocka_unit_test(a_large_allreduce_nears_the_links_bound),
        cmocka_unit_test(the_choice_takes_at_most_half_of_the_pool),
        cmocka_unit_test(what_cannot_apply_falls_back),
    };
    return cmocka_run_group_tests_name("model", tests, NULL, NULL);
}
