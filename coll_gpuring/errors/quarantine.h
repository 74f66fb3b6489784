/*
 * Keeps the last few communicators alive that messages may still come to, although no call waits
 * for them: mostly those on which a call has failed. Otherwise Open MPI would give their context
 * ids to new communicators, which would get those messages.
 */
#ifndef GPURING_ERRORS_QUARANTINE_H
#define GPURING_ERRORS_QUARANTINE_H

#include "state/module.h"

/* Makes it the newest in quarantine. Nothing happens if its communicator is being destroyed. */
void quarantine_add(module_t *module);

/* Lets go of the oldest, which may destroy them. So the engine must not be locked. */
void quarantine_trim(void);

/* With the engine locked, for a communicator that MPI_Finalize destroys regardless. */
void quarantine_forget(module_t *module);

#endif
