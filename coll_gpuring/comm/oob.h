/* Short messages through Open MPI's point-to-point layer, which no application can receive. */
#ifndef GPURING_COMM_OOB_H
#define GPURING_COMM_OOB_H

#include "ompi/ompi.h"
#include "support/array.h"

/* Open MPI's own tags begin at -7. Those that it hands out come round again, to libnbc. */
typedef enum {
    TAG_WIREUP = -3,
    TAG_AGREEMENT = -4,
    TAG_ALARM = -5
} tag_t;

typedef struct {
    ompi_request_t *request;
    int rank;
    void *incoming; /* NULL for a send */
} letter_t;

/* Those that are under way. Zeroed, it has none. */
typedef ARRAY(letter_t) letters_t;

bool letter_send(letters_t *letters, ompi_communicator_t *comm, tag_t tag, int rank,
                 const void *data, size_t bytes);
bool letter_expect(letters_t *letters, ompi_communicator_t *comm, tag_t tag, int rank, void *data,
                   size_t bytes);

/* Takes out all that are complete, and calls back for each that was expected, if there is a `read`.
 */
bool letters_collect(letters_t *letters, bool (*read)(void *context, const letter_t *letter),
                     void *context);

/* Leaves the last one to Open MPI, whose request would otherwise keep the communicator alive. */
void letters_forget_last(letters_t *letters);

/* Likewise all. Returns whether there were none, for otherwise their data must stay for ever. */
bool letters_forget(letters_t *letters);

void letters_mark_ranks(const letters_t *letters, bool *marked);

#endif
