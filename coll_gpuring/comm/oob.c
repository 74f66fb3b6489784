#include "comm/oob.h"

#include "support/error.h"
#include "transport/envelope.h"

bool oob_post(oob_message_t *message, ompi_communicator_t *comm, int tag)
{
    const int status =
        message->is_receive
            ? MCA_PML_CALL(irecv(message->data, message->count, message->type, message->rank, tag,
                                 comm, &message->request))
            : MCA_PML_CALL(isend(message->data, message->count, message->type, message->rank, tag,
                                 MCA_PML_BASE_SEND_STANDARD, comm, &message->request));
    return status == OMPI_SUCCESS || FAIL("Open MPI could not post a message with rank %d: %s",
                                          message->rank, opal_strerror(status));
}

/* The room comes first, since a message that has been posted cannot be taken back. */
static bool post_bytes(oob_messages_t *pending, ompi_communicator_t *comm, int tag,
                       oob_message_t message)
{
    if (!array_make_room(&pending->items, pending->count, &pending->capacity, sizeof message)) {
        return FAIL("out of host memory for a message");
    }
    message.count = message.bytes;
    message.type = MPI_BYTE;
    if (!oob_post(&message, comm, tag)) {
        return false;
    }
    pending->items[pending->count++] = message;
    return true;
}

bool oob_send(oob_messages_t *pending, ompi_communicator_t *comm, int tag, int rank,
              const void *data, size_t bytes)
{
    return post_bytes(pending, comm, tag,
                      (oob_message_t){.rank = rank, .data = (void *)data, .bytes = bytes});
}

bool oob_receive(oob_messages_t *pending, ompi_communicator_t *comm, int tag, int rank, void *data,
                 size_t bytes)
{
    return post_bytes(
        pending, comm, tag,
        (oob_message_t){.rank = rank, .is_receive = true, .data = data, .bytes = bytes});
}

bool oob_probe(ompi_communicator_t *comm, int tag, int rank, bool *has_come, size_t *bytes)
{
    int found = 0;
    MPI_Status status = {0};
    const int result = MCA_PML_CALL(iprobe(rank, tag, comm, &found, &status));
    *has_come = found != 0;
    *bytes = status._ucount;
    return result == OMPI_SUCCESS || FAIL("Open MPI could not look for a message from rank %d: %s",
                                          rank, opal_strerror(result));
}

bool oob_collect(oob_messages_t *pending, bool (*on_complete)(void *owner, const oob_message_t *),
                 void *owner)
{
    for (int i = pending->count - 1; i >= 0; i--) {
        if (!REQUEST_COMPLETE(pending->items[i].request)) {
            continue;
        }
        oob_message_t message = pending->items[i];
        opal_atomic_rmb();
        pending->items[i] = pending->items[--pending->count];
        const int error = message.request->req_status.MPI_ERROR;
        const size_t bytes = message.request->req_status._ucount;
        ompi_request_free(&message.request);
        if (error == MPI_ERR_TRUNCATE ||
            (error == MPI_SUCCESS && message.is_receive && bytes != message.bytes)) {
            return fail_for_misfit(message.rank);
        }
        if (error != MPI_SUCCESS) {
            return FAIL("a message with rank %d failed with MPI error %d", message.rank, error);
        }
        if (on_complete != NULL && !on_complete(owner, &message)) {
            return false;
        }
    }
    return true;
}

bool oob_send_and_forget(ompi_communicator_t *comm, int tag, int rank, const void *data,
                         size_t bytes)
{
    oob_messages_t send = {0};
    const bool is_posted = oob_send(&send, comm, tag, rank, data, bytes);
    (void)oob_forget(&send);
    return is_posted;
}

static bool free_requests(oob_messages_t *pending)
{
    bool all_complete = true;
    ARRAY_FOR_EACH (message, *pending) {
        all_complete &= REQUEST_COMPLETE(message->request);
        ompi_request_free(&message->request);
    }
    pending->count = 0;
    return all_complete;
}

bool oob_forget(oob_messages_t *pending)
{
    const bool all_complete = free_requests(pending);
    ARRAY_CLEAR(*pending);
    return all_complete;
}

bool oob_cancel_receives(const oob_messages_t *pending)
{
    bool all_complete = true;
    ARRAY_FOR_EACH (message, *pending) {
        if (message->is_receive && !REQUEST_COMPLETE(message->request)) {
            (void)ompi_request_cancel(message->request); /* it is complete if this has worked */
            all_complete &= REQUEST_COMPLETE(message->request);
        }
    }
    return all_complete;
}

bool oob_give_up(oob_messages_t *pending)
{
    (void)oob_cancel_receives(pending);
    return free_requests(pending);
}

void oob_mark_ranks(const oob_messages_t *pending, bool *marked)
{
    for (int i = 0; i < pending->count; i++) {
        marked[pending->items[i].rank] = true;
    }
}
