/* What the ranks of a call must agree on, and how to say where they do not. */
#ifndef GPURING_CALL_SIGNATURE_H
#define GPURING_CALL_SIGNATURE_H

#include "cuda/reduction.h"
#include "node/board.h"
#include "ompi/ompi.h"
#include "settings/settings.h"
#include "transport/envelope.h"

/* A call's signature with its number and the rank's settings, for messages that have room. */
typedef struct {
    uint64_t number;       /* among the communicator's calls */
    signature_t arguments; /* zeroed if it is not known */
    fingerprints_t settings;
    uint32_t rule; /* a hash of the algorithm that a rule forces on the call, or 0 */
} full_signature_t;

struct call;

signature_t signature_of(const struct call *call, reduction_t reduction);

static inline heading_t heading_of(const signature_t *signature)
{
    return (heading_t){(uint32_t)MIN(signature->bytes, UINT32_MAX),
                       (uint32_t)signature->root | signature->counts,
                       signature->type,
                       signature->op,
                       signature->reduction,
                       signature->function,
                       signature->form};
}

/* The type only names the size: two types of the same bytes, or of one kernel, match. */
static inline bool headings_match_but_for_size(const heading_t *a, const heading_t *b)
{
    return a->function == b->function && a->form == b->form && a->op == b->op &&
           a->reduction == b->reduction && a->root_or_counts == b->root_or_counts;
}

/* Whether they can belong to one call. */
bool signatures_match(const signature_t *a, const signature_t *b);

/* Fails unless they match, with both ranks and both values as the error. */
bool signatures_agree(ompi_communicator_t *comm, int rank, const signature_t *theirs,
                      int other_rank, const signature_t *other);

/* Checks a peer's heading against this rank's signature, as signatures_agree does. */
bool heading_agrees(ompi_communicator_t *comm, int rank, const heading_t *theirs,
                    const signature_t *own);

/* The settings must agree in any case, and the arguments if the calls have the same number. */
bool full_signatures_agree(ompi_communicator_t *comm, int rank, const full_signature_t *theirs,
                           int other_rank, const full_signature_t *other);

/* Sets the error for a block whose two ends disagree on its size, and returns false. */
bool fail_for_count(ompi_communicator_t *comm, int sender, size_t sent, int receiver,
                    size_t expected);

/* As "rank 2 on n3". */
string_t describe_rank(ompi_communicator_t *comm, int rank);

/* The marked ones, as "rank 2 on n3, rank 5 on n4 and 17 more". Empty if there are none. */
string_t describe_ranks(ompi_communicator_t *comm, const bool *marked);

#endif
