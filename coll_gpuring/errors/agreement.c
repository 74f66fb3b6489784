#include "errors/agreement.h"

#include <inttypes.h>

#include "errors/quarantine.h"
#include "oob/leftovers.h"
#include "state/module.h"
#include "support/error.h"

/* Where counts vary by rank, only the two ends of a block know its length. */
struct pair_signature {
    full_signature_t signature;
    uint64_t sent, expected; /* bytes to and from the addressee */
    uint64_t balance;        /* a hash of all that it sends, less one of all that it expects */
};

/* An argument has a block per rank, or one that is the root's. */
static uint64_t block_bytes(const call_t *call, const argument_t *argument, int rank)
{
    if (argument->parts == 0) {
        return 0;
    }
    if (argument->counts != 0) {
        return argument_part_bytes(argument, rank);
    }
    if (rank == call->root) {
        return argument->bytes;
    }
    return 0;
}

static uint64_t hash_block(int from, int to, uint64_t bytes)
{
    const uint64_t block[] = {(uint64_t)from, (uint64_t)to, bytes};
    return hash_bytes(0, block, sizeof block);
}

static void write_pair_signatures(pair_signature_t *pairs, const call_t *call,
                                  const full_signature_t *signature)
{
    const int own = ompi_comm_rank(call->comm);
    const int size = ompi_comm_size(call->comm);
    const bool exchanges_in_place =
        call->in_place && call->receive.read.bytes == call->receive.bytes;
    const argument_t *send =
        exchanges_in_place && call->function->id != ID_gatherv && call->function->id != ID_scatterv
            ? &call->receive
            : &call->send;
    uint64_t balance = 0;
    for (int rank = 0; call_is_irregular(call) && rank < size; rank++) {
        pair_signature_t *pair = &pairs[rank];
        pair->sent = rank == own ? 0 : block_bytes(call, send, rank);
        pair->expected = rank == own ? 0 : block_bytes(call, &call->receive, rank);
        balance += hash_block(own, rank, pair->sent) - hash_block(rank, own, pair->expected);
    }
    for (int rank = 0; rank < size; rank++) {
        pairs[rank].signature = *signature;
        pairs[rank].balance = balance;
    }
    pairs[size + own] = pairs[own];
}

bool agreement_begin(agreement_t *agreement, const call_t *call, const full_signature_t *signature)
{
    const int size = ompi_comm_size(call->comm);
    pair_signature_t *pairs = agreement->pairs = allocate(2 * (size_t)size, sizeof *pairs);
    if (pairs == NULL) {
        return false;
    }
    write_pair_signatures(pairs, call, signature);
    ompi_communicator_t *comm = call->module->private_comm;
    for (int distance = 1; distance < size; distance++) {
        const int rank = (ompi_comm_rank(comm) + distance) % size;
        if (!oob_receive(&agreement->oob, comm, TAG_AGREEMENT, rank, &pairs[size + rank],
                         sizeof *pairs) ||
            !oob_send(&agreement->oob, comm, TAG_AGREEMENT, rank, &pairs[rank], sizeof *pairs)) {
            return false;
        }
    }
    return true;
}

/* Boyer and Moore's vote: one of the majority, if there is one. */
static int typical_rank(ompi_communicator_t *comm, const pair_signature_t *heard)
{
    int typical = 0;
    for (int rank = 0, lead = 0; rank < ompi_comm_size(comm); rank++) {
        typical = lead == 0 ? rank : typical;
        lead += full_signatures_agree(comm, rank, &heard[rank].signature, typical,
                                      &heard[typical].signature)
                    ? 1
                    : -1;
    }
    return typical;
}

static bool judge_signatures(ompi_communicator_t *comm, const pair_signature_t *heard)
{
    int typical = typical_rank(comm, heard);
    for (int rank = 0; rank < ompi_comm_size(comm); rank++) {
        const full_signature_t *signature = &heard[rank].signature;
        if (signature->number != heard[typical].signature.number) {
            return FAIL("%s is at its call %" PRIu64 ", rank %d at its call %" PRIu64,
                        describe_rank(comm, rank).text, signature->number, typical,
                        heard[typical].signature.number);
        }
        if (!full_signatures_agree(comm, rank, signature, typical, &heard[typical].signature)) {
            return false;
        }
        /* Bytes agree with all types, which need not agree with one another. */
        typical = heard[typical].signature.arguments.elements == 0 ? rank : typical;
    }
    return true;
}

static bool judge_counts(ompi_communicator_t *comm, const pair_signature_t *told,
                         const pair_signature_t *heard)
{
    const int own = ompi_comm_rank(comm);
    uint64_t balance = 0;
    for (int rank = 0; rank < ompi_comm_size(comm); rank++) {
        if (heard[rank].sent != told[rank].expected) {
            return fail_for_count(comm, rank, heard[rank].sent, own, told[rank].expected);
        }
        if (told[rank].sent != heard[rank].expected) {
            return fail_for_count(comm, own, told[rank].sent, rank, heard[rank].expected);
        }
        balance += heard[rank].balance;
    }
    if (balance != 0) {
        return FAIL("two other ranks disagree on a count; see their messages");
    }
    return true;
}

bool agreement_progress(agreement_t *agreement, const call_t *call)
{
    if (agreement_is_reached(agreement)) {
        return true;
    }
    if (!oob_collect(&agreement->oob, NULL, NULL)) {
        return false;
    }
    if (agreement->oob.count > 0) {
        return true;
    }
    const pair_signature_t *heard = agreement->pairs + ompi_comm_size(call->comm);
    if (!judge_signatures(call->comm, heard) ||
        !judge_counts(call->comm, agreement->pairs, heard)) {
        return false;
    }
    agreement_release(agreement, call);
    return true;
}

/* Pending receives stay posted, or the next call would take their messages for its own. */
void agreement_release(agreement_t *agreement, const call_t *call)
{
    if (agreement_is_reached(agreement)) {
        return;
    }
    if (agreement->oob.count > 0) {
        quarantine_add(call->module);
    }
    leave_messages(&agreement->oob, call->module->private_comm, agreement->pairs);
    ARRAY_CLEAR(agreement->oob);
    agreement->pairs = NULL;
}
