#include "seats.h"

#include <stdio.h>

#include "support/array.h"

enum {
    MOST_ROWS = 64
};

/* As "3 mapped, 4 bounced". */
static string_t count_paths(const inquiries_t *component, MPI_Comm comm)
{
    static const char *const names[] = {"mapped", "direct", "bounced", "relayed", "shared"};
    int counts[LENGTH(names)] = {0};
    for (int rank = 0; rank < all_ranks(); rank++) {
        findings_t findings;
        component->about_peer(comm, rank, &findings);
        for (int i = 0; findings.path != NULL && i < LENGTH(names); i++) {
            counts[i] += strcmp(findings.path, names[i]) == 0;
        }
    }
    string_t list = {""};
    for (int i = 0; i < LENGTH(names); i++) {
        if (counts[i] > 0) {
            string_list(&list, string_of("%d %s", counts[i], names[i]).text);
        }
    }
    return list;
}

seat_t *gather_seats(MPI_Comm comm, const device_t *device, const nic_usage_t *nics)
{
    const inquiries_t *component = find_component();
    findings_t findings;
    component->about_peer(comm, 0, &findings);
    seat_t own = {.gpu = component->about_gpu(), .network = "Open MPI's"};
    int length;
    MPI_Get_processor_name(own.host, &length);
    own.gpu.gpus_in_node = MAX(own.gpu.gpus_in_node, device->count);
    memcpy(own.model, device->name, MIN(sizeof own.model, sizeof device->name));
    if (findings.ucx_version != NULL) {
        snprintf(own.network, sizeof own.network, "%d x %s", MAX(findings.nics, 1),
                 findings.has_only_tcp ? "TCP" : "RDMA");
    }
    if (nics->nearest >= 0) {
        snprintf(own.nearest_nic, sizeof own.nearest_nic, "%.40s",
                 port_name(&nics->ports.items[nics->nearest]).text);
    }
    snprintf(own.used_nics, sizeof own.used_nics, "%.90s",
             list_ports(&nics->ports, nics->is_used).text);
    snprintf(own.paths, sizeof own.paths, "%.90s", count_paths(component, comm).text);

    seat_t *seats = must_allocate(all_ranks(), sizeof *seats);
    MPI_Allgather(&own, sizeof own, MPI_BYTE, seats, sizeof own, MPI_BYTE, MPI_COMM_WORLD);
    return seats;
}

static bool have_one_gpu(const seat_t *a, const seat_t *b)
{
    return a->gpu.identity != 0 && a->gpu.identity == b->gpu.identity &&
           strcmp(a->host, b->host) == 0;
}

string_t ranks_on_own_gpu(const seat_t *seats)
{
    bool *shares = must_allocate(all_ranks(), sizeof *shares);
    for (int rank = 0; rank < all_ranks(); rank++) {
        shares[rank] = rank != own_rank() && have_one_gpu(&seats[rank], &seats[own_rank()]);
    }
    const string_t list = list_ranks(shares, all_ranks());
    free(shares);
    return list;
}

static int gpus_in_use(const seat_t *seats, const char *host)
{
    int gpus = 0;
    for (int rank = 0; rank < all_ranks(); rank++) {
        bool is_first = seats[rank].gpu.identity != 0 && strcmp(seats[rank].host, host) == 0;
        for (int before = 0; is_first && before < rank; before++) {
            is_first = !have_one_gpu(&seats[before], &seats[rank]);
        }
        gpus += is_first;
    }
    return gpus;
}

verdict_t check_placement(const seat_t *seats)
{
    const seat_t *own = &seats[own_rank()];
    const int idle = own->gpu.gpus_in_node - gpus_in_use(seats, own->host);
    if (ranks_on_own_gpu(seats).text[0] == '\0' || idle <= 0) {
        return (verdict_t){.level = UNSAID};
    }
    return verdict_of(
        WARNING,
        string_of("the GPU at %s is shared, while %d of the %d on %s %s idle", own->gpu.bus_id,
                  idle, own->gpu.gpus_in_node, own->host, idle == 1 ? "is" : "are"),
        "Ranks take turns on a shared GPU. Look at CUDA_VISIBLE_DEVICES, and at how\n"
        "the launcher binds GPUs. A program should choose its GPU by its local rank.");
}

static string_t describe_gpu(const seat_t *seat)
{
    return seat->gpu.identity != 0 ? string_of("%s %s", seat->gpu.bus_id, seat->model)
                                   : string_of("none");
}

static const char *link_of(const seat_t *seat)
{
    if (seat->gpu.identity == 0) {
        return "-";
    }
    if (seat->gpu.clique_size == 0 || seat->gpu.clique_size >= MAX(seat->gpu.gpus_in_node, 2)) {
        return "NVLink";
    }
    return seat->gpu.clique_size == 1 ? "PCIe" : "both";
}

static string_t or_dash(const char *text)
{
    return string_of("%s", text[0] != '\0' ? text : "-");
}

typedef struct {
    string_t cells[8];
} row_t;

/* Rank -1 has the headings. */
static row_t row_of(const seat_t *seats, int rank)
{
    if (rank < 0) {
        return (row_t){{{"rank"},
                        {"host"},
                        {"GPU"},
                        {"link"},
                        {"network"},
                        {"nearest NIC"},
                        {"NICs used"},
                        {"paths to its peers"}}};
    }
    const seat_t *seat = &seats[rank];
    return (row_t){{string_of("%4d", rank), or_dash(seat->host), describe_gpu(seat),
                    or_dash(link_of(seat)), or_dash(seat->network), or_dash(seat->nearest_nic),
                    or_dash(seat->used_nics), or_dash(seat->paths)}};
}

void print_seats(const seat_t *seats)
{
    if (own_rank() > 0) {
        return;
    }
    const int rows = MIN(all_ranks(), MOST_ROWS);
    int widths[LENGTH(((row_t *)NULL)->cells)] = {0};
    for (int rank = -1; rank < rows; rank++) {
        const row_t row = row_of(seats, rank);
        for (int i = 0; i < LENGTH(widths) - 1; i++) {
            widths[i] = MAX(widths[i], (int)strlen(row.cells[i].text));
        }
    }
    printf("\n");
    for (int rank = -1; rank < rows; rank++) {
        const row_t row = row_of(seats, rank);
        for (int i = 0; i < LENGTH(widths); i++) {
            printf("%s%-*s", i > 0 ? "  " : " ", widths[i], row.cells[i].text);
        }
        printf("\n");
    }
    if (rows < all_ranks()) {
        printf("  and %d more ranks\n", all_ranks() - rows);
    }
}
