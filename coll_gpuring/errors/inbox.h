/* Receives the other ranks' notices (notices.h), and acts on them. These need the engine locked. */
#ifndef GPURING_ERRORS_INBOX_H
#define GPURING_ERRORS_INBOX_H

#include "state/module.h"

/* While a communicator is created, and destroyed. */
void notices_attach(module_t *module);
void notices_detach(module_t *module);

/* Reads and answers the notices that have arrived on MPI_COMM_WORLD. */
void notices_poll(void);

/* Reads one on a communicator that carries its own. */
void notices_poll_own(module_t *module);

#endif
