#include "comm/alarms.h"

#include "comm/identity.h"
#include "comm/oob.h"
#include "comm/progress.h"
#include "settings/current.h"
#include "support/error.h"

enum {
    MOST_READ_AT_ONCE = 4096
};

typedef enum {
    SCHEDULED_FAILURE,
    UNDERLYING_FAILURE,
    QUESTION,
    ANSWER
} kind_t;

typedef struct {
    uint64_t identity, number;
    int32_t kind, rank;
    union {
        char cause[CAUSE_BYTES];
        struct {
            uint64_t calls;
            claim_t claim;
        };
    };
} note_t;

/* The engine's lock guards these, and the stations. */
static LIST_HEAD(, station) stations;
static ompi_communicator_t *world;
static oob_messages_t outgoing;
static ARRAY(void *) sent_notes;
/* Failures on communicators that this rank has freed, or is only about to finish creating. */
static note_t homeless[64];
static unsigned homeless_count;

/* A schedule's failure ends all later ones, so the first counts. The others stand alone. */
static bool record(station_t *station, const note_t *note)
{
    const bool scheduled = note->kind == SCHEDULED_FAILURE;
    alarm_t *alarm = scheduled ? &station->scheduled_alarm : &station->underlying_alarm;
    if (alarm->number != 0 &&
        (scheduled ? alarm->number <= note->number : alarm->number >= note->number)) {
        return false;
    }
    *alarm = (alarm_t){note->number, note->rank, ""};
    memcpy(alarm->cause, note->cause, sizeof alarm->cause - 1);
    return true;
}

void station_open(station_t *station, ompi_communicator_t *comm)
{
    const bool entered = engine_enter();
    station->comm = comm;
    station->identity = OMPI_COMM_IS_INTER(comm) ? 0 : identity_assign(comm);
    LIST_INSERT_HEAD(&stations, station, others);
    for (int i = 0; station->identity != 0 && i < LENGTH(homeless); i++) {
        if (homeless[i].identity == station->identity) {
            record(station, &homeless[i]);
        }
    }
    world = comm == MPI_COMM_WORLD ? comm : world;
    engine_leave(entered);
}

void station_close(station_t *station)
{
    if (station->comm == NULL) {
        return;
    }
    const bool entered = engine_enter();
    LIST_REMOVE(station, others);
    if (station->comm == world) {
        world = NULL;
        sent_notes.count = oob_forget(&outgoing) ? sent_notes.count : 0;
    }
    free(station->roll_call.presence);
    engine_leave(entered);
}

static void free_sent_notes(void)
{
    while (sent_notes.count > 0) {
        free(sent_notes.items[--sent_notes.count]);
    }
}

void alarms_stop(void)
{
    free_sent_notes();
    ARRAY_CLEAR(sent_notes);
    identities_forget();
}

/* If these fail there is nothing else to try, and the others are left to their own timeouts. */

static const note_t *keep(const note_t *note)
{
    note_t *copy = malloc(sizeof *copy);
    if (copy != NULL && ARRAY_PUSH(sent_notes, memcpy(copy, note, sizeof *note))) {
        return copy;
    }
    free(copy);
    return NULL;
}

static void send_note(const note_t *kept, int world_rank)
{
    if (kept != NULL && world_rank >= 0) {
        (void)oob_send(&outgoing, world, TAG_ALARM, world_rank, kept, sizeof *kept);
    }
}

static void send_to_all(const station_t *station, const note_t *note)
{
    const note_t *kept = keep(note);
    for (int rank = 0; rank < ompi_comm_size(station->comm); rank++) {
        send_note(kept, rank == note->rank ? -1 : world_rank_of(station->comm, rank));
    }
}

static void answer(station_t *station, const note_t *question, int asker)
{
    note_t reply = {station->identity, question->number, ANSWER, ompi_comm_rank(station->comm),
                    .calls = __atomic_load_n(&station->calls, __ATOMIC_RELAXED)};
    reply.claim = station->stalled;
    reply.claim.settings = settings.fingerprints;
    /* Of ranks that ask at the same time, the lowest goes on. */
    if (station->roll_call.presence == NULL || question->rank < reply.rank) {
        station->number_called = question->number;
    }
    send_note(keep(&reply), asker);
}

static void take_answer(station_t *station, const note_t *reply)
{
    roll_call_t *roll_call = &station->roll_call;
    if (roll_call->presence == NULL || reply->number != roll_call->claim.number) {
        return;
    }
    roll_call->unanswered -= roll_call->presence[reply->rank] == SILENT;
    roll_call->presence[reply->rank] = reply->calls >= reply->number ? ARRIVED : ABSENT;
    if (roll_call->mismatch.text[0] == '\0' &&
        !claims_agree(station->comm, reply->rank, &reply->claim, ompi_comm_rank(station->comm),
                      &roll_call->claim)) {
        roll_call->mismatch = phrase_of("%s", error_cause());
    }
}

static void read_note(const note_t *note, int sender)
{
    station_t *station = LIST_FIRST(&stations);
    while (station != NULL && station->identity != note->identity) {
        station = LIST_NEXT(station, others);
    }
    if (station == NULL) {
        if (note->kind != QUESTION && note->kind != ANSWER) {
            homeless[homeless_count++ % LENGTH(homeless)] = *note;
        }
    } else if (note->kind == QUESTION) {
        answer(station, note, sender);
    } else if (note->kind == ANSWER) {
        take_answer(station, note);
    } else {
        record(station, note);
    }
}

/* A note is short enough to arrive whole, so the receive does not wait. */
static bool read_next_note(void)
{
    int found = 0;
    ompi_status_public_t status;
    note_t note;
    if (MCA_PML_CALL(iprobe(MPI_ANY_SOURCE, TAG_ALARM, world, &found, &status)) != OMPI_SUCCESS ||
        !found ||
        MCA_PML_CALL(recv(&note, sizeof note, MPI_BYTE, status.MPI_SOURCE, TAG_ALARM, world,
                          MPI_STATUS_IGNORE)) != OMPI_SUCCESS) {
        return false;
    }
    read_note(&note, status.MPI_SOURCE);
    return true;
}

void alarms_poll(void)
{
    const bool entered = engine_enter();
    for (int read = 0; world != NULL && read < MOST_READ_AT_ONCE && read_next_note(); read++) {
    }
    (void)oob_collect(&outgoing, NULL, NULL);
    if (outgoing.count == 0) {
        free_sent_notes();
    }
    engine_leave(entered);
}

void alarm_raise(station_t *station, uint64_t number, bool scheduled)
{
    const phrase_t error = phrase_of("%s", error_cause());
    note_t note = {station->identity, number, scheduled ? SCHEDULED_FAILURE : UNDERLYING_FAILURE,
                   ompi_comm_rank(station->comm), .cause = ""};
    snprintf(note.cause, sizeof note.cause, "%s", error_cause());
    const bool entered = engine_enter();
    if (world != NULL && station->identity != 0 && number != 0 && record(station, &note)) {
        send_to_all(station, &note);
    }
    engine_leave(entered);
    error_set("%s", error.text);
}

bool alarm_check(station_t *station, const claim_t *claim, bool scheduled, uint64_t latest,
                 bool *called)
{
    const bool entered = engine_enter();
    station->stalled = *claim;
    *called = claim->number != 0 && station->number_called == claim->number;
    const alarm_t *alarm = scheduled ? &station->scheduled_alarm : &station->underlying_alarm;
    const bool applies = scheduled ? alarm->number <= latest : alarm->number == claim->number;
    const bool ok =
        alarm->number == 0 || !applies || FAIL("rank %d failed: %s", alarm->rank, alarm->cause);
    engine_leave(entered);
    return ok;
}

bool roll_call_begin(station_t *station, const claim_t *claim)
{
    const bool entered = engine_enter();
    const int size = ompi_comm_size(station->comm);
    const int own = ompi_comm_rank(station->comm);
    const bool possible = world != NULL && station->identity != 0 && claim->number != 0 &&
                          station->roll_call.presence == NULL;
    uint8_t *presence = possible ? calloc((size_t)size, 1) : NULL;
    if (presence != NULL) {
        presence[own] = ARRIVED;
        station->roll_call = (roll_call_t){presence, size - 1, *claim, {""}};
        send_to_all(station,
                    &(note_t){station->identity, claim->number, QUESTION, own, .cause = ""});
    }
    engine_leave(entered);
    return presence != NULL;
}

bool roll_call_is_complete(station_t *station)
{
    const bool entered = engine_enter();
    const bool complete = station->roll_call.unanswered == 0;
    engine_leave(entered);
    return complete;
}

static phrase_t list_those(const station_t *station, const uint8_t *presence, presence_t state)
{
    const int size = ompi_comm_size(station->comm);
    bool *marked = calloc((size_t)size, sizeof *marked);
    for (int rank = 0; marked != NULL && rank < size; rank++) {
        marked[rank] = presence[rank] == state;
    }
    const phrase_t list =
        marked != NULL ? describe_ranks(station->comm, marked) : phrase_of("some");
    free(marked);
    return list;
}

phrase_t roll_call_end(station_t *station)
{
    const bool entered = engine_enter();
    const roll_call_t roll_call = station->roll_call;
    station->roll_call.presence = NULL;
    engine_leave(entered);
    const phrase_t absent = list_those(station, roll_call.presence, ABSENT);
    const phrase_t silent = list_those(station, roll_call.presence, SILENT);
    free(roll_call.presence);

    phrase_t finding = roll_call.mismatch;
    if (absent.text[0] != '\0') {
        phrase_add_clause(&finding, phrase_of("%s never arrived", absent.text).text);
    }
    if (silent.text[0] != '\0') {
        phrase_add_clause(&finding,
                          phrase_of("%s never arrived, or cannot answer", silent.text).text);
    }
    return finding.text[0] != '\0' ? finding : phrase_of("all ranks have arrived");
}
