/* Every registered schedule is proved; and the proof fails on plans with a planted fault. */
#include "algorithms/stage.h"
#include "unit.h"
#include "verifier.h"

enum {
    BYTES = 1 << 20
};

static void prove(const topology_t *topology, const schedule_t *schedule, collective_t collective,
                  int root, int buffers)
{
    world_t world = world_create(topology, schedule, collective, root, buffers);
    const char *flaw = world_flaw(&world);
    world_destroy(&world);
    if (flaw != NULL) {
        fail_msg("%s by %s, %d channels, %d ranks on %d nodes, root %d, buffers %d: %s",
                 collective_names[collective], schedule_name(schedule).text, schedule->channels,
                 topology->size, topology->nodes.clusters, root, buffers, flaw);
    }
}

/* Large groups take most of the time, so a brief run tries only a few. */
static bool is_brief(void)
{
    return getenv("GPURING_TEST_BRIEF") != NULL;
}

/* Every collective that the rule serves. Large groups get every root only when there is time. */
static void prove_rule(const topology_t *topology, const settings_t *settings)
{
    const bool exhaustive = topology->size <= 20 || getenv("GPURING_TEST_EXHAUSTIVE") != NULL;
    const int stride = exhaustive ? 1 : 23;
    const rule_t *rule = &settings->rules.rules[0];
    for (collective_t collective = 0; collective < COLLECTIVE_COUNT; collective++) {
        if (!(rule->collectives & SERVES(collective))) {
            continue;
        }
        const choice_t choice = choice_for(topology, settings, collective, BYTES);
        assert_true(choice.schedule.algorithm == rule->algorithm ||
                    choice.refused == rule->algorithm);
        if (collective_has_root(collective)) {
            for (int root = topology->size - 1; root >= 0; root -= stride) {
                prove(topology, &choice.schedule, collective, root, 0);
            }
        }
        for (int buffers = 0; buffers < (topology->size < 20 ? BUFFERS_COUNT : 1); buffers++) {
            prove(topology, &choice.schedule, collective, 0, buffers);
        }
        if (topology->nodes.clusters > 1 && topology->size < 20 &&
            collective_is_of_the_five(collective)) {
            schedule_t on_host = choice.schedule;
            on_host.folds_on_host = true;
            const int root = collective_has_root(collective) ? topology->size / 2 : 0;
            prove(topology, &on_host, collective, root, topology->size % BUFFERS_COUNT);
        }
    }
}

static void one_to_64_ranks(void **state)
{
    const settings_t settings = settings_with(((const algorithm_t *)*state)->name);
    for (int size = 1; size <= VERIFIER_MOST_RANKS; size++) {
        if (size > 20 && size % 21 != 1 && is_brief()) {
            continue;
        }
        /* On one node, and on as many equal nodes as divide the size, up to 8, in two pods. */
        int nodes = 8;
        while (size % nodes != 0) {
            nodes--;
        }
        string_t one = {""};
        string_t several = {""};
        string_t pods = {""};
        string_add(&one, "%d", size);
        string_add(&several, "%dx%d", nodes, size / nodes);
        string_add(&pods, "2+%d", nodes - 2);
        topology_t *topologies[] = {
            topology_of(one.text, NULL, false),
            topology_of(several.text, nodes > 2 ? pods.text : NULL, size % 3 == 0)};
        for (int i = 0; i < LENGTH(topologies); i++) {
            prove_rule(topologies[i], &settings);
            topology_destroy(topologies[i]);
        }
    }
}

static void uneven_layouts(void **state)
{
    const settings_t settings = settings_with(((const algorithm_t *)*state)->name);
    unsigned short seed[3] = {1, 2, 3};
    const int small = 50;
    const int large = is_brief() ? 2 : 10;
    for (int draw = 0; draw < small + large; draw++) {
        topology_t *topology = random_topology(seed, draw < small ? 20 : VERIFIER_MOST_RANKS);
        prove_rule(topology, &settings);
        topology_destroy(topology);
    }
}

static void ring_channels(void **state)
{
    (void)state;
    settings_t settings = settings_with("ring");
    unsigned short seed[3] = {4, 5, 6};
    for (int draw = 0; draw < 100; draw++) {
        topology_t *topology = random_topology(seed, 24);
        settings.tuning.channels = 2 + draw % 5;
        assert_int_equal(choice_for(topology, &settings, ALLREDUCE, BYTES).schedule.channels,
                         2 + draw % 5);
        prove_rule(topology, &settings);
        topology_destroy(topology);
    }
}

static void every_combination_of_levels(void **state)
{
    (void)state;
    const char *names[32];
    int count = 0;
    for (const algorithm_t *const *row = algorithms; *row != NULL; row++) {
        if (stage_exists(*row, ALLREDUCE)) {
            names[count++] = (*row)->name;
        }
    }
    unsigned short seed[3] = {7, 8, 9};
    for (int i = 0; i < count * count * (count + 1); i++) {
        const int third = i / count / count;
        string_t rule = {""};
        string_add(&rule, "hierarchical/%s/%s%s%s", names[i % count], names[i / count % count],
                   third < count ? "/" : "", third < count ? names[third] : "");
        const settings_t settings = settings_with(rule.text);
        topology_t *topology = random_topology(seed, 18);
        prove_rule(topology, &settings);
        topology_destroy(topology);
    }
}

/* Random layouts rarely have the equal nodes and pods that a hierarchical alltoall needs. */
static void levels_of_an_alltoall(void **state)
{
    (void)state;
    const char *const names[] = {"mesh", "pairwise", "grouped_mesh"};
    const char *const layouts[][2] = {{"4x2", "2x2"}, {"6x3", "3x2"},  {"12x1", "4x3"},
                                      {"4x3", "4x1"}, {"3x2", NULL},   {"12x5", "6x2"},
                                      {"2x19", NULL}, {"20x2", "1+19"}};
    for (int i = 0; i < 9 * LENGTH(layouts); i++) {
        const char *const *layout = layouts[i / 9];
        topology_t *topology = topology_of(layout[0], layout[1], i % 2 == 1);
        const int levels = topology->pods.smallest == topology->pods.largest ? 3 : 2;
        string_t rule = {""};
        string_add(&rule, "alltoall:hierarchical/%s/%s%s%s", names[i % 3], names[i / 3 % 3],
                   levels == 3 ? "/" : "", levels == 3 ? names[(i + i / 3) % 3] : "");
        const settings_t settings = settings_with(rule.text);
        const choice_t choice = choice_for(topology, &settings, ALLTOALL, BYTES);
        assert_null(choice.refused);
        assert_int_equal(choice.schedule.hierarchy.levels, levels);
        prove_rule(topology, &settings);
        topology_destroy(topology);
    }
}

/* Rank 1's nth op of a kind that has a peer. */
static op_t *nth_op(world_t *world, op_kind_t kind, int sources, int nth)
{
    plan_t *plan = world->plans[1];
    for (op_t *op = plan->ops; op < plan->ops + plan->op_count; op++) {
        const bool remote = sources > 1 || plan->edges[op->edges.first].peer != PEER_SELF;
        if (op->kind == kind && op->edges.count == sources && remote && nth-- == 0) {
            return op;
        }
    }
    abort();
}

static piece_t *piece_of(world_t *world, const op_t *op)
{
    return &world->plans[1]->pieces[op->pieces.first];
}

static void shorten_a_span(world_t *world)
{
    piece_of(world, nth_op(world, OP_COMBINE, 2, 0))->range.end -= 1000;
}

static void write_the_input(world_t *world)
{
    piece_of(world, nth_op(world, OP_COMBINE, 2, 0))->to = BUFFER_INPUT;
}

static void read_stale_scratch(world_t *world)
{
    piece_of(world, nth_op(world, OP_COMBINE, 2, 0))->from = BUFFER_SPARE;
    world->plans[1]->scratch_steps++;
}

static void misdirect_an_offer(world_t *world)
{
    world->plans[1]->edges[nth_op(world, OP_OFFER, 1, 0)->edges.first].serial = 99;
}

/* Lists the ops again, as lowering would have done. */
static void reindex(plan_t *plan)
{
    free(plan->peers);
    free(plan->incoming);
    free(plan->by_step);
    free(plan->step_starts);
    plan->peer_count = plan->incoming_count = 0;
    assert_true(plan_index(plan));
}

static void overwrite_an_offered_span(world_t *world)
{
    const op_t *offer = nth_op(world, OP_OFFER, 1, 1);
    op_t *receive = nth_op(world, OP_COMBINE, 2, 1);
    assert_int_equal(receive->step, offer->step + 1);
    *piece_of(world, receive) = *piece_of(world, offer);
}

static void read_in_the_step_of_the_offer(world_t *world)
{
    nth_op(world, OP_COMBINE, 2, 0)->step--;
    nth_op(world, OP_OFFER, 1, 1)->step--;
    reindex(world->plans[1]);
}

static void leave_an_offer_out(world_t *world)
{
    nth_op(world, OP_COMBINE, 2, 0)->next_offer = NO_OP;
}

static void release_the_scratch_early(world_t *world)
{
    world->plans[1]->scratch_steps--;
}

static void drop_own_contribution(world_t *world)
{
    plan_t *plan = world->plans[1];
    op_t *op = nth_op(world, OP_COMBINE, 2, 0);
    op->edges.first += plan->edges[op->edges.first].peer == PEER_SELF;
    op->edges.count = 1;
}

/* In recursive doubling, the second reduction reads the first one's result. */
static void reduce_the_input_again(world_t *world)
{
    piece_of(world, nth_op(world, OP_COMBINE, 2, 1))->from = BUFFER_INPUT;
}

static void swap_the_operands(world_t *world)
{
    plan_t *plan = world->plans[1];
    const int first = nth_op(world, OP_COMBINE, 2, 0)->edges.first;
    const edge_t left = plan->edges[first];
    plan->edges[first] = plan->edges[first + 1];
    plan->edges[first + 1] = left;
    plan->incoming[0] = first + (left.peer != PEER_SELF);
}

static void divide_a_partial_sum(world_t *world)
{
    nth_op(world, OP_COMBINE, 2, 0)->is_last_fold = true;
}

static void overweigh_an_operand(world_t *world)
{
    world->plans[1]->edges[nth_op(world, OP_COMBINE, 2, 0)->edges.first].weight++;
}

static void swap_two_sources(world_t *world)
{
    int *incoming = &world->plans[1]->block_owner[world->size];
    const int first = incoming[0];
    incoming[0] = incoming[1];
    incoming[1] = first;
}

static void send_a_block_twice(world_t *world)
{
    piece_of(world, nth_op(world, OP_OFFER, 1, 0))->range =
        piece_of(world, nth_op(world, OP_OFFER, 1, 1))->range;
}

static void divide_a_block(world_t *world)
{
    piece_of(world, nth_op(world, OP_OFFER, 1, 0))->range.end -= 1000;
}

/* Rank 1's plan is one for separate buffers. */
static void alias_the_buffers(world_t *world)
{
    world->buffers[1] = BUFFERS_IN_PLACE;
}

static void shrink_the_scratch(world_t *world)
{
    world->plans[1]->scratch.end--;
}

static void planted_faults_are_found(void **state)
{
    (void)state;
    const struct {
        const char *rule;
        void (*plant)(world_t *);
        const char *flaw;
    } faults[] = {
        {"ring", shorten_a_span, "differ in span"},
        {"ring", write_the_input, "input is overwritten"},
        {"ring", read_stale_scratch, "read before it is written"},
        {"ring", misdirect_an_offer, "no reader"},
        {"ring", overwrite_an_offered_span, "race"},
        {"ring", read_in_the_step_of_the_offer, "step after its offer"},
        {"ring", leave_an_offer_out, "exactly once"},
        {"reduce_scatter:ring", release_the_scratch_early, "still in use"},
        {"ring", drop_own_contribution, "lacks a contribution"},
        {"ring", divide_a_partial_sum, "divided exactly once"},
        {"ring", overweigh_an_operand, "weight is not its number of ranks"},
        {"scan:chain", drop_own_contribution, "prefix lacks a contribution"},
        {"recursive_doubling", reduce_the_input_again, "lacks a contribution"},
        {"recursive_doubling", swap_the_operands, "different orders"},
        {"gather:ring", shrink_the_scratch, "beyond its end"},
        {"gather:star", misdirect_an_offer, "no reader"},
        {"alltoall:mesh", swap_two_sources, "in another's place"},
        {"alltoall:mesh", send_a_block_twice, "in another's place"},
        {"alltoall:mesh", divide_a_block, "divides a block"},
        {"alltoall:pairwise", alias_the_buffers, "race"},
    };
    topology_t *topology = topology_of("4", NULL, false);
    for (int i = 0; i < LENGTH(faults); i++) {
        const settings_t settings = settings_with(faults[i].rule);
        const unsigned named = settings.rules.rules[0].named;
        const collective_t collective = named != 0 ? (collective_t)__builtin_ctz(named) : ALLREDUCE;
        const choice_t choice = choice_for(topology, &settings, collective, BYTES);
        world_t world = world_create(topology, &choice.schedule, collective, 0, BUFFERS_COUNT - 1);
        assert_null(world_flaw(&world));
        faults[i].plant(&world);
        const char *flaw = world_flaw(&world);
        if (flaw == NULL || strstr(flaw, faults[i].flaw) == NULL) {
            fail_msg("fault %d: expected \"%s\", got \"%s\"", i, faults[i].flaw, flaw);
        }
        world_destroy(&world);
    }
    topology_destroy(topology);
}

/* Every member adds its neighbour's vector as often as it should add a different one. */
static void repeat_the_neighbour(plan_builder_t *plan, group_t group, blocks_t blocks)
{
    for (int step = 1; step < group.size; step++) {
        plan_begin_round(plan, step - 1);
        plan_offer(plan, neighbour(group, +1), blocks.whole);
        plan_reduce_from(plan, step, (party_t){neighbour(group, -1), 1}, blocks.whole);
    }
}

static void a_wrong_schedule_is_found(void **state)
{
    (void)state;
    const algorithm_t wrong = {.name = "wrong",
                               .allreduce = {repeat_the_neighbour, linear_rounds, NULL}};
    const schedule_t schedule = {&wrong, {.levels = 1}, {&wrong}, .channels = 1};
    topology_t *topology = topology_of("3", NULL, false);
    world_t world = world_create(topology, &schedule, ALLREDUCE, 0, 0);
    assert_string_equal(world_flaw(&world), "a contribution counts twice");
    world_destroy(&world);
    topology_destroy(topology);
}

int main(void)
{
    static string_t names[64];
    struct CMUnitTest tests[LENGTH(names)] = {
        cmocka_unit_test(planted_faults_are_found),
        cmocka_unit_test(a_wrong_schedule_is_found),
        cmocka_unit_test(ring_channels),
        cmocka_unit_test(every_combination_of_levels),
        cmocka_unit_test(levels_of_an_alltoall),
    };
    size_t count = 5;
    for (const algorithm_t *const *row = algorithms; *row != NULL; row++) {
        for (int uneven = 0; uneven < 2; uneven++, count++) {
            string_add(&names[count], "%s on %s", (*row)->name,
                       uneven ? "uneven layouts" : "1 to 64 ranks");
            tests[count] =
                (struct CMUnitTest){names[count].text, uneven ? uneven_layouts : one_to_64_ranks,
                                    .initial_state = (void *)*row};
        }
    }
    return _cmocka_run_group_tests("schedules", tests, count, NULL, NULL);
}
