#include "wireup/connection.h"

#include <assert.h>
#include <sys/uio.h>
#include <unistd.h>

#include "ompi/selection.h"
#include "settings/current.h"
#include "state/context.h"
#include "support/clock.h"
#include "support/error.h"
#include "support/log.h"

enum {
    MOST_ROUNDS = 40
};

static const double round_seconds = 0.1;

/* A pair's verdict is the later of its two reports in this list. */
typedef enum {
    PROBE_HEARD,
    PROBE_AWAITED,
    UNREACHABLE,
    MEMORY_IS_CLOSED,
    RELEASES_DIFFER,
    FABRIC_IS_FASTER,
    NOT_STARTED,
} report_t;

static const char *const reasons[] = {
    [PROBE_AWAITED] = "UCX's connection to a peer carries no data: check the firewall",
    [UNREACHABLE] = "UCX cannot reach a peer",
    [MEMORY_IS_CLOSED] = "ranks of a node may not read each other's memory, as UCX would",
    [RELEASES_DIFFER] = "ranks of a node have different releases of UCX",
    [FABRIC_IS_FASTER] = "UCX has only TCP, and Open MPI has a faster network",
    [NOT_STARTED] = "UCX could not start on a rank",
};

/* A rank's first note. Each later one is a report_t. */
typedef struct {
    bool has_ucx, has_cuda, sockets, has_fabric;
    uint32_t release;
    uint64_t pid, name_address; /* where a peer in the node should find the process's name */
    char ucx[];
} address_t;

typedef struct connection {
    LIST_ENTRY(connection) link;
    peer_t *peer;
    bool has_sent_address, has_tried;
    address_t *address; /* the peer's; NULL until it has come */
    report_t finding;   /* this rank's, so far */

    int reports_sent, reports_received;
    report_t sent, received[2]; /* by round, since the peer may be one ahead */
    double round_start;
} connection_t;

bool network_is_ucx(void)
{
    return settings.transport == TRANSPORT_UCX ||
           (settings.transport == TRANSPORT_AUTO && pml_is("ucx"));
}

static void rule_out(peer_t *peer, const char *reason)
{
    peer->ucx = UCX_RULED_OUT;
    peer->why_relayed = reason;
}

void connection_prepare(peer_t *peer)
{
    if (peer->in_node) {
        peer->host_data_takes_ucx = settings.transport == TRANSPORT_UCX;
        return;
    }
    peer->host_data_takes_ucx = network_is_ucx();
    peer->relay_is_socket = pml_is("ob1") && !pml_has_fabric();
    if (settings.transport == TRANSPORT_PML) {
        rule_out(peer, "coll_gpuring_transport is pml");
    } else if (settings.transport == TRANSPORT_AUTO && pml_is("cm")) {
        /* A device that UCX knows may be for storage, or work only through libfabric. */
        rule_out(peer, "Open MPI has a faster network, under pml/cm");
    }
}

/* Makes it if there is none. NULL on failure. */
static connection_t *connection_to(connections_t *connections, int rank)
{
    connection_t *connection;
    LIST_FOREACH (connection, &connections->under_way, link) {
        if (connection->peer->rank == rank) {
            return connection;
        }
    }
    connection = allocate(1, sizeof *connection);
    if (connection != NULL) {
        connection->peer = connections->team->peers[rank];
        assert(connection->peer != NULL); /* it has been greeted, or it could not name the team */
        connection->peer->ucx = UCX_WANTED;
        LIST_INSERT_HEAD(&connections->under_way, connection, link);
    }
    return connection;
}

static bool on_note(void *connections, int rank, const void *note, size_t bytes)
{
    connection_t *connection = connection_to(connections, rank);
    if (connection == NULL) {
        return false;
    }
    if (connection->address != NULL) {
        assert(bytes == sizeof(report_t));
        memcpy(&connection->received[connection->reports_received++ % 2], note, bytes);
        return true;
    }
    connection->address = allocate(1, bytes);
    if (connection->address == NULL) {
        return false;
    }
    memcpy(connection->address, note, bytes);
    return true;
}

static bool send_address(connections_t *connections, connection_t *connection)
{
    const worker_t *worker = connections->team->worker;
    const bool has_ucx = context_start_transport();
    const address_kind_t kind = connection->peer->in_node ? ADDRESS_IN_NODE : ADDRESS_NETWORK;
    const size_t bytes = sizeof(address_t) + worker->address_bytes[kind];
    address_t *address = allocate(1, bytes);
    if (address == NULL) {
        return false;
    }
    if (has_ucx) {
        *address = (address_t){true,
                               worker_supports_cuda(worker),
                               worker->sockets,
                               pml_has_fabric(),
                               ucx_minor_version(),
                               (uint64_t)getpid(),
                               (uintptr_t)&worker->process};
        memcpy(address->ucx, worker->address[kind], worker->address_bytes[kind]);
    }
    connection->has_sent_address = true;
    const bool is_sent =
        relay_send_note(connections->relay, connection->peer->rank, address, bytes);
    free(address);
    return is_sent;
}

/* If the peer's memory is closed, UCX would end the process in its first long message. */
static bool may_read_memory(const connection_t *connection)
{
    uint64_t name = 0;
    const struct iovec here = {&name, sizeof name};
    const struct iovec there = {(void *)connection->address->name_address, sizeof name};
    return process_vm_readv((pid_t)connection->address->pid, &here, 1, &there, 1, 0) ==
               sizeof name &&
           name == connection->peer->endpoint->process;
}

static report_t try_to_connect(const connection_t *connection)
{
    const address_t *theirs = connection->address;
    endpoint_t *endpoint = connection->peer->endpoint;
    const worker_t *worker = endpoint->worker;
    if (worker->handle == NULL || !theirs->has_ucx) {
        return NOT_STARTED;
    }
    if (connection->peer->in_node) {
        if (theirs->release != ucx_minor_version()) {
            return RELEASES_DIFFER; /* they would crash each other */
        }
        if (!may_read_memory(connection)) {
            return MEMORY_IS_CLOSED;
        }
    } else if (settings.transport == TRANSPORT_AUTO && theirs->has_fabric && pml_has_fabric() &&
               (theirs->sockets || worker->sockets)) {
        return FABRIC_IS_FASTER;
    }
    return endpoint_connect(endpoint, theirs->ucx) && probe_send(endpoint) ? PROBE_AWAITED
                                                                           : UNREACHABLE;
}

static bool conclude(const connection_t *connection, report_t verdict)
{
    peer_t *peer = connection->peer;
    const worker_t *worker = peer->endpoint->worker;
    if (verdict == PROBE_HEARD) {
        peer->ucx = UCX_CONNECTED;
        peer->ucx_has_cuda = connection->address->has_cuda;
        peer->ucx_is_socket = !peer->in_node && (connection->address->sockets || worker->sockets);
        return true;
    }
    rule_out(peer, reasons[verdict]);
    LOG(VERBOSE_START, "data to and from rank %d is relayed, since %s", peer->rank,
        peer->why_relayed);
    if (verdict == FABRIC_IS_FASTER) {
        return true;
    }
    peer->endpoint->is_unreachable = true;
    if (settings.strict) {
        return FAIL(
            "coll_gpuring_strict forbids relaying data through Open MPI, to or from rank %d: %s",
            peer->rank, worker->handle != NULL ? peer->why_relayed : gpuring.ucx_failure.text);
    }
    return true;
}

static void end_connection(connection_t *connection)
{
    LIST_REMOVE(connection, link);
    free(connection->address);
    free(connection);
}

/* A rank that still awaits the probe sends its report only at the round's end. */
static bool report_if_due(connections_t *connections, connection_t *connection, bool *busy)
{
    const endpoint_t *endpoint = connection->peer->endpoint;
    if (connection->finding == PROBE_AWAITED && endpoint->status != UCS_OK) {
        connection->finding = UNREACHABLE;
    } else if (connection->finding == PROBE_AWAITED && endpoint->has_been_heard) {
        connection->finding = PROBE_HEARD;
    }
    if (connection->finding == PROBE_AWAITED &&
        clock_seconds() - connection->round_start < round_seconds) {
        return true;
    }
    *busy = true;
    connection->round_start = clock_seconds();
    connection->sent = connection->finding;
    connection->reports_sent++;
    return relay_send_note(connections->relay, connection->peer->rank, &connection->sent,
                           sizeof connection->sent);
}

/* Frees the connection's record once there is a verdict. */
static bool advance(connections_t *connections, connection_t *connection, bool *busy)
{
    if (connection->peer->endpoint == NULL) {
        return true; /* the peer has ended the handshake first */
    }
    if (!connection->has_sent_address && !send_address(connections, connection)) {
        return false;
    }
    if (connection->address == NULL) {
        return true;
    }
    if (!connection->has_tried) {
        connection->has_tried = true;
        connection->finding = try_to_connect(connection);
        connection->round_start = clock_seconds();
    }
    const int rounds = connection->reports_sent;
    if (connection->reports_received < rounds) {
        return true;
    }
    const report_t verdict =
        rounds > 0 ? MAX(connection->sent, connection->received[(rounds - 1) % 2]) : PROBE_AWAITED;
    if (verdict == PROBE_AWAITED && rounds < MOST_ROUNDS) {
        return report_if_due(connections, connection, busy);
    }
    *busy = true;
    const bool ok = conclude(connection, verdict);
    end_connection(connection);
    return ok;
}

static bool begin_wanted(connections_t *connections)
{
    team_t *team = connections->team;
    team->wants_connections = false;
    for (int rank = 0; rank < team->size; rank++) {
        const peer_t *peer = team->peers[rank];
        if (peer != NULL && peer->ucx == UCX_WANTED && connection_to(connections, rank) == NULL) {
            return false;
        }
    }
    return true;
}

/* UCX is hushed, since the verdict names a failure better than its messages do. */
static bool poll_for_probes(worker_t *worker)
{
    if (worker->handle == NULL) {
        return true;
    }
    bool busy = false;
    ucx_hush();
    const bool ok = transport_progress(worker, &busy);
    ucx_unhush();
    return ok;
}

bool connections_progress(connections_t *connections, bool *busy)
{
    assert(engine_is_held());
    team_t *team = connections->team;
    if (connections->relay == NULL) {
        if (!team->has_unlinked_peers && !team->wants_connections) {
            return true;
        }
        connections->relay = relay_create(connections->comm, team, on_note, connections);
    }
    if (connections->relay == NULL || !relay_progress(connections->relay, busy)) {
        return false;
    }
    if (team->wants_connections && !begin_wanted(connections)) {
        return false;
    }
    if (!LIST_EMPTY(&connections->under_way) && !poll_for_probes(team->worker)) {
        return false;
    }
    for (connection_t *connection = LIST_FIRST(&connections->under_way), *next; connection != NULL;
         connection = next) {
        next = LIST_NEXT(connection, link);
        if (!advance(connections, connection, busy)) {
            return false;
        }
    }
    return true;
}

void connections_release(connections_t *connections)
{
    for (connection_t *connection = LIST_FIRST(&connections->under_way), *next; connection != NULL;
         connection = next) {
        next = LIST_NEXT(connection, link);
        end_connection(connection);
    }
    relay_destroy(connections->relay);
}
