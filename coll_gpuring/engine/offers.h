/*
 * The offer protocol. An offer is one active message that names its place in a call, and carries
 * the data, or a handle with which the reader fetches it, or the data's spot in the sender's pool.
 * The reader answers a spot when it has read there, or asks for the offer again, with a handle.
 *
 * Data travels unasked only while the sender has credit with that process, which bounds what a slow
 * reader must hold. Without credit an offer still goes out, as a handle, so credit can never be the
 * cause of a deadlock.
 */
#ifndef GPURING_ENGINE_OFFERS_H
#define GPURING_ENGINE_OFFERS_H

#include "engine/mapping.h"

/* What all ranks of a call must agree on. The engine only carries it, and it has no padding. */
typedef struct {
    uint64_t bytes;
    uint32_t counts;   /* a hash, if they vary by rank */
    uint32_t schedule; /* a hash of the schedule and the tile size, once they are known */
    uint32_t elements; /* a bit for each basic type */
    int32_t root;
    int16_t type, op; /* Open MPI's Fortran handles */
    uint16_t reduction;
    uint8_t function, form;
} signature_t;

typedef struct {
    uint64_t channel; /* the reader's name for it */
    uint64_t call;
    uint64_t tile;
    uint32_t round;
    int32_t rank; /* the sender's */
    int32_t sequence;
    signature_t signature;
} offer_header_t;

enum {
    MOST_OPENING_BYTES = 1024,
    CAUSE_BYTES = 300
};

typedef enum {
    CARRIES_DATA,
    CARRIES_HANDLE,
    CARRIES_SPOT,
    CARRIES_OPENING /* see halves.h */
} carriage_t;

/* An offer that has arrived. */
typedef struct message {
    struct message *next;
    offer_header_t header;
    size_t bytes;
    carriage_t carriage;
    void *payload; /* the data, in UCX's memory and unaligned, the handle, or the opening */
    spot_t spot;
    uint64_t token; /* for the answer */
} message_t;

typedef struct {
    endpoint_t *endpoint; /* NULL until a plan needs it */
    uint64_t channel;     /* the peer's name for the channel */
    bool in_node, socket;
    unsigned last_path; /* that data took, and why it bounced */
    const char *last_obstacle;
} peer_t;

/* The earliest call that is known to have failed on any rank. */
typedef struct {
    uint64_t call; /* UINT64_MAX for none */
    int32_t rank;
    char cause[CAUSE_BYTES];
} failure_t;

/* A communicator, as the engine sees it. */
typedef struct {
    uint64_t name; /* never reused, unlike Open MPI's context ids */
    int rank, size;
    peer_t *peers;
    message_t *inbox, **inbox_end; /* offers that no tile has claimed yet */
    uint64_t arrivals;
    uint64_t oldest_call; /* that is still running, and not persistent */
    failure_t failure;
} channel_t;

/* A send or fetch under way. It must stay in place until it has joined its list. */
typedef struct transfer {
    struct transfer *next;
    struct transfer **finished; /* the list that it joins */
    ucs_status_t status;
    bool asked_again;
    offer_header_t header;

    /* For halves.h. */
    ucp_mem_h opened;
    const char *data; /* the sender's; NULL once its call has failed */
    int halves;       /* that the reader still waits for */
} transfer_t;

void transfer_finish(transfer_t *transfer, ucs_status_t status);

/* Starts the worker, unless it is running. */
bool offers_start(uint64_t process, int ranks_on_node);
void offers_stop(void);

/* Sets `busy` if anything happened. */
bool offers_progress(bool *busy);

/* NULL on failure. */
channel_t *channel_open(int rank, int size);
void channel_close(channel_t *channel);

/* Tells the connected peers, who tell theirs, so that nobody waits for a rank that has given up. */
void channel_fail(channel_t *channel, uint64_t call, const char *cause);

/* False, with that failure as the fault, if a known failure keeps this call from completing. */
bool channel_check(const channel_t *channel, uint64_t call, uint32_t round);

/* The caller has filled in the transfer's header and list. */
void offer_send(const peer_t *peer, transfer_t *transfer, const void *data, size_t bytes,
                bool on_gpu);

bool offer_send_spot(const peer_t *peer, transfer_t *transfer, spot_t spot, size_t bytes);
bool offer_send_opening(const peer_t *peer, transfer_t *transfer, size_t bytes, const void *opening,
                        size_t opening_bytes);

/* Takes a message that has a spot or an opening, and consumes it. */
bool message_ask_again(message_t *message, endpoint_t *endpoint);

/* Takes a message that has a handle, and consumes it. */
void message_fetch(message_t *message, transfer_t *transfer, void *destination, bool on_gpu);

/* Consumes a message. `endpoint` is its sender's, which gets its credit or answer, or NULL. */
bool message_release(message_t *message, endpoint_t *endpoint);

#endif
