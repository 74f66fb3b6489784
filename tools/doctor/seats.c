#include "seats.h"

#include <stdio.h>

#include "support/array.h"

enum {
    MOST_ROWS = 64
};

/* As "3 mapped, 4 bounced". */
static string_t count_paths(const inquiries_t *component, MPI_Comm comm)
{
    static const char *const names[] = {"mapped", "direct", "bounced", "relayed"};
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

seat_t *gather_seats(MPI_Comm comm, const device_t *device)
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

static void print_row(const char *rank, const char *host, int host_width, const char *gpu,
                      int gpu_width, const char *const rest[3])
{
    printf("%5s  %-*s  %-*s  %-6s  %-10s  %s\n", rank, host_width, host, gpu_width, gpu, rest[0],
           rest[1], rest[2]);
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
    return seat->gpu.lacks_nvlink ? "PCIe" : "NVLink";
}

void print_seats(const seat_t *seats)
{
    if (own_rank() > 0) {
        return;
    }
    const int rows = MIN(all_ranks(), MOST_ROWS);
    int host_width = (int)strlen("host");
    int gpu_width = 0;
    for (int rank = 0; rank < rows; rank++) {
        host_width = MAX(host_width, (int)strlen(seats[rank].host));
        gpu_width = MAX(gpu_width, (int)strlen(describe_gpu(&seats[rank]).text));
    }
    printf("\n");
    print_row("rank", "host", host_width, "GPU", gpu_width,
              (const char *[]){"link", "network", "paths to its peers"});
    for (int rank = 0; rank < rows; rank++) {
        const seat_t *seat = &seats[rank];
        print_row(string_of("%d", rank).text, seat->host, host_width, describe_gpu(seat).text,
                  gpu_width,
                  (const char *[]){link_of(seat), seat->network,
                                   seat->paths[0] != '\0' ? seat->paths : "-"});
    }
    if (rows < all_ranks()) {
        printf("  and %d more ranks\n", all_ranks() - rows);
    }
}
