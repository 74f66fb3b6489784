/*
 * What the ranks of a communicator tell one another when a call goes wrong: its error, and the
 * questions and answers of a roll call. Nothing is sent while all is well.
 *
 * A notice must reach ranks that are connected to nobody or are in another call. So it travels on
 * MPI_COMM_WORLD, where a receive is always posted. A communicator without an identity carries its
 * own notices, which only a waiting call reads. All functions need the engine locked.
 */
#ifndef GPURING_ERRORS_NOTICES_H
#define GPURING_ERRORS_NOTICES_H

#include "state/module.h"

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
            uint64_t number;            /* of the call that the question is about */
            uint64_t calls;             /* that the answering rank has begun */
            double quiet_seconds;       /* since its scheduled calls last made progress */
            full_signature_t signature; /* its latest call that has had to wait */
        };
    };
} notice_t;

/* If a send fails there is nothing else to try, and the other rank is left to its own timeout. */
void notice_send(const module_t *module, int rank, notice_t notice);
void notice_send_to_all(const module_t *module, notice_t notice);

#endif
