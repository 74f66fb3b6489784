/*
 * Moves a task's spans through cells (node/cells.h), to and from peers in the node if either of
 * the two has its buffers on the host.
 *
 * A sender fills a cell only once its reader has opened the cycle that reads it. So a cell never
 * waits for another call or another rank, and a few serve all of a process's calls without
 * deadlock.
 */
#ifndef GPURING_ENGINE_SHARED_PATH_H
#define GPURING_ENGINE_SHARED_PATH_H

#include "engine/cycle.h"

/* The cycle that is being opened reads from that peer, by whatever carrier. */
void shared_path_invite(const pipeline_t *pipeline, int peer);

/* Takes a send of any length. It finishes when all its data is in cells. */
void shared_path_queue(pipeline_t *pipeline, int peer, transfer_t *transfer);

/* Gives each reader that is ready for it one more cell. */
bool shared_path_send(pipeline_t *pipeline, bool *busy);

/* Leaves the next cell that a peer has lent in `message`, or NULL. */
bool shared_path_receive(arrivals_t *arrivals, int peer, message_t **message);

/* After an error: finishes the sends that are waiting. */
void shared_path_cancel(pipeline_t *pipeline);

#endif
