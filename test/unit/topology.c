/* Virtual ranks and tiers, and the shapes that schedules take from them. */
#include "algorithms/select/planner.h"
#include "plan/simulation.h"
#include "unit.h"

static void expect_ints(const int *actual, const int *expected, size_t bytes)
{
    assert_memory_equal(actual, expected, bytes);
}

#define EXPECT_INTS(actual, ...) \
    expect_ints(actual, (int[]){__VA_ARGS__}, sizeof((int[]){__VA_ARGS__}))

static void virtual_ranks_group_islands_nodes_and_pods(void **state)
{
    (void)state;
    const place_t places[] = {{9, 50, 1, .gpu = 7}, {3, 20, 1, .gpu = 0}, {9, 40, 1, .gpu = 0},
                              {9, 50, 2, .gpu = 8}, {3, 20, 1, .gpu = 0}, {9, 50, 1, .gpu = 7}};
    topology_t *topology = topology_create(places, LENGTH(places));
    EXPECT_INTS(topology->rank_at, 0, 5, 3, 2, 1, 4);
    EXPECT_INTS(topology->nodes.start, 0, 3, 4, 6);
    EXPECT_INTS(topology->pods.start, 0, 2, 3);
    EXPECT_INTS(topology->pod_vranks.start, 0, 4, 6);
    assert_true(topology->split_nodes);
    assert_int_equal(topology->ranks_per_gpu, 2); /* the three without a GPU share none */
    topology_destroy(topology);
}

/* Whatever the order of the ranks, and with NVLink between the GPUs at 0x10 and 0x20. */
static void virtual_ranks_follow_the_pci_tree(void **state)
{
    (void)state;
    const place_t places[] = {{.host_bridge = 0x80, .clique = 0x90},
                              {.host_bridge = 0x10, .clique = 0x10},
                              {.host_bridge = 0x80, .clique = 0x80},
                              {.host_bridge = 0x10, .clique = 0x30},
                              {.host_bridge = 0x10, .clique = 0x10}};
    topology_t *topology = topology_create(places, LENGTH(places));
    EXPECT_INTS(topology->rank_at, 1, 4, 3, 2, 0);
    EXPECT_INTS(topology->cliques.start, 0, 2, 3, 4, 5);
    EXPECT_INTS(topology->branches.start, 0, 3, 5);
    assert_true(topology->pcie && topology->has_bridges);
    topology_destroy(topology);

    topology = topology_create((place_t[]){places[1], places[4]}, 2);
    assert_false(topology->pcie || topology->has_bridges);
    topology_destroy(topology);
}

static void pods_are_cut_to_their_highest_common_factor(void **state)
{
    (void)state;
    topology_t *topology = topology_of("10x3", "4+6", false);
    const hierarchy_t hierarchy = algorithm_nhr_hcf.hierarchy(topology, MAX_LEVELS);
    for (int level = 0; level < MAX_LEVELS; level++) {
        assert_int_equal(schedule_group_size(topology, &hierarchy, level),
                         ((int[]){3, 2, 5})[level]);
    }
    assert_false(topology->split_nodes);
    topology_destroy(topology);
}

/* With ranks dealt round the nodes, a ring in rank order would cross at every step. */
static void ring_channels_leave_a_node_at_different_ranks(void **state)
{
    (void)state;
    topology_t *topology = topology_of("4x4", NULL, true);
    settings_t settings = settings_with("ring");
    for (settings.tuning.channels = 1; settings.tuning.channels <= 4; settings.tuning.channels++) {
        const question_t question = {topology, &settings.tuning,     ALLREDUCE,
                                     1 << 20,  settings.rules.rules, ORDER_ANY};
        const choice_t choice = select_schedule(&question);
        int leaving = 0;
        for (int rank = 0; rank < topology->size; rank++) {
            plan_t *plan = plan_for(&question, &choice, rank, 0);
            bool leaves = false;
            for (const edge_t *edge = plan->edges; edge < plan->edges + plan->edge_count / 2;
                 edge++) {
                if (plan->ops[edge->op].kind == OP_OFFER && edge->peer % 4 != rank % 4) {
                    leaves = true;
                    assert_int_equal(edge->peer / 4, rank / 4); /* on the same rail */
                }
            }
            leaving += leaves;
            plan_destroy(plan);
        }
        assert_int_equal(leaving, 4 * settings.tuning.channels);
    }
    topology_destroy(topology);
}

static void nhr_messages_are_contiguous_at_powers_of_two(void **state)
{
    (void)state;
    topology_t *topology = topology_of("32x1", NULL, false);
    const settings_t settings = settings_with("nhr");
    const question_t question = {topology, &settings.tuning,     ALLREDUCE,
                                 1 << 20,  settings.rules.rules, ORDER_ANY};
    const choice_t choice = select_schedule(&question);
    plan_t *plan = plan_for(&question, &choice, 11, 0);
    assert_int_equal(plan->incoming_count, 10);
    for (int i = 0; i < plan->op_count; i++) {
        assert_int_equal(plan->ops[i].pieces.count, 1);
    }
    plan_destroy(plan);
    topology_destroy(topology);
}

/* More roots than the cache holds. The first plan stays borrowed. */
static void the_planner_reuses_and_replaces_plans(void **state)
{
    (void)state;
    topology_t *topology = topology_of("100", NULL, false);
    const settings_t settings = settings_with("star");
    planner_t *planner = planner_create();
    const plan_t *kept = NULL;
    for (int i = 0; i < 300; i++) {
        const decision_t decision = planner_decide(
            planner, (question_t){topology, &settings.tuning, BCAST, (size_t)1 << i % 30,
                                  settings.rules.rules, ORDER_ANY});
        const plan_request_t request = {BCAST, decision.choice.schedule, 0, 1 + i % 99,
                                        .buffers = BUFFERS_IN_PLACE};
        const plan_t *plan = planner_borrow(planner, topology, &request);
        assert_int_equal(plan->peers[0], request.root);
        assert_ptr_equal(planner_borrow(planner, topology, &request), plan);
        planner_give_back(planner, plan);
        if (i == 0) {
            kept = plan;
        } else {
            planner_give_back(planner, plan);
        }
        assert_int_equal(kept->peers[0], 1);
    }
    planner_destroy(planner);
    topology_destroy(topology);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(virtual_ranks_group_islands_nodes_and_pods),
        cmocka_unit_test(virtual_ranks_follow_the_pci_tree),
        cmocka_unit_test(pods_are_cut_to_their_highest_common_factor),
        cmocka_unit_test(ring_channels_leave_a_node_at_different_ranks),
        cmocka_unit_test(nhr_messages_are_contiguous_at_powers_of_two),
        cmocka_unit_test(the_planner_reuses_and_replaces_plans),
    };
    return cmocka_run_group_tests_name("topology", tests, NULL, NULL);
}
