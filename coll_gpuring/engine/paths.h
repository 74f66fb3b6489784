/*
 * Chooses the path to and from each of a task's peers, and says why.
 *
 * | Buffers            | In the node    | Between nodes                              |
 * | both on GPUs       | a window       | UCX                                        |
 * | one on the host    | shared cells   | UCX from the GPU, and the relay to it      |
 * | both on the host   | shared cells   | the relay, or UCX if Open MPI runs on that |
 *
 * Cells also join two GPUs under different host bridges, where the model finds that faster.
 *
 * UCX also stands in for a window, and the relay for cells and for UCX. GPU data goes through UCX
 * directly if UCX can be given the GPU's memory, and is otherwise bounced through the host.
 */
#ifndef GPURING_ENGINE_PATHS_H
#define GPURING_ENGINE_PATHS_H

#include "engine/arrivals.h"

/*
 * Goes by what is known so far, and asks for the connections that are missing. Until a linked GPU
 * has arrived, it is taken to be mapped. Sets `changed` if the layout must be placed anew.
 */
bool paths_choose(const arrivals_t *arrivals, bool *changed);

/* Instead, for a fixed task, which has no use for any other path. */
void paths_assume_mapped(layout_t *layout);

/* Once its arrivals are settled: the index of a peer that is not mapped both ways, or -1. */
int paths_find_unmapped(const arrivals_t *arrivals);

/* Whether the peer's path is still open, because it depends on a connection through UCX. */
bool paths_await_ucx(const task_peer_t *peer);

/* Whether a peer has sent data through a connection whose handshake this rank has yet to end. */
bool paths_await_verdict(const layout_t *layout);

/* Whether UCX may be given this rank's GPU memory for that peer, as far as the peer's UCX goes. */
bool paths_may_give_gpu_memory(const task_t *task, const peer_t *member);

bool paths_are_all_mapped(const layout_t *layout);

/* Whether it has chosen that carrier for any peer. */
bool paths_use(const layout_t *layout, carrier_t carrier);

/*
 * Returns the paths that were taken, and leaves each with its peer, for gpuring-doctor. If one was
 * a slow path, sets `obstacle` to the reason.
 */
unsigned paths_note(const layout_t *layout, const char **obstacle);

/* As the report names it, for data of one direction that a carrier has moved. */
path_t path_through(carrier_t carrier, path_t placement);

/* For the log, of a peer with which some data goes through UCX. */
const char *paths_why_unmapped(const arrivals_t *arrivals, int index);

#endif
