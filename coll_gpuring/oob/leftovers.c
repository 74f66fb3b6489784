#include "oob/leftovers.h"

#include <assert.h>

#include "state/context.h"
#include "support/error.h"

typedef struct leftover {
    LIST_ENTRY(leftover) link;
    const ompi_communicator_t *comm;
    void *memory;
    oob_messages_t messages;
    oob_message_t room[];
} leftover_t;

/* Nobody needs the statuses of these requests. */
static void free_complete_requests(oob_messages_t *pending)
{
    for (int i = pending->count - 1; i >= 0; i--) {
        if (REQUEST_COMPLETE(pending->items[i].request)) {
            ompi_request_free(&pending->items[i].request);
            pending->items[i] = pending->items[--pending->count];
        }
    }
}

static void give_up(oob_messages_t *pending, void *memory)
{
    const bool is_in_use = pending->count > 0;
    while (pending->count > 0) {
        ompi_request_free(&pending->items[--pending->count].request);
    }
    free_unless_in_use(memory, is_in_use);
}

void leave_messages(oob_messages_t *pending, ompi_communicator_t *comm, void *memory)
{
    free_complete_requests(pending);
    const size_t list_bytes = (size_t)pending->count * sizeof *pending->items;
    leftover_t *leftover = list_bytes > 0 ? malloc(sizeof *leftover + list_bytes) : NULL;
    if (leftover == NULL) {
        give_up(pending, memory);
        return;
    }
    *leftover = (leftover_t){.comm = comm, .memory = memory};
    memcpy(leftover->room, pending->items, list_bytes);
    leftover->messages = (oob_messages_t){leftover->room, pending->count, pending->count};
    pending->count = 0;
    engine_lock();
    LIST_INSERT_HEAD(&gpuring.leftovers, leftover, link);
    engine_unlock();
}

void abandon_messages(oob_messages_t *pending, ompi_communicator_t *comm, void *memory)
{
    oob_cancel_receives(pending);
    leave_messages(pending, comm, memory);
}

bool send_and_leave(ompi_communicator_t *comm, int tag, int rank, const void *data, size_t bytes)
{
    oob_message_t message = {.rank = rank, .data = allocate(1, bytes), .bytes = bytes};
    if (message.data == NULL) {
        return false;
    }
    if (bytes > 0) {
        memcpy(message.data, data, bytes);
    }
    if (!oob_post(&message, comm, tag)) {
        free(message.data);
        return false;
    }
    leave_messages(&(oob_messages_t){&message, 1, 1}, comm, message.data);
    return true;
}

static void destroy(leftover_t *leftover)
{
    LIST_REMOVE(leftover, link);
    give_up(&leftover->messages, leftover->memory);
    free(leftover);
}

void leftovers_poll(void)
{
    assert(engine_is_held());
    for (leftover_t *leftover = LIST_FIRST(&gpuring.leftovers), *next; leftover != NULL;
         leftover = next) {
        next = LIST_NEXT(leftover, link);
        free_complete_requests(&leftover->messages);
        if (leftover->messages.count == 0) {
            destroy(leftover);
        }
    }
}

void leftovers_cancel(const ompi_communicator_t *comm)
{
    assert(engine_is_held());
    leftover_t *leftover;
    LIST_FOREACH (leftover, &gpuring.leftovers, link) {
        if (leftover->comm == comm) {
            oob_cancel_receives(&leftover->messages);
            leftover->comm = NULL;
        }
    }
    leftovers_poll();
}

void leftovers_flush(void)
{
    leftovers_poll();
    for (leftover_t *leftover = LIST_FIRST(&gpuring.leftovers), *next; leftover != NULL;
         leftover = next) {
        next = LIST_NEXT(leftover, link);
        destroy(leftover);
    }
}

/*
 * A probe would call opal_progress, which may be what is destroying the communicator. The datatype
 * has a gap because pml/ob1 then truncates a longer message, rather than fetch it whole.
 */
int discard_unexpected(ompi_communicator_t *comm, int tag)
{
    static struct {
        short value;
        int index;
    } sink[2];
    oob_message_t message = {.is_receive = true};
    if (MCA_PML_CALL(irecv(sink, LENGTH(sink), MPI_SHORT_INT, MPI_ANY_SOURCE, tag, comm,
                           &message.request)) != OMPI_SUCCESS) {
        return NO_SENDER;
    }
    oob_messages_t pending = {&message, 1, 1};
    oob_cancel_receives(&pending);
    int sender = UNKNOWN_SENDER;
    if (REQUEST_COMPLETE(message.request)) {
        opal_atomic_rmb();
        const ompi_status_public_t *status = &message.request->req_status;
        sender = status->_cancelled ? NO_SENDER : status->MPI_SOURCE;
    }
    leave_messages(&pending, comm, NULL);
    return sender;
}
