/* The listings have the format of ucp_context_print_info, and the names of UCX's transports. */
#include "unit.h"

#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "doctor/sysfs.h"

#define START                                                   \
    "#\n# UCP context\n#\n"                                     \
    "#     component 0  :  self\n"                              \
    "#     component 1  :  tcp\n"                               \
    "#\n"                                                       \
    "#            md 0  :  component 0  self \n"                \
    "#            md 1  :  component 1  tcp \n"                 \
    "#\n"                                                       \
    "#      resource 0  :  md 0  dev 0  flags -- self/memory\n" \
    "#      resource 1  :  md 1  dev 1  flags -- tcp/lo\n"

static void expect_nics(const char *listing, int rdma, int tcp, uint64_t domains)
{
    char copy[4096];
    assert_true(snprintf(copy, sizeof copy, "%s", listing) < (int)sizeof copy);
    const nics_t nics = nics_from_listing(copy);
    assert_int_equal(nics.rdma, rdma);
    assert_int_equal(nics.tcp, tcp);
    assert_int_equal(nics.rdma_domains, domains);
}

static void ethernet_counts_without_the_loopback_device(void **state)
{
    (void)state;
    expect_nics(START "#      resource 2  :  md 1  dev 2  flags -- tcp/eth0\n"
                      "#      resource 3  :  md 1  dev 3  flags -- tcp/lom1\n"
                      "#      resource 4  :  md 2  dev 0  flags -- sysv/memory\n#\n",
                0, 2, 0);
}

static void a_port_counts_once_whatever_else_lists_it(void **state)
{
    (void)state;
    expect_nics(START "#      resource 2  :  md 1  dev 2  flags -- tcp/ib0\n"
                      "#      resource 3  :  md 4  dev 3  flags -- cuda_ipc/cuda\n"
                      "#      resource 4  :  md 5  dev 4  flags -- dc_mlx5/mlx5_0:1\n"
                      "#      resource 5  :  md 5  dev 4  flags -- rc_verbs/mlx5_0:1\n"
                      "#      resource 6  :  md 5  dev 4  flags -- rc_mlx5/mlx5_0:1\n"
                      "#      resource 7  :  md 5  dev 4  flags a- ud_mlx5/mlx5_0:1\n"
                      "#      resource 8  :  md 5  dev 5  flags -- rc_gda/cuda0-mlx5_0:1\n"
                      "#      resource 9  :  md 6  dev 6  flags -- rc_mlx5/mlx5_1:1\n"
                      "#      resource 10 :  md 6  dev 7  flags -- rc_gda/cuda1-mlx5_1:1\n"
                      "#      resource 11 :  md 7  dev 4  flags -- gga_mlx5/mlx5_0:1\n"
                      "#      resource 12 :  md 8  dev 6  flags -- gga_mlx5/mlx5_1:1\n#\n",
                2, 1, 1 << 5 | 1 << 6);
}

static void ports_whose_names_begin_alike_differ(void **state)
{
    (void)state;
    expect_nics(START "#      resource 2  :  md 9  dev 2  flags -- rc_verbs/mlx4_0:1\n"
                      "#      resource 3  :  md 9  dev 3  flags -- rc_verbs/mlx4_0:10\n"
                      "#      resource 4  :  md 40 dev 4  flags -- ud_verbs/mlx4_1:1\n#\n",
                3, 0, 1 << 9 | UINT64_C(1) << 40);
}

static void efa_is_rdma(void **state)
{
    (void)state;
    expect_nics(START "#      resource 2  :  md 3  dev 2  flags -- srd/rdmap16s27:1\n"
                      "#      resource 3  :  md 3  dev 2  flags -- ud_verbs/rdmap16s27:1\n"
                      "#      resource 4  :  md 4  dev 3  flags -- srd/rdmap32s27:1\n#\n",
                2, 0, 1 << 3 | 1 << 4);
}

static void other_text_names_no_nic(void **state)
{
    (void)state;
    expect_nics("", 0, 0, 0);
    expect_nics("resource\n# resource 1 : rc_mlx5/mlx5_0:1\n# resource 2 : md 64 rc_mlx5/mlx5_0:1\n"
                "# resource 3 : md 1 /",
                0, 0, 0);
}

static int endpoints_for(const char *listing, int ranks)
{
    char copy[4096];
    assert_true(snprintf(copy, sizeof copy, "%s", listing) < (int)sizeof copy);
    const nics_t nics = nics_from_listing(copy);
    return nics_expected_endpoints(&nics, ranks);
}

static void without_dc_a_large_job_stays_within_rcs_limit(void **state)
{
    (void)state;
#define RC START "#      resource 2  :  md 5  dev 4  flags -- rc_verbs/mlx4_0:1\n"
    assert_int_equal(endpoints_for(RC, 100), 100);
    assert_int_equal(endpoints_for(RC, 1000), 256);
    assert_int_equal(
        endpoints_for(RC "#      resource 3  :  md 5  dev 4  flags -- dc_mlx5/mlx5_0:1\n", 1000),
        1000);
    assert_int_equal(endpoints_for(START, 1000), 1000);
}

static void make_folders_for(string_t path)
{
    for (char *slash = path.text; (slash = strchr(slash + 1, '/')) != NULL; *slash = '/') {
        *slash = '\0';
        (void)mkdir(path.text, S_IRWXU); /* it may be there already */
    }
}

static void write_file(string_t path, const char *text)
{
    make_folders_for(path);
    FILE *file = fopen(path.text, "w");
    assert_non_null(file);
    assert_true(fputs(text, file) >= 0 && fclose(file) == 0);
}

static void add_port(const char *folder, const char *device, int port, const char *state)
{
    write_file(string_of("%s/%s/ports/%d/state", folder, device, port), state);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void the_machines_ports_count_if_active_and_selected(void **state)
{
    (void)state;
    char folder[] = "/tmp/gpuring-nics-XXXXXX";
    assert_non_null(mkdtemp(folder));
    assert_int_equal(nics_count_rdma_ports(folder, NULL), 0);
    add_port(folder, "mlx5_1", 1, "4: ACTIVE\n");
    add_port(folder, "mlx5_1", 2, "1: DOWN\n");
    add_port(folder, "mlx5_10", 1, "4: ACTIVE\n");
    add_port(folder, "mlx5_2", 1, "4: ACTIVE\n");
    assert_int_equal(nics_count_rdma_ports(folder, NULL), 3);
    assert_int_equal(nics_count_rdma_ports(folder, "all"), 3);
    assert_int_equal(nics_count_rdma_ports(folder, "mlx5_1:1,mlx5_1:2,eth0"), 1);
    assert_int_equal(nics_count_rdma_ports(folder, "^mlx5_1"), 2);
    assert_int_equal(nics_count_rdma_ports(folder, "eth0"), 0);
    assert_int_equal(nftw(folder, remove_entry, 4, FTW_DEPTH), 0);
}

/* The first GPU shares a switch with mlx5_1. The second shares only its socket with mlx5_2. */
static void the_nearest_nic_shares_the_gpus_switch_or_else_its_socket(void **state)
{
    (void)state;
    char sys[] = "/tmp/gpuring-sys-XXXXXX";
    assert_non_null(mkdtemp(sys));
    const char *const devices[][3] = {
        {"class/infiniband/mlx5_0/device", "pci0000:10/0000:10:01.0/0000:11:00.0", "0"},
        {"class/infiniband/mlx5_1/device", "pci0000:10/0000:10:02.0/0000:1a:00.0", "0"},
        {"class/infiniband/mlx5_2/device", "pci0000:80/0000:80:01.0/0000:81:00.0", "1"},
        {"bus/pci/devices/0000:1b:00.0", "pci0000:10/0000:10:02.0/0000:1b:00.0", "0"},
        {"bus/pci/devices/0000:c1:00.0", "pci0000:c0/0000:c0:01.0/0000:c1:00.0", "1"}};
    for (int i = 0; i < LENGTH(devices); i++) {
        const string_t link = string_of("%s/%s", sys, devices[i][0]);
        const string_t device = string_of("%s/devices/%s", sys, devices[i][1]);
        write_file(string_of("%s/numa_node", device.text), devices[i][2]);
        make_folders_for(link);
        assert_int_equal(symlink(device.text, link.text), 0);
    }
    const string_t folder = string_of("%s/class/infiniband", sys);
    for (int i = 0; i < 3; i++) {
        add_port(folder.text, string_of("mlx5_%d", i).text, 1, "4: ACTIVE\n");
    }
    write_file(string_of("%s/mlx5_1/ports/1/counters/port_xmit_data", folder.text), "1000\n");

    ports_t ports;
    uint64_t bytes;
    ports_find(&ports, folder.text, true, NULL);
    assert_int_equal(nearest_port(sys, &ports, "0000:1B:00.0"), 1);
    assert_int_equal(nearest_port(sys, &ports, "0000:C1:00.0"), 2);
    assert_int_equal(nearest_port(sys, &ports, "0000:99:00.0"), -1);
    assert_false(port_bytes_sent(sys, &ports.items[0], &bytes));
    assert_true(port_bytes_sent(sys, &ports.items[1], &bytes));
    assert_int_equal(bytes, 4000);
    assert_int_equal(nftw(sys, remove_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ethernet_counts_without_the_loopback_device),
        cmocka_unit_test(a_port_counts_once_whatever_else_lists_it),
        cmocka_unit_test(ports_whose_names_begin_alike_differ),
        cmocka_unit_test(without_dc_a_large_job_stays_within_rcs_limit),
        cmocka_unit_test(the_machines_ports_count_if_active_and_selected),
        cmocka_unit_test(the_nearest_nic_shares_the_gpus_switch_or_else_its_socket),
        cmocka_unit_test(efa_is_rdma),
        cmocka_unit_test(other_text_names_no_nic),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
