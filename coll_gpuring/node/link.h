/*
 * What two processes of a node tell each other about their tasks. Each has its half of the link in
 * its own segment: a list of records, which only grows, and a few counters.
 *
 * A task posts a record for its peer. The record has a key, some words that never change, and
 * counters that do. It stays until the peer's record of the same task is over too, so a task that
 * has found a record may read it for as long as it has one posted itself. The callers hold one
 * lock.
 */
#ifndef GPURING_NODE_LINK_H
#define GPURING_NODE_LINK_H

#include "node/segment.h"

enum {
    RECORD_WORDS = 21,
    RECORD_COUNTERS = 24,
    LINK_ENDED_CONTEXTS = 16 /* how many a peer may have yet to read */
};

typedef struct node_link node_link_t;
typedef struct link_record link_record_t;

/* What the peer needs to attach a half. Zeroed, it names none. */
typedef struct {
    segment_name_t segment;
    uint64_t offset;
} link_name_t;

/*
 * So that mistakes show, two keys that both have a place in line match by that and not by their
 * sequence numbers. Likewise iteration 0, of a call that is not persistent, matches any iteration.
 */
typedef struct {
    uint64_t team; /* the reader's id for it */
    uint64_t sequence, iteration, place_in_line;
} record_key_t;

/* One of the peer's records, as it was found. Zeroed, it is none. */
typedef struct {
    const link_record_t *record;
    uint64_t generation;
} sighting_t;

/* One of this process's records, and the peer's of the same task. It starts zeroed. */
typedef struct {
    link_record_t *record; /* NULL until it is posted */
    int index;
    sighting_t peers;
} posting_t;

/* Makes this process's half. NULL if there is no room, or no shared memory. */
node_link_t *link_create(segment_t *segment);
link_name_t link_name(const node_link_t *link);

/* Attaches the peer's half, once. False if that cannot be done. */
bool link_attach(node_link_t *link, link_name_t peers);

/* Tells the peer that this process reads no more, and has none of its pools mapped. */
void link_announce_close(node_link_t *link);

/* Announces the close, and frees the link. Its half stays in the segment. Accepts NULL. */
void link_close(node_link_t *link);

/* Where the peer's segment is attached. */
const char *link_peers_segment(const node_link_t *link);

/* Once the peer has closed its half, this one can go back to the segment. */
bool link_peer_has_closed(const node_link_t *link);
void link_destroy(node_link_t *link);

/* The record's counters begin at 0. False if the segment has no room. */
bool link_post(node_link_t *link, posting_t *posting, record_key_t key,
               const uint64_t words[RECORD_WORDS]);

/* It grows whenever the peer has posted a record, or ended a context. */
uint64_t link_news(const node_link_t *link);

/* Looks for the peer's record, and copies its words. */
bool link_find(const node_link_t *link, record_key_t key, sighting_t *sighting,
               uint64_t words[RECORD_WORDS]);

/* A reader that sees the value also sees all that its writer did before. */
void posting_set_counter(const posting_t *posting, int counter, uint64_t value);
uint64_t posting_peers_counter(const posting_t *posting, int counter);

/* The task has succeeded. A peer that has yet to find the record still can. */
void link_finish(node_link_t *link, const posting_t *posting);

/*
 * The task has failed. Afterwards only the task of `posting->peers`, which this looks for once
 * more, can have found the record after posting its own.
 */
void link_withdraw(node_link_t *link, posting_t *posting, record_key_t peers_key);

/* Whether that record's task has ended. True of none. */
bool sighting_is_over(sighting_t sighting);

/* It may be read at any time, but once that task has ended it may be another task's. */
uint64_t sighting_counter(sighting_t sighting, int counter);

/* How many offers each has sent the other through UCX, so that the reader knows when to poll. */
void link_set_offers(node_link_t *link, uint64_t sent);
uint64_t link_peers_offers(const node_link_t *link);

/* The ids of GPU contexts that have ended. Each is taken once, and 0 if there is none. */
void link_tell_ended_context(node_link_t *link, uint64_t id);
uint64_t link_take_ended_context(node_link_t *link);

#endif
