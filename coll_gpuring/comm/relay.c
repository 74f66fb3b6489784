#include "comm/relay.h"

#include <assert.h>

#include "comm/context.h"
#include "comm/leftovers.h"
#include "support/error.h"

relay_t *relay_create(ompi_communicator_t *comm, team_t *team)
{
    relay_t *relay = allocate(1, sizeof *relay);
    if (relay != NULL) {
        *relay = (relay_t){.comm = comm, .team = team};
        TAILQ_INIT(&relay->offered);
        LIST_INSERT_HEAD(&gpuring.relays, relay, link);
    }
    return relay;
}

static bool send_note(const relay_t *relay, int rank, relay_note_t note)
{
    note.rank = relay->team->rank;
    return send_and_leave(relay->comm, TAG_RELAY_NOTE, rank, &note, sizeof note);
}

static bool post_data(relay_t *relay, transfer_t *transfer)
{
    const region_t *region = &transfer->region;
    const bool is_posted = transfer->is_send
                               ? oob_send(&relay->data, relay->comm, TAG_RELAY_DATA, transfer->rank,
                                          region->address, region->bytes)
                               : oob_receive(&relay->data, relay->comm, TAG_RELAY_DATA,
                                             transfer->rank, region->address, region->bytes);
    if (is_posted) {
        relay->data.items[relay->data.count - 1].subject = transfer;
    }
    return is_posted;
}

static bool finish_data(void *busy, const oob_message_t *message)
{
    *(bool *)busy = true;
    transfer_finish(message->subject, UCS_OK);
    return true;
}

static bool begin_transfer(relay_t *relay, transfer_t *transfer)
{
    if (!transfer->is_send) {
        return post_data(relay, transfer) &&
               send_note(relay, transfer->rank,
                         (relay_note_t){RELAY_REQUEST, .ticket = transfer->ticket});
    }
    transfer->ticket = ++relay->last_ticket;
    TAILQ_INSERT_TAIL(&relay->offered, transfer, in_relay);
    return send_note(relay, transfer->rank,
                     (relay_note_t){RELAY_OFFER, .ticket = transfer->ticket, transfer->region.bytes,
                                    transfer->header});
}

static bool empty_queue(relay_t *relay)
{
    relay_queue_t *queue = &relay->team->relayed;
    bool ok = true;
    for (transfer_t *transfer; ok && (transfer = TAILQ_FIRST(&queue->transfers)) != NULL;) {
        TAILQ_REMOVE(&queue->transfers, transfer, in_relay);
        ok = begin_transfer(relay, transfer);
    }
    FOR_EACH_MESSAGE (message, &queue->declined) {
        TAILQ_REMOVE(&queue->declined, message, link);
        ok = ok && send_note(relay, message->envelope.rank,
                             (relay_note_t){RELAY_REFUSAL, .ticket = message->ticket});
        free(message);
    }
    return ok;
}

static bool read_note(relay_t *relay, const relay_note_t *note)
{
    team_t *team = relay->team;
    if (note->kind == RELAY_OFFER) {
        team_receive(&(message_t){team->worker, MESSAGE_RELAYED, note->header.envelope,
                                  .offer = note->header.offer, .bytes = note->bytes,
                                  .payload = &team->relayed, .ticket = note->ticket});
        return true;
    }
    transfer_t *transfer = TAILQ_FIRST(&relay->offered);
    while (transfer != NULL && transfer->ticket != note->ticket) {
        transfer = TAILQ_NEXT(transfer, in_relay);
    }
    if (transfer == NULL) {
        return FAIL("rank %d answered an offer that was never made", note->rank);
    }
    TAILQ_REMOVE(&relay->offered, transfer, in_relay);
    if (note->kind == RELAY_REQUEST) {
        return post_data(relay, transfer);
    }
    transfer_finish(transfer, UCS_OK); /* the reader's call has failed, and says why */
    return true;
}

/* Sets `heard` if the receive has ended. */
static bool listen_once(relay_t *relay, bool *heard)
{
    *heard = false;
    if (relay->listening == NULL) {
        const int status =
            MCA_PML_CALL(irecv(&relay->note, sizeof relay->note, MPI_BYTE, MPI_ANY_SOURCE,
                               TAG_RELAY_NOTE, relay->comm, &relay->listening));
        if (status != OMPI_SUCCESS) {
            relay->listening = NULL;
            return FAIL("Open MPI could not post a receive: %s", opal_strerror(status));
        }
    }
    if (!REQUEST_COMPLETE(relay->listening)) {
        return true;
    }
    opal_atomic_rmb();
    const MPI_Status status = relay->listening->req_status;
    ompi_request_free(&relay->listening);
    relay->listening = NULL;
    *heard = true;
    return status.MPI_ERROR == MPI_SUCCESS
               ? read_note(relay, &relay->note)
               : FAIL("a relayed message failed with MPI error %d", status.MPI_ERROR);
}

static bool advance(relay_t *relay, bool *busy)
{
    for (bool heard = true; heard; *busy |= heard) {
        if (!listen_once(relay, &heard)) {
            return false;
        }
    }
    return empty_queue(relay) && oob_collect(&relay->data, finish_data, busy);
}

bool relay_progress(relay_t *relay, bool *busy)
{
    assert(engine_is_held());
    if (relay->failure.text[0] == '\0' && !advance(relay, busy)) {
        relay->failure = phrase_of("%s", error_cause());
    }
    return relay->failure.text[0] == '\0' || FAIL("%s", relay->failure.text);
}

void relays_turn_down_offers(bool *busy)
{
    relay_t *relay;
    LIST_FOREACH (relay, &gpuring.relays, link) {
        if (relay->team->failed_call != 0) {
            (void)relay_progress(relay, busy); /* the first error stands */
        }
    }
}

void relay_stop(relay_t *relay)
{
    if (relay == NULL) {
        return;
    }
    if (relay->listening != NULL) {
        ompi_request_cancel(relay->listening);
        ompi_request_free(&relay->listening);
        relay->listening = NULL;
    }
    /* Those that are left are a failed call's. Open MPI has not been given their data. */
    for (transfer_t *transfer; (transfer = TAILQ_FIRST(&relay->offered)) != NULL;) {
        TAILQ_REMOVE(&relay->offered, transfer, in_relay);
        transfer_finish(transfer, UCS_ERR_CANCELED);
    }
    oob_cancel_receives(&relay->data);
    ARRAY_FOR_EACH (message, relay->data) {
        if (REQUEST_COMPLETE(message->request)) {
            transfer_finish(message->subject, UCS_ERR_CANCELED);
        }
    }
    leave_messages(&relay->data, relay->comm, NULL);
}

void relay_destroy(relay_t *relay)
{
    if (relay == NULL) {
        return;
    }
    LIST_REMOVE(relay, link);
    ARRAY_CLEAR(relay->data);
    free(relay);
}
