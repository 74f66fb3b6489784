#include "node/link.h"

#include <assert.h>
#include <stdatomic.h>
#include <stddef.h>

#include "support/error.h"

enum {
    FIRST_RECORDS = 4 /* a pair that has no room for these gets no link */
};

/* A record's stamp is its generation, times STATES, plus one of these. */
typedef enum {
    BLANK, /* withdrawn, or being written */
    RUNNING,
    FINISHED,
    STATES = 4
} state_t;

typedef _Atomic uint64_t word_t;

struct link_record {
    word_t stamp;
    word_t next; /* its offset in the segment */
    word_t team, sequence, iteration, place_in_line;
    word_t words[RECORD_WORDS];
    word_t counters[RECORD_COUNTERS];
};

typedef struct {
    word_t news;
    word_t first; /* the offset of the first record */
    word_t reach; /* the records from this index on are free */
    word_t is_closed;
    word_t contexts_ended;
    word_t ended_contexts[LINK_ENDED_CONTEXTS];
    word_t offers; /* in another line than `news`, which calls on host buffers poll as they send */
} half_t;

static_assert(offsetof(half_t, offers) >= SEGMENT_ALIGNMENT, "the offers lie apart");

/* What only the owner knows of a record. */
typedef struct {
    link_record_t *record;
    uint64_t generation;
    bool is_running;
    sighting_t reader; /* afterwards, the task that may still read it */
} place_t;

struct node_link {
    segment_t *segment;
    half_t *own;
    ARRAY(place_t) places;
    uint64_t news;

    link_name_t peers_name;
    const char *peers_segment; /* NULL until it is attached */
    const half_t *peers;
    uint64_t ended_contexts_taken;
};

static void release(word_t *word, uint64_t value)
{
    atomic_store_explicit(word, value, memory_order_release);
}

static uint64_t acquire(const word_t *word)
{
    return atomic_load_explicit(word, memory_order_acquire);
}

static uint64_t stamp_of(uint64_t generation, state_t state)
{
    return generation * STATES + state;
}

static bool add_record(node_link_t *link)
{
    link_record_t *record = segment_take(link->segment, sizeof *record, FOR_PAIR);
    if (record == NULL) {
        return false;
    }
    const place_t *last = ARRAY_LAST(link->places);
    word_t *pointer = last != NULL ? &last->record->next : &link->own->first;
    if (!ARRAY_PUSH(link->places, (place_t){.record = record})) {
        segment_give_back(link->segment, record);
        return false;
    }
    memset(record, 0, sizeof *record);
    release(pointer, segment_offset(link->segment, record));
    return true;
}

node_link_t *link_create(segment_t *segment)
{
    node_link_t *link = allocate(1, sizeof *link);
    if (link == NULL) {
        return NULL;
    }
    link->segment = segment;
    link->own = segment_take(segment, sizeof *link->own, FOR_PAIR);
    if (link->own == NULL) {
        free(link);
        return NULL;
    }
    memset(link->own, 0, sizeof *link->own);
    while (link->places.count < FIRST_RECORDS) {
        if (!add_record(link)) {
            link_destroy(link);
            return NULL;
        }
    }
    return link;
}

link_name_t link_name(const node_link_t *link)
{
    return (link_name_t){link->segment->name, segment_offset(link->segment, link->own)};
}

bool link_attach(node_link_t *link, link_name_t peers)
{
    if (link->peers != NULL) {
        return peers.segment.nonce == link->peers_name.segment.nonce &&
               peers.offset == link->peers_name.offset;
    }
    link->peers_segment = segment_attach(link->segment, peers.segment);
    if (link->peers_segment == NULL) {
        return false;
    }
    link->peers_name = peers;
    link->peers = (const half_t *)(link->peers_segment + peers.offset);
    return true;
}

void link_announce_close(node_link_t *link)
{
    release(&link->own->is_closed, true);
}

void link_close(node_link_t *link)
{
    if (link != NULL) {
        link_announce_close(link);
        free(link->places.items);
        free(link);
    }
}

const char *link_peers_segment(const node_link_t *link)
{
    return link->peers_segment;
}

bool link_peer_has_closed(const node_link_t *link)
{
    return link->peers != NULL && acquire(&link->peers->is_closed);
}

void link_destroy(node_link_t *link)
{
    ARRAY_FOR_EACH (place, link->places) {
        segment_give_back(link->segment, place->record);
    }
    segment_give_back(link->segment, link->own);
    if (link->peers_segment != NULL) {
        segment_detach(link->segment, link->peers_segment);
    }
    free(link->places.items);
    free(link);
}

bool sighting_is_over(sighting_t sighting)
{
    return sighting.record == NULL ||
           acquire(&sighting.record->stamp) != stamp_of(sighting.generation, RUNNING);
}

uint64_t sighting_counter(sighting_t sighting, int counter)
{
    assert(sighting.record != NULL && counter < RECORD_COUNTERS);
    return acquire(&sighting.record->counters[counter]);
}

static bool is_free(place_t *place)
{
    if (place->is_running || !sighting_is_over(place->reader)) {
        return false;
    }
    place->reader = (sighting_t){0};
    return true;
}

/* The first free record, which keeps the peer's search short. -1 if there is no room for one. */
static int take_record(node_link_t *link)
{
    int index = 0;
    while (index < link->places.count && !is_free(&link->places.items[index])) {
        index++;
    }
    if (index == link->places.count && !add_record(link)) {
        return -1;
    }
    link->places.items[index].is_running = true;
    const int old_reach = (int)acquire(&link->own->reach);
    int reach = MAX(old_reach, index + 1);
    while (is_free(&link->places.items[reach - 1])) {
        reach--;
    }
    if (reach != old_reach) {
        atomic_store(&link->own->reach, reach);
    }
    return index;
}

/*
 * A reader that sees any of the new words then sees a new stamp too, and drops its copy. The stamp
 * and the reach are sequentially consistent, for link_withdraw.
 */
bool link_post(node_link_t *link, posting_t *posting, record_key_t key,
               const uint64_t words[RECORD_WORDS])
{
    assert(posting->record == NULL);
    const int index = take_record(link);
    if (index < 0) {
        return FAIL("the node's shared memory has no room for another call in flight: raise "
                    "coll_gpuring_shared_bytes");
    }
    place_t *place = &link->places.items[index];
    link_record_t *record = place->record;
    release(&record->stamp, stamp_of(++place->generation, BLANK));
    release(&record->team, key.team);
    release(&record->sequence, key.sequence);
    release(&record->iteration, key.iteration);
    release(&record->place_in_line, key.place_in_line);
    for (int i = 0; i < RECORD_WORDS; i++) {
        release(&record->words[i], words[i]);
    }
    for (int i = 0; i < RECORD_COUNTERS; i++) {
        release(&record->counters[i], 0);
    }
    atomic_store(&record->stamp, stamp_of(place->generation, RUNNING));
    release(&link->own->news, ++link->news);
    posting->record = record;
    posting->index = index;
    return true;
}

uint64_t link_news(const node_link_t *link)
{
    return acquire(&link->peers->news);
}

static bool has_key(const link_record_t *record, record_key_t key)
{
    if (acquire(&record->team) != key.team) {
        return false;
    }
    const uint64_t place_in_line = acquire(&record->place_in_line);
    if (place_in_line != 0 && key.place_in_line != 0) {
        return place_in_line == key.place_in_line;
    }
    if (acquire(&record->sequence) != key.sequence) {
        return false;
    }
    const uint64_t iteration = acquire(&record->iteration);
    return iteration == key.iteration || iteration == 0 || key.iteration == 0;
}

static bool copy_if_it_matches(const link_record_t *record, record_key_t key, sighting_t *sighting,
                               uint64_t words[RECORD_WORDS])
{
    const uint64_t before = atomic_load(&record->stamp);
    if (before % STATES == BLANK || !has_key(record, key)) {
        return false;
    }
    for (int i = 0; i < RECORD_WORDS; i++) {
        words[i] = acquire(&record->words[i]);
    }
    const uint64_t generation = before / STATES;
    if (acquire(&record->stamp) / STATES != generation) {
        return false;
    }
    *sighting = (sighting_t){record, generation};
    return true;
}

bool link_find(const node_link_t *link, record_key_t key, sighting_t *sighting,
               uint64_t words[RECORD_WORDS])
{
    const word_t *pointer = &link->peers->first;
    for (uint64_t left = atomic_load(&link->peers->reach); left > 0; left--) {
        const link_record_t *record =
            (const link_record_t *)(link->peers_segment + acquire(pointer));
        if (copy_if_it_matches(record, key, sighting, words)) {
            return true;
        }
        pointer = &record->next;
    }
    return false;
}

void posting_set_counter(const posting_t *posting, int counter, uint64_t value)
{
    assert(posting->record != NULL && counter < RECORD_COUNTERS);
    release(&posting->record->counters[counter], value);
}

uint64_t posting_peers_counter(const posting_t *posting, int counter)
{
    assert(posting->record != NULL);
    return sighting_counter(posting->peers, counter);
}

static place_t *stop_running(node_link_t *link, const posting_t *posting)
{
    place_t *place = &link->places.items[posting->index];
    assert(place->record == posting->record && place->is_running);
    place->is_running = false;
    return place;
}

void link_finish(node_link_t *link, const posting_t *posting)
{
    place_t *place = stop_running(link, posting);
    release(&place->record->stamp, stamp_of(place->generation, FINISHED));
    place->reader = posting->peers;
}

/*
 * As in Dekker's algorithm: this stores and then looks, and so does the peer when it posts. So
 * either the peer finds this record blank, or this finds the peer's.
 */
void link_withdraw(node_link_t *link, posting_t *posting, record_key_t peers_key)
{
    place_t *place = stop_running(link, posting);
    atomic_store(&place->record->stamp, stamp_of(place->generation, BLANK));
    if (posting->peers.record == NULL) {
        uint64_t unused[RECORD_WORDS];
        (void)link_find(link, peers_key, &posting->peers, unused);
    }
    place->reader = posting->peers;
}

void link_set_offers(node_link_t *link, uint64_t sent)
{
    release(&link->own->offers, sent);
}

uint64_t link_peers_offers(const node_link_t *link)
{
    return acquire(&link->peers->offers);
}

void link_tell_ended_context(node_link_t *link, uint64_t id)
{
    assert(id != 0);
    const uint64_t count = acquire(&link->own->contexts_ended);
    release(&link->own->ended_contexts[count % LINK_ENDED_CONTEXTS], id);
    release(&link->own->contexts_ended, count + 1);
    release(&link->own->news, ++link->news);
}

/* An entry that has been overwritten names another context that has ended, which does no harm. */
uint64_t link_take_ended_context(node_link_t *link)
{
    if (link->ended_contexts_taken == acquire(&link->peers->contexts_ended)) {
        return 0;
    }
    const uint64_t index = link->ended_contexts_taken++ % LINK_ENDED_CONTEXTS;
    return acquire(&link->peers->ended_contexts[index]);
}
