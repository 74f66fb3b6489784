#include "oob/messages.h"

#include "ompi/private_comm.h"
#include "support/error.h"
#include "transport/envelope.h"

bool oob_post(oob_message_t *message, ompi_communicator_t *comm, int tag)
{
    int status;
    if (message->is_receive) {
        status = MCA_PML_CALL(irecv(message->data, message->bytes, MPI_BYTE, message->rank, tag,
                                    comm, &message->request));
    } else {
        status = private_comm_address(comm, message->rank);
        if (status == OMPI_SUCCESS) {
            const mca_pml_base_send_mode_t mode = message->is_synchronous
                                                      ? MCA_PML_BASE_SEND_SYNCHRONOUS
                                                      : MCA_PML_BASE_SEND_STANDARD;
            status = MCA_PML_CALL(isend(message->data, message->bytes, MPI_BYTE, message->rank, tag,
                                        mode, comm, &message->request));
        }
    }
    if (status != OMPI_SUCCESS) {
        return FAIL("Open MPI could not post a message with rank %d: %s", message->rank,
                    opal_strerror(status));
    }
    return true;
}

/* Make room in the list first, since a message that has been posted cannot be taken back. */
bool oob_add(oob_messages_t *pending, ompi_communicator_t *comm, int tag, oob_message_t message)
{
    if (!array_make_room(&pending->items, pending->count, &pending->capacity, sizeof message)) {
        return false;
    }
    if (!oob_post(&message, comm, tag)) {
        return false;
    }
    pending->items[pending->count++] = message;
    return true;
}

bool oob_send(oob_messages_t *pending, ompi_communicator_t *comm, int tag, int rank,
              const void *data, size_t bytes)
{
    return oob_add(pending, comm, tag,
                   (oob_message_t){.rank = rank, .data = (void *)data, .bytes = bytes});
}

bool oob_receive(oob_messages_t *pending, ompi_communicator_t *comm, int tag, int rank, void *data,
                 size_t bytes)
{
    return oob_add(pending, comm, tag,
                   (oob_message_t){.rank = rank, .is_receive = true, .data = data, .bytes = bytes});
}

bool oob_probe(ompi_communicator_t *comm, int tag, int rank, bool *has_come, size_t *bytes)
{
    int found = 0;
    MPI_Status status = {0};
    const int result = MCA_PML_CALL(iprobe(rank, tag, comm, &found, &status));
    *has_come = found != 0;
    *bytes = status._ucount;
    if (result != OMPI_SUCCESS) {
        return FAIL("Open MPI could not look for a message from rank %d: %s", rank,
                    opal_strerror(result));
    }
    return true;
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
        if (error == MPI_SUCCESS && message.may_be_shorter) {
            message.bytes = MIN(message.bytes, bytes);
        }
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

void oob_cancel_receives(const oob_messages_t *pending)
{
    ARRAY_FOR_EACH (message, *pending) {
        if (message->is_receive && !REQUEST_COMPLETE(message->request)) {
            (void)ompi_request_cancel(message->request); /* it completes if this has worked */
        }
    }
}

void oob_mark_ranks(const oob_messages_t *pending, bool *marked)
{
    for (int i = 0; i < pending->count; i++) {
        marked[pending->items[i].rank] = true;
    }
}
