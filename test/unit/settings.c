#include "unit.h"

static settings_t settings;

static int reset(void **state)
{
    (void)state;
    return settings_reset(&settings) ? 0 : -1;
}

static void accept(const char *name, const char *text)
{
    if (!setting_apply(setting_named(name), text, &settings)) {
        fail_msg("%s", error_cause());
    }
}

static const char *forced(collective_t collective, size_t bytes)
{
    const rule_t *rule = rules_match(&settings.rules, collective, bytes, NULL);
    return rule == NULL ? "auto" : rule->algorithm->name;
}

static void defaults(void **state)
{
    (void)state;
    assert_false(settings.enable);
    assert_true(settings.priority > 78); /* coll/cuda's */
    assert_int_equal(settings.route, ROUTE_AUTO);
    assert_int_equal(settings.small_bytes, 16384);
    assert_int_equal(settings.tuning.scratch_bytes, 128 << 20);
    assert_string_equal(forced(ALLREDUCE, 1), "auto");
    accept("small_bytes", "1");
    accept("small_bytes", " ");
    assert_int_equal(settings.small_bytes, 16384);
}

static void sizes(void **state)
{
    (void)state;
    const struct {
        const char *text;
        size_t bytes;
    } cases[] = {{"0", 0},
                 {"010", 10},
                 {"17 B", 17},
                 {"64K", 65536},
                 {"2 MiB,", 2097152},
                 {"3gb", 3221225472},
                 {"1t", 1099511627776}};
    for (int i = 0; i < LENGTH(cases); i++) {
        accept("small_bytes", cases[i].text);
        assert_int_equal(settings.small_bytes, cases[i].bytes);
    }
}

static void rules_apply_by_collective_and_size(void **state)
{
    (void)state;
    accept("algorithm", " AllReduce: Mesh @ 0-1M ,, bcast:tree@4k-,\t");
    assert_string_equal(forced(ALLREDUCE, 1 << 20), "mesh");
    assert_string_equal(forced(ALLREDUCE, (1 << 20) + 1), "auto");
    assert_string_equal(forced(BCAST, 4095), "auto");
    assert_string_equal(forced(BCAST, 4096), "tree");
    assert_string_equal(forced(REDUCE, 4096), "auto");

    accept("algorithm", "star");
    assert_string_equal(forced(REDUCE, 8), "star");
    assert_string_equal(forced(ALLGATHER, 8), "auto");

    accept("algorithm", "ring,rhd,bcast:tree,reduce:auto,reduce_scatter_block:nb");
    assert_string_equal(forced(ALLREDUCE, 8), "ring");
    assert_string_equal(forced(BCAST, 8), "tree");
    assert_string_equal(forced(REDUCE, 8), "auto");
    assert_string_equal(forced(REDUCE_SCATTER, 8), "nb");
}

static void rules_apply_by_layout_and_memory(void **state)
{
    (void)state;
    accept("algorithm", "tree@2 Nodes@8ranks@device, rhd@host@1k-2k@8ranks, ring@1node, star");
    assert_string_equal(forced(BCAST, 1024), "star");
    const struct {
        const char *layout;
        bool has_gpus;
        const char *name;
    } cases[] = {{"2x4", true, "tree"},
                 {"2x4", false, "rhd"},
                 {"4x2", true, "star"},
                 {"2x8", true, "star"},
                 {"8", true, "ring"}};
    for (int i = 0; i < LENGTH(cases); i++) {
        topology_t *topology = topology_of(cases[i].layout, NULL, false);
        topology->has_gpus = cases[i].has_gpus;
        assert_string_equal(rules_match(&settings.rules, BCAST, 1024, topology)->algorithm->name,
                            cases[i].name);
        topology_destroy(topology);
    }
    const char *const malformed[] = {"ring@0nodes", "ring@nodes", "ring@2nodess",
                                     "ring@gpu",    "ring@host@", "ring@99999999999ranks"};
    for (int i = 0; i < LENGTH(malformed); i++) {
        assert_false(setting_apply(setting_named("algorithm"), malformed[i], &settings));
    }
}

static void quotes_and_comments_do_not_count(void **state)
{
    (void)state;
    const char *const sizes[] = {"\"3k\"",   " '3k' # short\r", "3k#short",
                                 "\u00a03k", "3k // short",     "3k /* short */"};
    for (int i = 0; i < LENGTH(sizes); i++) {
        accept("small_bytes", sizes[i]);
        assert_int_equal(settings.small_bytes, 3072);
    }
    accept("small_bytes", "# as it was");
    assert_int_equal(settings.small_bytes, 16384);
    assert_false(setting_apply(setting_named("small_bytes"), "\"3k", &settings));

    const char *const paths[][2] = {
        {" Run#1/A b\r", "Run#1/A b"}, {"out # all", "out"}, {"\"a #1\" # all", "a #1"}};
    for (int i = 0; i < LENGTH(paths); i++) {
        accept("trace", paths[i][0]);
        assert_string_equal(settings.trace.text, paths[i][1]);
    }
    accept("pod", "rack #1");
    const uint64_t first = settings.pod;
    accept("pod", "rack #2");
    assert_int_not_equal(settings.pod, first);
}

static void rules_for_variable_counts(void **state)
{
    (void)state;
    const char *const cases[][3] = {
        /* The rules, and what they force for alltoall and for alltoallv. */
        {"pairwise", "pairwise", "pairwise"},
        {"alltoall:pairwise", "pairwise", "pairwise"},
        {"alltoallv:pairwise", "auto", "pairwise"},
        {"alltoall:hierarchical,mesh", "hierarchical", "hierarchical"},
        {"alltoallw:pairwise", "auto", "pairwise"},
        {"alltoall:mesh,alltoallv:pairwise", "mesh", "pairwise"},
        {"pairwise,alltoall:auto", "auto", "auto"},
        {"alltoall:mesh@0-inf,alltoallv:mesh@0-1m,pairwise@0-", "mesh", "auto"},
    };
    for (int i = 0; i < LENGTH(cases); i++) {
        accept("algorithm", cases[i][0]);
        assert_string_equal(forced(ALLTOALL, 8), cases[i][1]);
        assert_string_equal(forced(ALLTOALLV, 0), cases[i][2]);
    }
    accept("algorithm", "allgatherv:nb");
    assert_string_equal(forced(ALLGATHER, 8), "nb");
}

static void levels_are_innermost_first(void **state)
{
    (void)state;
    accept("algorithm", "hierarchical/mesh/nhr");
    topology_t *topology = topology_of("3x4", NULL, false);
    const schedule_t schedule = choice_for(topology, &settings, ALLREDUCE, 1 << 20).schedule;
    assert_int_equal(schedule.hierarchy.levels, 2);
    assert_ptr_equal(schedule.levels[0], &algorithm_mesh);
    assert_ptr_equal(schedule.levels[1], &algorithm_nhr);
    topology_destroy(topology);
}

static void bad_values_are_quoted_and_explained(void **state)
{
    (void)state;
    const char *const cases[][3] = {
        {"algorithm", "rign", "auto, ring, double_ring, tree"},
        {"algorithm", "allredce:ring",
         "allgather, allreduce, alltoall, alltoallv, bcast, exscan, gather"},
        {"algorithm", "alltoallv:ring", "these do: mesh, grouped_mesh, pairwise, hierarchical"},
        {"algorithm", "allreduce:star", "star does not serve allreduce; these do: ring"},
        {"algorithm", "allreduce:", "is not one of"},
        {"algorithm", "ring rhd", "is not one of"},
        {"algorithm", "ring@1m", "not a range"},
        {"algorithm", "ring@2m-1m", "is empty"},
        {"algorithm", "ring@x-1m", "not a size"},
        {"algorithm", "ring/mesh", "only hierarchical"},
        {"algorithm", "hierarchical/ahc", "the level \"ahc\" is not one of: auto, ring"},
        {"algorithm", "hierarchical/ring/ring/ring/ring", "at most three"},
        {"route", "gpu", "auto, device, all"},
        {"report", "2", "on, all"},
        {"enable", "yes please", "0, 1"},
        {"small_bytes", "-1", "not a size"},
        {"small_bytes", "1.5m", "not a size"},
        {"small_bytes", "1 2", "not a size"},
        {"small_bytes", "99999999999999999999", "too large"},
        {"small_bytes", "16777216t", "too large"},
        {"scratch_bytes", "64", "from 1 MiB to 4 GiB"},
        {"tile_bytes", "1", "from 1 KiB to 1 GiB; or auto"},
        {"channels", "0", "from 1 to 32, nor auto"},
        {"priority", "high", "whole number"},
        {"rdma_latency", "nan", "not a number"},
        {"rdma_bandwidth", "0", "not a number"},
        {"rdma_bandwidth", "1,5", "not a number"},
        {"priority", "99999999999999999999", "whole number"},
        {"timeout", "1e999", "not a number"},
        {"timeout", "-1", "nor 0"},
        {"exclude", "^han", "component names"},
    };
    for (int i = 0; i < LENGTH(cases); i++) {
        assert_false(setting_apply(setting_named(cases[i][0]), cases[i][1], &settings));
        string_t quoted = {""};
        string_add(&quoted, "coll_gpuring_%s=\"%s\"", cases[i][0], cases[i][1]);
        if (strstr(error_cause(), quoted.text) == NULL ||
            strstr(error_cause(), cases[i][2]) == NULL) {
            fail_msg("expected \"%s\" in: %s", cases[i][2], error_cause());
        }
    }
}

static void too_many_rules(void **state)
{
    (void)state;
    char text[3 * (MAX_RULES + 1) + 1] = "";
    for (size_t i = 0; i <= MAX_RULES; i++) {
        accept("algorithm", text);
        memcpy(text + 3 * i, "nb,", sizeof "nb,");
    }
    assert_false(setting_apply(setting_named("algorithm"), text, &settings));
    assert_non_null(strstr(error_cause(), "more than 64 rules"));
}

static void overlong_text(void **state)
{
    (void)state;
    char text[4098] = "";
    memset(text, 'a', sizeof text - 2);
    accept("pod", text);
    text[sizeof text - 2] = 'a';
    assert_false(setting_apply(setting_named("pod"), text, &settings));
    assert_non_null(strstr(error_cause(), "aaa...\": it is longer than 4096 characters"));
}

static void only_shared_values_are_compared(void **state)
{
    (void)state;
    const fingerprints_t usual = settings.fingerprints;
    accept("report", "1");
    accept("scratch_bytes", "131072K");
    assert_string_equal(fingerprints_compare(&usual, &settings.fingerprints).text, "");
    accept("algorithm", "ring");
    accept("rdma_latency", "15");
    assert_string_equal(fingerprints_compare(&usual, &settings.fingerprints).text,
                        "coll_gpuring_algorithm, coll_gpuring_rdma_latency");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(defaults, reset),
        cmocka_unit_test_setup(sizes, reset),
        cmocka_unit_test_setup(rules_apply_by_collective_and_size, reset),
        cmocka_unit_test_setup(rules_apply_by_layout_and_memory, reset),
        cmocka_unit_test_setup(rules_for_variable_counts, reset),
        cmocka_unit_test_setup(quotes_and_comments_do_not_count, reset),
        cmocka_unit_test_setup(levels_are_innermost_first, reset),
        cmocka_unit_test_setup(bad_values_are_quoted_and_explained, reset),
        cmocka_unit_test_setup(too_many_rules, reset),
        cmocka_unit_test_setup(overlong_text, reset),
        cmocka_unit_test_setup(only_shared_values_are_compared, reset),
    };
    return cmocka_run_group_tests_name("settings", tests, NULL, NULL);
}
