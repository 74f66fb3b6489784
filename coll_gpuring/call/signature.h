/* What the ranks of a call must agree on, and how to say where they do not. */
#ifndef GPURING_CALL_SIGNATURE_H
#define GPURING_CALL_SIGNATURE_H

#include "cuda/reduction.h"
#include "ompi/ompi.h"
#include "settings/settings.h"
#include "transport/envelope.h"

/* A rank's account of one of its calls. */
typedef struct {
    uint64_t number;       /* among the communicator's calls */
    signature_t signature; /* zeroed if it is not known */
    fingerprints_t settings;
} claim_t;

struct call;

signature_t signature_of(const struct call *call, reduction_t reduction);

/* Whether they can belong to one call. */
bool signatures_match(const signature_t *a, const signature_t *b);

/* Likewise, with both ranks and both values as the error. */
bool signatures_agree(ompi_communicator_t *comm, int rank, const signature_t *theirs,
                      int other_rank, const signature_t *other);

/* Likewise. The settings must agree in any case, and the calls if they have the same number. */
bool claims_agree(ompi_communicator_t *comm, int rank, const claim_t *theirs, int other_rank,
                  const claim_t *other);

/* As "rank 2 on n3". */
phrase_t describe_rank(ompi_communicator_t *comm, int rank);

/* The marked ones, as "rank 2 on n3, rank 5 on n4 and 17 more". Empty if there are none. */
phrase_t describe_ranks(ompi_communicator_t *comm, const bool *marked);

#endif
