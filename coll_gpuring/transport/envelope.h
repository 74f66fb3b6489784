/* What every message of a call begins with. */
#ifndef GPURING_TRANSPORT_ENVELOPE_H
#define GPURING_TRANSPORT_ENVELOPE_H

#include <stdbool.h>
#include <stdint.h>

#include "support/error.h"

/* What all ranks of a call must agree on. The transport only carries it, and it has no padding. */
typedef struct {
    uint64_t ordinal; /* of the call, so that no message passes for one of another */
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
    uint64_t process; /* the sender */
    uint64_t team;    /* the reader's id for it */
    uint64_t sequence;
    uint64_t place_in_line; /* see task_t */
    uint32_t iteration;     /* of a persistent call, from 1; otherwise 0 */
    int32_t rank;           /* the sender's */
    signature_t signature;
} envelope_t;

/*
 * Not every rank learns of an irregular call's long blocks. So each pair of ranks counts the calls
 * in which the two exchange some, from this number on.
 */
#define FIRST_PAIR_SEQUENCE ((uint64_t)1 << 63)

static inline bool envelope_is_irregular(const envelope_t *envelope)
{
    return envelope->sequence >= FIRST_PAIR_SEQUENCE;
}

/* For a message that its reader does not expect in that size. */
static inline bool fail_for_misfit(int rank)
{
    return FAIL("rank %d sent data that does not fit this call: do its counts differ?", rank);
}

/* For one from a rank of which its reader expects none. */
static inline bool fail_for_surplus(int rank)
{
    return FAIL("rank %d sent more data than this call has: do its counts differ?", rank);
}

#endif
