#include "transport/release.h"

#include <assert.h>

#include "support/recycling.h"
#include "transport/team.h"

enum {
    CREDIT_BATCH_BYTES = CREDIT_BYTES / 16
};

bool message_leave_cell(message_t *message)
{
    assert(message->carrier == CARRIER_SHARED && message->place == DATA_IN_CARRIER);
    char *buffer = recycling_take(message->bytes);
    if (buffer == NULL) {
        return false;
    }
    message->payload = memcpy(buffer, message->payload, message->bytes);
    cell_queue_return(message->cell.queue, message->cell.posting, message->cell.number);
    message->place = DATA_IN_BUFFER;
    message->buffer.memory = buffer;
    message->buffer.bytes = message->bytes;
    return true;
}

static bool return_credit(endpoint_t *endpoint, size_t bytes)
{
    endpoint->consumed += credit_for(bytes);
    if (endpoint->consumed < CREDIT_BATCH_BYTES) {
        return true;
    }
    const credit_t credit = {endpoint->worker->process, endpoint->consumed};
    endpoint->consumed = 0;
    return control_send(endpoint, AM_CREDIT, &credit, sizeof credit);
}

static bool release_to_ucx(const message_t *message)
{
    ucx.ucp_am_data_release(message->worker->handle, message->payload);
    endpoint_t *sender = worker_endpoint(message->worker, message->envelope.process);
    if (message->place == DATA_AT_SENDER || sender == NULL || sender->handle == NULL) {
        return true;
    }
    return return_credit(sender, message->bytes);
}

bool message_release(message_t *message)
{
    bool ok = true;
    if (message->place == DATA_IN_BUFFER) {
        recycling_give_back(message->buffer.memory, message->buffer.bytes);
    } else if (message->carrier == CARRIER_SHARED) {
        cell_queue_return(message->cell.queue, message->cell.posting, message->cell.number);
    } else if (message->carrier == CARRIER_UCX) {
        ok = release_to_ucx(message);
    } else {
        TAILQ_INSERT_TAIL(&message->relayed.queue->declined, message, link);
        return true;
    }
    free(message);
    return ok;
}

void message_discard(message_queue_t *queue, message_t *message)
{
    TAILQ_REMOVE(queue, message, link);
    (void)message_release(message); /* if this fails, so has the endpoint, which reports itself */
}

void messages_discard(message_queue_t *queue)
{
    FOR_EACH_MESSAGE (message, queue) {
        message_discard(queue, message);
    }
}
