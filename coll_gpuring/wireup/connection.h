/*
 * Connects two ranks through UCX when a call first needs that, by notes through the relay.
 *
 * A rank that wants the connection starts UCX and sends its address, and its peer answers in kind.
 * Each connects, and sends a probe. Then they swap reports, round by round, until both have heard
 * the other's probe, or one cannot connect, or the rounds have run out. So both come to the same
 * verdict, and a rank that is outside MPI for a while uses up none of the other's patience.
 *
 * A note must not outlive its communicator, whose context id another would inherit. So a rank asks
 * only a peer that is sure to answer, and a call that has had data through UCX awaits the verdict.
 *
 * All functions need the engine locked.
 */
#ifndef GPURING_WIREUP_CONNECTION_H
#define GPURING_WIREUP_CONNECTION_H

#include "wireup/relay.h"

/* A communicator's. It must stay in place. */
typedef struct {
    ompi_communicator_t *comm; /* the private one */
    team_t *team;
    relay_t *relay; /* NULL until a peer may need it */
    LIST_HEAD(, connection) under_way;
} connections_t;

/* Says what a peer that has been met may take, as far as the settings and the PML decide that. */
void connection_prepare(peer_t *peer);

/* Whether host data between nodes takes UCX rather than the relay. */
bool network_is_ucx(void);

/* It advances the relay too. Sets `busy` if anything happened. */
bool connections_progress(connections_t *connections, bool *busy);

/* Calls nothing in Open MPI, which may have closed its PML by now. */
void connections_release(connections_t *connections);

#endif
