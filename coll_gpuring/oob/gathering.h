/* Gathers an item from every rank by out-of-band messages, without blocking: Bruck's allgather. */
#ifndef GPURING_OOB_GATHERING_H
#define GPURING_OOB_GATHERING_H

#include "oob/messages.h"

/* Zeroed, it has not begun. It must stay in place. */
typedef struct {
    ompi_communicator_t *comm; /* the private one */
    int tag;
    size_t item_bytes;
    char *items; /* this rank's, then those of the following ranks */
    int known;
    oob_messages_t oob;
    oob_message_t round[2]; /* the items of that list */
} gathering_t;

/* All ranks must do the same, and in the same order if they use a tag again. */
bool gathering_begin(gathering_t *gathering, ompi_communicator_t *comm, int tag, const void *own,
                     size_t item_bytes);

static inline bool gathering_has_begun(const gathering_t *gathering)
{
    return gathering->items != NULL;
}

bool gathering_progress(gathering_t *gathering, bool *is_complete);

/* Once it is complete. */
const void *gathering_item(const gathering_t *gathering, int rank);

/* Stops waiting for messages. */
void gathering_abandon(gathering_t *gathering);

/* It is then zeroed again. It calls nothing in Open MPI, which may have closed its PML by now. */
void gathering_end(gathering_t *gathering);

#endif
