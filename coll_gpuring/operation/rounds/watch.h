/*
 * The watchdog of rounds on streams. While a round waits, the program may be anywhere, most likely
 * in cudaStreamSynchronize. So a thread reads what the kernels report, tells the peers how far this
 * rank has come, and warns or ends the wait. It calls neither CUDA nor Open MPI, and no round needs
 * it to advance. It runs only while there are such requests.
 */
#ifndef GPURING_OPERATION_ROUNDS_WATCH_H
#define GPURING_OPERATION_ROUNDS_WATCH_H

#include "call/call.h"
#include "cuda/round.h"
#include "engine/arrivals.h"

typedef struct round_watch round_watch_t;

/* All three must outlast it. NULL on failure. */
round_watch_t *round_watch_open(const call_t *call, const arrivals_t *arrivals,
                                round_status_t *status);

/* Once no round is queued. Accepts NULL. */
void round_watch_close(round_watch_t *watch);

/* Looks again whether the communicator's errors are fatal. An ended round then stops the job. */
void round_watch_note_handler(round_watch_t *watch);

/* Ends its rounds, on all ranks, with this thread's error. */
void round_watch_end(round_watch_t *watch);

/* Fails, with the cause, once they have been ended. */
bool round_watch_check(round_watch_t *watch);

/*
 * In MPI_Finalize, for the requests that were not freed, of one communicator or with NULL of all:
 * waits for their rounds, or else ends them.
 */
void round_watches_finish(const module_t *module);

#endif
