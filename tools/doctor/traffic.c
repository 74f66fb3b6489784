#include "traffic.h"

#include "support/array.h"
#include "support/error.h"
#include "sysfs.h"

enum {
    SENT_BYTES = 16 << 20,
    LEAST_COUNTED_BYTES = SENT_BYTES / 16 /* less may be acknowledgements, or another job's */
};

static const char sys[] = "/sys";

string_t list_ports(const ports_t *ports, const bool *is_listed)
{
    string_t list = {""};
    for (int i = 0; i < ports->count; i++) {
        if (is_listed[i]) {
            string_add(&list, "%s%s", list.text[0] != '\0' ? "," : "",
                       port_name(&ports->items[i]).text);
        }
    }
    return list;
}

static bool read_counters(const ports_t *ports, uint64_t *bytes)
{
    bool are_read = ports->count > 0;
    for (int i = 0; are_read && i < ports->count; i++) {
        are_read = port_bytes_sent(sys, &ports->items[i], &bytes[i]);
    }
    return are_read;
}

/* The barrier shows that all data has left. */
static bool take_turn(MPI_Comm across, void *buffer, nic_usage_t *usage)
{
    uint64_t before[MOST_PORTS];
    uint64_t after[MOST_PORTS];
    const bool has_counters = read_counters(&usage->ports, before);
    if (!mpi_check(MPI_Allreduce(MPI_IN_PLACE, buffer, SENT_BYTES, MPI_BYTE, MPI_BOR, across)) ||
        !mpi_check(MPI_Barrier(across))) {
        return false;
    }
    usage->is_measured = has_counters && read_counters(&usage->ports, after);
    for (int i = 0; usage->is_measured && i < usage->ports.count; i++) {
        usage->is_used[i] = after[i] - before[i] >= LEAST_COUNTED_BYTES;
    }
    return true;
}

static bool measure(MPI_Comm comm, MPI_Comm node, memory_t memory, nic_usage_t *usage)
{
    int local_rank;
    int local_ranks;
    int nodes;
    MPI_Comm across;
    MPI_Comm_rank(node, &local_rank);
    MPI_Comm_size(node, &local_ranks);
    MPI_Comm_split(comm, local_rank, 0, &across);
    MPI_Comm_size(across, &nodes);
    void *buffer = NULL;
    bool ok = nodes == 1 || memory_allocate(memory, SENT_BYTES, &buffer);
    for (int turn = 0; turn < local_ranks; turn++) {
        MPI_Barrier(node);
        if (ok && nodes > 1 && turn == local_rank) {
            ok = take_turn(across, buffer, usage);
        }
    }
    MPI_Comm_free(&across);
    return memory_free(memory, buffer) && ok;
}

static verdict_t judge_node(MPI_Comm node, const nic_usage_t *usage, bool are_meant_for_data)
{
    bool is_used[MOST_PORTS];
    int ranks_measured;
    MPI_Allreduce(usage->is_used, is_used, MOST_PORTS, MPI_C_BOOL, MPI_LOR, node);
    MPI_Allreduce(&(int){usage->is_measured}, &ranks_measured, 1, MPI_INT, MPI_SUM, node);
    if (ranks_measured == 0) {
        return (verdict_t){.level = UNSAID};
    }
    bool is_idle[MOST_PORTS];
    int used = 0;
    for (int i = 0; i < usage->ports.count; i++) {
        is_idle[i] = !is_used[i];
        used += is_used[i];
    }
    const string_t busy = used > 0 ? list_ports(&usage->ports, is_used) : string_of("none of them");
    if (!are_meant_for_data || used >= MIN(usage->ports.count, ranks_measured)) {
        return verdict_of(FINE, string_of("data between nodes takes %s", busy.text), "");
    }
    return verdict_of(WARNING,
                      string_of("data between nodes leaves %s idle, and takes %s",
                                list_ports(&usage->ports, is_idle).text, busy.text),
                      "Give each rank its nearest NIC in UCX_NET_DEVICES, and look at\n"
                      "UCX_MAX_RNDV_RAILS. If a NIC is not meant for this, leave it out there.");
}

verdict_t check_nics(MPI_Comm comm, MPI_Comm node, memory_t memory, nic_usage_t *usage)
{
    const inquiries_t *component = find_component();
    findings_t findings;
    component->about_peer(comm, 0, &findings);
    const char *devices = getenv("UCX_NET_DEVICES");
    const bool has_rdma = findings.ucx_version != NULL && !findings.has_only_tcp;
    *usage = (nic_usage_t){0};
    ports_find(&usage->ports, string_of("%s/class/%s", sys, has_rdma ? "infiniband" : "net").text,
               has_rdma, devices);
    usage->nearest = nearest_port(sys, &usage->ports, component->about_gpu().bus_id);
    const bool is_measured = measure(comm, node, memory, usage);
    const string_t cause = string_of("%s", is_measured ? "" : error_cause());
    /* A node's Ethernet interfaces include that for its administration, unless they are named. */
    const bool are_named = devices != NULL && devices[0] != '^' && strcmp(devices, "all") != 0;
    const verdict_t verdict = judge_node(node, usage, has_rdma || are_named);
    return is_measured ? verdict : verdict_of(FAULT, cause, "");
}
