#include "wireup/relay.h"

#include <assert.h>

#include "oob/leftovers.h"
#include "state/context.h"
#include "support/error.h"
#include "support/recycling.h"

enum {
    MESSAGE_BUFFER_BYTES = 60 << 10, /* a fragment and its header */
    /* On a faster network than TCP, a handshake costs less than two copies of more than this. */
    FABRIC_SHORT_BYTES = 16 << 10,
    /* To one peer at a time. More would only wait in Open MPI, and leave the cache meanwhile. */
    MOST_SHORT_SENDS = 4,
    /*
     * The standing receives take all that comes, so the sender bounds what a slow reader must hold.
     * After half of this many short messages it sends one as a long one, whose end shows that the
     * reader has come that far. After all of them it sends no short one until then.
     */
    MOST_UNCONFIRMED = 128
};

typedef struct {
    offer_header_t offer; /* a note has only the team, and the sender's rank */
    uint64_t bytes;
    int32_t tag; /* of a long message's data */
    enum {
        RELAYED_SHORT,
        RELAYED_LONG,
        RELAYED_NOTE
    } kind;
} header_t;

static_assert(sizeof(header_t) + FRAGMENT_BYTES <= MESSAGE_BUFFER_BYTES, "a fragment is short");

/* What this rank sends to one peer. */
typedef struct outbox {
    LIST_ENTRY(outbox) link; /* while it has transfers */
    transfer_queue_t transfers;
    int short_sends, long_sends; /* under way */
    int unconfirmed;
} outbox_t;

relay_t *relay_create(ompi_communicator_t *comm, team_t *team, note_handler_fn *on_note,
                      void *owner)
{
    relay_t *relay = allocate(1, sizeof *relay);
    outbox_t **outboxes = allocate((size_t)team->size, sizeof(outbox_t *));
    if (relay == NULL || outboxes == NULL) {
        free(relay);
        free(outboxes);
        return NULL;
    }
    *relay = (relay_t){
        .comm = comm, .team = team, .on_note = on_note, .owner = owner, .outboxes = outboxes};
    LIST_INSERT_HEAD(&gpuring.relays, relay, link);
    gpuring.has_had_relay = true;
    return relay;
}

/* NULL on failure. */
static char *compose(const header_t *header, const void *data)
{
    assert(sizeof *header + header->bytes <= MESSAGE_BUFFER_BYTES);
    char *buffer = recycling_take(MESSAGE_BUFFER_BYTES);
    if (buffer != NULL) {
        memcpy(buffer, header, sizeof *header);
        memcpy(buffer + sizeof *header, data, header->bytes);
    }
    return buffer;
}

static header_t header_of(const offer_header_t *offer, size_t bytes, int kind, int tag)
{
    header_t header;
    memset(&header, 0, sizeof header); /* its padding travels too */
    header.offer = *offer;
    header.bytes = bytes;
    header.tag = tag;
    header.kind = kind;
    return header;
}

bool relay_send_note(relay_t *relay, int rank, const void *note, size_t bytes)
{
    if (sizeof(header_t) + bytes > MESSAGE_BUFFER_BYTES) {
        return FAIL("a note of %zu bytes is too long for the relay", bytes);
    }
    const offer_header_t route = {
        .envelope = {.team = relay->team->peers[rank]->team, .rank = relay->team->rank}};
    const header_t header = header_of(&route, bytes, RELAYED_NOTE, 0);
    char *buffer = compose(&header, note);
    if (buffer == NULL) {
        return false;
    }
    const bool is_sent =
        send_and_leave(relay->comm, TAG_RELAY, rank, buffer, sizeof header + bytes);
    recycling_give_back(buffer, MESSAGE_BUFFER_BYTES);
    return is_sent;
}

static bool send_short(relay_t *relay, outbox_t *outbox, transfer_t *transfer)
{
    const header_t header = header_of(&transfer->header, transfer->region.bytes, RELAYED_SHORT, 0);
    const oob_message_t message = {.rank = transfer->rank,
                                   .data = compose(&header, transfer->region.address),
                                   .bytes = sizeof header + header.bytes,
                                   .subject = transfer};
    if (message.data == NULL) {
        return false;
    }
    if (!oob_add(&relay->transfers, relay->comm, TAG_RELAY, message)) {
        free(message.data);
        return false;
    }
    transfer->region.is_ours = true;
    outbox->short_sends++;
    outbox->unconfirmed++;
    return true;
}

/* The send is synchronous, so its tag is free again as soon as it has ended. */
static bool take_tag(relay_t *relay, int *tag)
{
    if (relay->free_tags.count > 0) {
        *tag = relay->free_tags.items[--relay->free_tags.count];
        return true;
    }
    *tag = TAG_RELAY_DATA - relay->tags_made++;
    if (*tag < -mca_pml.pml_max_tag) {
        return FAIL("Open MPI has too few tags for the calls in flight");
    }
    return true;
}

/* The data goes first, so that no header can name data that has yet to be sent. */
static bool send_long(relay_t *relay, outbox_t *outbox, transfer_t *transfer)
{
    const oob_message_t message = {.rank = transfer->rank,
                                   .data = transfer->region.address,
                                   .bytes = transfer->region.bytes,
                                   .is_synchronous = true,
                                   .subject = transfer};
    if (!take_tag(relay, &transfer->tag) ||
        !oob_add(&relay->transfers, relay->comm, transfer->tag, message)) {
        return false;
    }
    outbox->long_sends++;
    const header_t header =
        header_of(&transfer->header, message.bytes, RELAYED_LONG, transfer->tag);
    return send_and_leave(relay->comm, TAG_RELAY, transfer->rank, &header, sizeof header);
}

static bool goes_short(const relay_t *relay, const outbox_t *outbox, const transfer_t *transfer)
{
    const bool is_socket = relay->team->peers[transfer->rank]->relay_is_socket;
    if (transfer->region.bytes >
        (is_socket ? (size_t)FRAGMENT_BYTES : (size_t)FABRIC_SHORT_BYTES)) {
        return false;
    }
    return outbox->unconfirmed < (outbox->long_sends > 0 ? MOST_UNCONFIRMED : MOST_UNCONFIRMED / 2);
}

/* The sends of a failed call need not leave at all. */
static void drop_sends(outbox_t *outbox, const team_t *team, bool drops_all)
{
    for (transfer_t *transfer = TAILQ_FIRST(&outbox->transfers), *next; transfer != NULL;
         transfer = next) {
        next = TAILQ_NEXT(transfer, in_queue);
        if (drops_all || team_has_given_up(team, &transfer->header.envelope)) {
            TAILQ_REMOVE(&outbox->transfers, transfer, in_queue);
            transfer_finish(transfer, UCS_OK);
        }
    }
}

static bool empty_outbox(relay_t *relay, outbox_t *outbox, bool *busy)
{
    if (relay->team->failed_call != 0) {
        drop_sends(outbox, relay->team, false);
    }
    while (!TAILQ_EMPTY(&outbox->transfers) && outbox->short_sends < MOST_SHORT_SENDS) {
        transfer_t *transfer = TAILQ_FIRST(&outbox->transfers);
        TAILQ_REMOVE(&outbox->transfers, transfer, in_queue);
        *busy = true;
        const bool is_sent = goes_short(relay, outbox, transfer)
                                 ? send_short(relay, outbox, transfer)
                                 : send_long(relay, outbox, transfer);
        if (!is_sent) {
            return false;
        }
    }
    if (TAILQ_EMPTY(&outbox->transfers)) {
        LIST_REMOVE(outbox, link);
    }
    return true;
}

static bool add_to_outbox(relay_t *relay, transfer_t *transfer)
{
    outbox_t *outbox = relay->outboxes[transfer->rank];
    if (outbox == NULL) {
        outbox = relay->outboxes[transfer->rank] = allocate(1, sizeof *outbox);
        if (outbox == NULL) {
            return false;
        }
        TAILQ_INIT(&outbox->transfers);
    }
    if (TAILQ_EMPTY(&outbox->transfers)) {
        LIST_INSERT_HEAD(&relay->waiting, outbox, link);
    }
    TAILQ_INSERT_TAIL(&outbox->transfers, transfer, in_queue);
    return true;
}

static bool fetch(relay_t *relay, transfer_t *transfer)
{
    return oob_add(&relay->transfers, relay->comm, transfer->tag,
                   (oob_message_t){.rank = transfer->rank,
                                   .is_receive = true,
                                   .data = transfer->region.address,
                                   .bytes = transfer->region.bytes,
                                   .subject = transfer});
}

/* Receives a long message that no call wants. */
static bool discard_data(const relay_t *relay, const message_t *message)
{
    oob_message_t receive = {.rank = message->envelope.rank,
                             .is_receive = true,
                             .data = allocate(1, message->bytes),
                             .bytes = message->bytes};
    if (receive.data == NULL || !oob_post(&receive, relay->comm, message->relayed.tag)) {
        free(receive.data);
        return false;
    }
    leave_messages(&(oob_messages_t){&receive, 1, 1}, relay->comm, receive.data);
    return true;
}

static bool post_queued(relay_t *relay, bool *busy)
{
    relay_queue_t *queue = &relay->team->relayed;
    for (transfer_t *transfer; (transfer = TAILQ_FIRST(&queue->transfers)) != NULL;) {
        TAILQ_REMOVE(&queue->transfers, transfer, in_queue);
        const bool ok = transfer->is_send ? add_to_outbox(relay, transfer) : fetch(relay, transfer);
        if (!ok) {
            return false;
        }
    }
    FOR_EACH_MESSAGE (message, &queue->declined) {
        TAILQ_REMOVE(&queue->declined, message, link);
        const bool is_discarded = discard_data(relay, message);
        free(message);
        if (!is_discarded) {
            return false;
        }
    }
    for (outbox_t *outbox = LIST_FIRST(&relay->waiting), *next; outbox != NULL; outbox = next) {
        next = LIST_NEXT(outbox, link);
        if (!empty_outbox(relay, outbox, busy)) {
            return false;
        }
    }
    return true;
}

static bool finish_transfer(void *owner, const oob_message_t *message)
{
    relay_t *relay = owner;
    transfer_t *transfer = message->subject;
    outbox_t *outbox = relay->outboxes[message->rank];
    if (message->is_synchronous) {
        outbox->long_sends--;
        outbox->unconfirmed = MAX(outbox->unconfirmed - MOST_UNCONFIRMED / 2, 0);
        (void)ARRAY_PUSH(relay->free_tags, transfer->tag); /* or else there are others */
    } else if (!message->is_receive) {
        outbox->short_sends--;
        recycling_give_back(message->data, MESSAGE_BUFFER_BYTES);
    }
    transfer_finish(transfer, UCS_OK);
    return true;
}

/* The message may be for an earlier communicator that had this one's context id. */
static bool read_message(relay_t *relay, oob_message_t *receive)
{
    team_t *team = relay->team;
    char *buffer = receive->data;
    header_t header;
    memcpy(&header, buffer, sizeof header);
    const envelope_t *envelope = &header.offer.envelope;
    if (header.kind == RELAYED_NOTE) {
        if (envelope->team != team->id) {
            return true;
        }
        return relay->on_note(relay->owner, envelope->rank, buffer + sizeof header, header.bytes);
    }
    const bool is_wanted = envelope->team == team->id && !team_has_given_up(team, envelope);
    message_t message = {team->worker,
                         CARRIER_RELAY,
                         DATA_AT_SENDER,
                         *envelope,
                         header.offer.offer,
                         .bytes = header.bytes,
                         .relayed = {&team->relayed, header.tag}};
    if (!is_wanted) {
        /* At once, since a later header may name the same tag. */
        if (header.kind == RELAYED_SHORT) {
            return true;
        }
        return discard_data(relay, &message);
    }
    if (header.kind == RELAYED_SHORT) {
        message.place = DATA_IN_BUFFER;
        message.payload = buffer + sizeof header;
        message.buffer.memory = buffer;
        message.buffer.bytes = MESSAGE_BUFFER_BYTES;
        receive->data = NULL;
    }
    team_receive(&message);
    return true;
}

static bool post_receive(relay_t *relay, oob_message_t *receive)
{
    if (receive->data == NULL) {
        *receive = (oob_message_t){.rank = MPI_ANY_SOURCE,
                                   .is_receive = true,
                                   .data = recycling_take(MESSAGE_BUFFER_BYTES),
                                   .bytes = MESSAGE_BUFFER_BYTES};
    }
    if (receive->data == NULL) {
        return false;
    }
    return oob_post(receive, relay->comm, TAG_RELAY);
}

/* Reads the standing receives in the order in which they were posted, and posts them again. */
static bool listen_to_peers(relay_t *relay, bool *busy)
{
    for (;;) {
        for (int i = 0; i < RELAY_RECEIVES; i++) {
            oob_message_t *receive = &relay->receives[(relay->oldest_receive + i) % RELAY_RECEIVES];
            if (receive->request == NULL && !post_receive(relay, receive)) {
                return false;
            }
        }
        oob_message_t *oldest = &relay->receives[relay->oldest_receive];
        if (!REQUEST_COMPLETE(oldest->request)) {
            return true;
        }
        opal_atomic_rmb();
        const int error = oldest->request->req_status.MPI_ERROR;
        ompi_request_free(&oldest->request);
        oldest->request = NULL;
        relay->oldest_receive = (relay->oldest_receive + 1) % RELAY_RECEIVES;
        *busy = true;
        if (error != MPI_SUCCESS) {
            return FAIL("a relayed message failed with MPI error %d", error);
        }
        if (!read_message(relay, oldest)) {
            return false;
        }
    }
}

static bool advance(relay_t *relay, bool *busy)
{
    if (!post_queued(relay, busy) || !listen_to_peers(relay, busy)) {
        return false;
    }
    const int under_way = relay->transfers.count;
    if (!oob_collect(&relay->transfers, finish_transfer, relay)) {
        return false;
    }
    *busy |= relay->transfers.count < under_way;
    return true;
}

bool relay_progress(relay_t *relay, bool *busy)
{
    assert(engine_is_held());
    if (relay->failure.text[0] == '\0' && !advance(relay, busy)) {
        relay->failure = string_of("%s", error_cause());
    }
    if (relay->failure.text[0] != '\0') {
        return FAIL("%s", relay->failure.text);
    }
    return true;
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

static void abandon(const relay_t *relay, oob_message_t *message, void *memory)
{
    abandon_messages(&(oob_messages_t){message, 1, 1}, relay->comm, memory);
}

/* All that is left but the standing receives belongs to calls that have failed. */
void relay_stop(relay_t *relay)
{
    if (relay == NULL) {
        return;
    }
    for (outbox_t *outbox; (outbox = LIST_FIRST(&relay->waiting)) != NULL;) {
        drop_sends(outbox, relay->team, true);
        LIST_REMOVE(outbox, link);
    }
    /* Data that nobody receives could match a receive of the next communicator's. */
    bool busy = false;
    messages_discard(&relay->team->worker->unwanted);
    messages_discard(&relay->team->inbox);
    (void)relay_progress(relay, &busy);

    for (int i = 0; i < RELAY_RECEIVES; i++) {
        if (relay->receives[i].request != NULL) {
            abandon(relay, &relay->receives[i], relay->receives[i].data);
            relay->receives[i] = (oob_message_t){0};
        }
    }
    oob_cancel_receives(&relay->transfers);
    ARRAY_FOR_EACH (message, relay->transfers) {
        const bool is_short = !message->is_receive && !message->is_synchronous;
        if (is_short || REQUEST_COMPLETE(message->request)) {
            transfer_finish(message->subject, UCS_OK);
        }
        abandon(relay, message, is_short ? message->data : NULL);
    }
    relay->transfers.count = 0;
}

void relay_destroy(relay_t *relay)
{
    if (relay == NULL) {
        return;
    }
    LIST_REMOVE(relay, link);
    for (int i = 0; i < RELAY_RECEIVES; i++) {
        free_unless_in_use(relay->receives[i].data, relay->receives[i].request != NULL);
    }
    for (int rank = 0; rank < relay->team->size; rank++) {
        free(relay->outboxes[rank]);
    }
    free(relay->outboxes);
    free(relay->transfers.items);
    free(relay->free_tags.items);
    free(relay);
}
