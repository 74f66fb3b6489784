/*
 * A call can be complete here while UCX still owes a peer an acknowledgement, or the end of a
 * message. So after a call, Open MPI's progress loop keeps polling the worker, ever more rarely.
 * It polls the relays too, which must turn down the offers of a failed call.
 */
#ifndef GPURING_WIREUP_LINGER_H
#define GPURING_WIREUP_LINGER_H

/* With the engine locked. */
void linger_begin(void);

void linger_end(void);

#endif
