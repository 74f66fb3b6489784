#include "comm/relay.h"

#include <assert.h>

#include "comm/context.h"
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

/* The caller frees the copy, once it has been sent. */
static relay_note_t *copy_note(const relay_t *relay, relay_note_t note)
{
    relay_note_t *copy = allocate(1, sizeof *copy);
    if (copy != NULL) {
        *copy = note;
        copy->rank = relay->team->rank;
    }
    return copy;
}

/* The transfer ends only when the peer has read the note. */
static bool send_note(const relay_t *relay, transfer_t *transfer, relay_note_t note)
{
    transfer->note = copy_note(relay, note);
    return transfer->note != NULL &&
           oob_send_and_forget(relay->comm, TAG_RELAY, transfer->rank, transfer->note, sizeof note);
}

static bool refuse(relay_t *relay, const message_t *offer)
{
    relay_note_t *note = copy_note(relay, (relay_note_t){RELAY_REFUSAL, .ticket = offer->ticket});
    if (note != NULL && oob_send(&relay->refusals, relay->comm, TAG_RELAY, offer->envelope.rank,
                                 note, sizeof *note)) {
        return true;
    }
    free(note);
    return false;
}

static bool free_note(void *unused, const oob_message_t *message)
{
    (void)unused;
    free(message->data);
    return true;
}

static bool post_data(relay_t *relay, transfer_t *transfer)
{
    const region_t *region = &transfer->region;
    const bool is_posted = transfer->is_send
                               ? oob_send(&relay->data, relay->comm, TAG_RELAYED_DATA,
                                          transfer->rank, region->address, region->bytes)
                               : oob_receive(&relay->data, relay->comm, TAG_RELAYED_DATA,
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
               send_note(relay, transfer,
                         (relay_note_t){RELAY_REQUEST, .ticket = transfer->ticket});
    }
    transfer->ticket = ++relay->last_ticket;
    TAILQ_INSERT_TAIL(&relay->offered, transfer, in_relay);
    return send_note(relay, transfer,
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
        ok = ok && refuse(relay, message);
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

/*
 * A posted receive keeps the communicator alive, so there is none between calls. After an error
 * there must be: peers wait until their offers have been turned down.
 */
static bool should_listen(const relay_t *relay)
{
    return relay->team->tasks_running > 0 || relay->team->failed_call != 0;
}

/* Sets `heard` if the receive has ended. */
static bool listen_once(relay_t *relay, bool *heard)
{
    *heard = false;
    if (relay->listening == NULL && should_listen(relay)) {
        const int status =
            MCA_PML_CALL(irecv(&relay->note, sizeof relay->note, MPI_BYTE, MPI_ANY_SOURCE,
                               TAG_RELAY, relay->comm, &relay->listening));
        if (status != OMPI_SUCCESS) {
            relay->listening = NULL;
            return FAIL("Open MPI could not post a receive: %s", opal_strerror(status));
        }
    } else if (relay->listening != NULL && !should_listen(relay)) {
        ompi_request_cancel(relay->listening);
    }
    if (relay->listening == NULL || !REQUEST_COMPLETE(relay->listening)) {
        return true;
    }
    opal_atomic_rmb();
    const MPI_Status status = relay->listening->req_status;
    ompi_request_free(&relay->listening);
    relay->listening = NULL;
    *heard = true;
    if (status._cancelled) {
        return true;
    }
    return status.MPI_ERROR == MPI_SUCCESS
               ? read_note(relay, &relay->note)
               : FAIL("a relayed message failed with MPI error %d", status.MPI_ERROR);
}

static bool advance(relay_t *relay, bool *busy)
{
    /* Otherwise it might end here, with the last request that refers to it. */
    if (relay->team->failed_call != 0 && !relay->keeps_communicator) {
        OBJ_RETAIN(relay->comm);
        relay->keeps_communicator = true;
    }
    for (bool heard = true; heard; *busy |= heard) {
        if (!listen_once(relay, &heard)) {
            return false;
        }
    }
    return empty_queue(relay) && oob_collect(&relay->refusals, free_note, NULL) &&
           oob_collect(&relay->data, finish_data, busy);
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

void relay_stop_listening(relay_t *relay)
{
    if (relay != NULL && relay->listening != NULL) {
        ompi_request_cancel(relay->listening);
        ompi_request_free(&relay->listening);
        relay->listening = NULL;
    }
}

void relay_destroy(relay_t *relay)
{
    if (relay == NULL) {
        return;
    }
    LIST_REMOVE(relay, link);
    ARRAY_CLEAR(relay->refusals);
    ARRAY_CLEAR(relay->data);
    free(relay);
}
