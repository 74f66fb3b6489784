/*
 * What the ranks of a communicator tell one another when a call goes wrong: its error, and the
 * questions and answers of a roll call. Nothing is sent while all is well.
 *
 * A notice must reach ranks that are connected to nobody or are in another call. So it travels on
 * MPI_COMM_WORLD, where a receive is always posted. A communicator without an identity carries its
 * own notices, which only a waiting call reads. All functions need the engine locked.
 */
#ifndef GPURING_COMM_NOTICES_H
#define GPURING_COMM_NOTICES_H

#include "call/call.h"
#include "call/signature.h"
#include "comm/oob.h"
#include "support/error.h"

typedef struct {
    uint64_t identity;
    enum {
        NOTICE_ERROR,
        NOTICE_QUESTION,
        NOTICE_ANSWER,
        NOTICE_WARNED /* the sender has warned the user, for all ranks */
    } kind;
    int rank; /* the sender's */
    union {
        error_record_t error;
        struct {
            uint64_t number;      /* of the call that the question is about */
            uint64_t calls;       /* that the answering rank has begun */
            double quiet_seconds; /* since its scheduled calls last made progress */
            claim_t claim;        /* its latest call that has had to wait */
        };
    };
} notice_t;

typedef struct {
    ompi_communicator_t *world; /* its private one; NULL while there is none */
    ompi_request_t *receive;    /* NULL unless it is posted */
    notice_t incoming;
    /* The last errors of communicators that this rank has freed, or is still creating. */
    notice_t unclaimed[64];
    unsigned unclaimed_count;
    double last_warning; /* by any rank, about a call that waits; by the coarse clock */
} notices_t;

/* While a communicator is created, and destroyed. */
void notices_attach(module_t *module);
void notices_detach(module_t *module);

/* Reads and answers what has arrived on MPI_COMM_WORLD. */
void notices_poll(void);

/* Likewise on a communicator that carries its own. */
void notices_poll_own(module_t *module);

/* If it fails there is nothing else to try, and the other rank is left to its own timeout. */
void notice_send(const module_t *module, int rank, notice_t notice);
void notice_send_to_all(const module_t *module, notice_t notice);

/*
 * Tells the other ranks of this thread's error, unless it came from one of them. The sequence
 * number is 0 for a call that is not scheduled.
 */
void error_raise(module_t *module, uint64_t number, uint64_t sequence);

/* False, with an error that has been raised as this thread's. */
bool fail_as_told(const error_record_t *told);

#endif
