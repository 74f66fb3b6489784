/*
 * Two ranks meet when a plan first joins them, and swap greetings. In a node they then swap the
 * names of their link's halves, and whether they could attach them, so that both use the link or
 * neither does. All functions need the engine locked.
 */
#ifndef GPURING_COMM_MEETING_H
#define GPURING_COMM_MEETING_H

#include "comm/oob.h"
#include "settings/settings.h"
#include "transport/team.h"

typedef struct {
    uint64_t process, team;
    uint64_t pod, node; /* as in place_t */
    fingerprints_t settings;
} greeting_t;

/* A communicator's. It must stay in place. */
typedef struct {
    ompi_communicator_t *comm; /* the private one */
    team_t *team;
    greeting_t greeting; /* this rank's */
    LIST_HEAD(, meeting) under_way;
} meetings_t;

void meetings_init(meetings_t *meetings, ompi_communicator_t *comm, team_t *team);

/* Begins to meet a peer, once. The peer must do the same, at some time. */
bool meeting_begin(meetings_t *meetings, peer_t *peer);

/* A peer has been met once it has an endpoint. */
bool meetings_progress(meetings_t *meetings);

void meetings_mark_awaited(const meetings_t *meetings, bool *awaited);

/* After a failure: stops waiting for messages. */
void meetings_abandon(meetings_t *meetings);

#endif
