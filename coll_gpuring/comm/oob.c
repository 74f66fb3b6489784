#include "comm/oob.h"

#include "support/error.h"

static bool add(oob_messages_t *pending, int status, oob_message_t message)
{
    if (status != OMPI_SUCCESS) {
        return FAIL("Open MPI could not post a message with rank %d: %s", message.rank,
                    opal_strerror(status));
    }
    pending->items[pending->count++] = message;
    return true;
}

/* First, since a message that has been posted cannot be taken back. */
static bool make_room(oob_messages_t *pending)
{
    return array_make_room(&pending->items, pending->count, &pending->capacity,
                           sizeof(oob_message_t)) ||
           FAIL("out of host memory for a message");
}

bool oob_send(oob_messages_t *pending, ompi_communicator_t *comm, tag_t tag, int rank,
              const void *data, size_t bytes)
{
    if (!make_room(pending)) {
        return false;
    }
    ompi_request_t *request = NULL;
    const int status = MCA_PML_CALL(
        isend(data, bytes, MPI_BYTE, rank, tag, MCA_PML_BASE_SEND_STANDARD, comm, &request));
    return add(pending, status, (oob_message_t){request, rank, .data = (void *)data});
}

bool oob_receive(oob_messages_t *pending, ompi_communicator_t *comm, tag_t tag, int rank,
                 void *data, size_t bytes)
{
    if (!make_room(pending)) {
        return false;
    }
    ompi_request_t *request = NULL;
    const int status = MCA_PML_CALL(irecv(data, bytes, MPI_BYTE, rank, tag, comm, &request));
    return add(pending, status, (oob_message_t){request, rank, .data = data});
}

bool oob_collect(oob_messages_t *pending, bool (*on_complete)(void *owner, const oob_message_t *),
                 void *owner)
{
    for (int i = pending->count - 1; i >= 0; i--) {
        oob_message_t message = pending->items[i];
        if (!REQUEST_COMPLETE(message.request)) {
            continue;
        }
        opal_atomic_rmb();
        pending->items[i] = pending->items[--pending->count];
        const int error = message.request->req_status.MPI_ERROR;
        ompi_request_free(&message.request);
        if (error != MPI_SUCCESS) {
            return FAIL("a message with rank %d failed with MPI error %d", message.rank, error);
        }
        if (on_complete != NULL && !on_complete(owner, &message)) {
            return false;
        }
    }
    return true;
}

bool oob_send_and_forget(ompi_communicator_t *comm, tag_t tag, int rank, const void *data,
                         size_t bytes)
{
    oob_messages_t send = {0};
    const bool is_posted = oob_send(&send, comm, tag, rank, data, bytes);
    (void)oob_forget(&send);
    return is_posted;
}

bool oob_forget(oob_messages_t *pending)
{
    bool all_complete = true;
    ARRAY_FOR_EACH (message, *pending) {
        all_complete &= REQUEST_COMPLETE(message->request);
        ompi_request_free(&message->request);
    }
    ARRAY_CLEAR(*pending);
    return all_complete;
}

void oob_mark_ranks(const oob_messages_t *pending, bool *marked)
{
    for (int i = 0; i < pending->count; i++) {
        marked[pending->items[i].rank] = true;
    }
}
