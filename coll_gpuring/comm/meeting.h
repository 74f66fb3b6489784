/*
 * Two ranks meet when a plan first joins them. They swap greetings and then UCX addresses, each
 * tries to connect, and they swap the outcomes. So both take the same way: UCX, or else the relay.
 * In a node they also swap the names of their link's halves, and use it if both have attached it.
 * All functions need the engine locked.
 */
#ifndef GPURING_COMM_MEETING_H
#define GPURING_COMM_MEETING_H

#include "comm/relay.h"
#include "settings/settings.h"

typedef struct {
    uint64_t process, team;
    uint64_t pod, node; /* as in place_t */
    size_t address_bytes[ADDRESS_KINDS];
    bool has_ucx, ucx_has_cuda, sockets, wide_segments;
    bool pml_has_fabric;
    fingerprints_t settings;
} greeting_t;

/* A communicator's. It must stay in place. */
typedef struct {
    ompi_communicator_t *comm; /* the private one */
    team_t *team;
    greeting_t greeting; /* this rank's */
    LIST_HEAD(, meeting) under_way;
    relay_t *relay; /* NULL until a peer needs it */
} meetings_t;

void meetings_init(meetings_t *meetings, ompi_communicator_t *comm, team_t *team);

/* Whether this rank would rather use Open MPI's network than UCX's. */
bool prefers_fabric(const greeting_t *greeting);

/* Begins to meet a peer, once. The peer must do the same, at some time. */
bool meeting_begin(meetings_t *meetings, peer_t *peer);

/* A peer has been met once it has an endpoint. */
bool meetings_progress(meetings_t *meetings);

void meetings_mark_awaited(const meetings_t *meetings, bool *awaited);

/* After a failure: stops waiting for messages. */
void meetings_abandon(meetings_t *meetings);

#endif
