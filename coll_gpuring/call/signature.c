#include "call/signature.h"

#include <inttypes.h>

#include "call/call.h"
#include "settings/current.h"
#include "support/error.h"

enum {
    NOT_PREDEFINED = -1,
    MOST_RANKS_NAMED = 4
};

/* The basic types in a datatype. Bytes and packed data match anything, and give 0. */
static uint32_t elements_of(const ompi_datatype_t *type)
{
    const uint32_t used = type->super.bdt_used >> OPAL_DATATYPE_FIRST_TYPE;
    return (used & 1U << (OPAL_DATATYPE_UINT1 - OPAL_DATATYPE_FIRST_TYPE)) != 0 ? 0 : used;
}

static uint32_t hash_counts(const call_t *call)
{
    const bool gathers = call->function->collective == ALLGATHER && call->receive.counts != 0;
    const int blocks = call->shares != 0 || gathers ? ompi_comm_size(call->comm) : 0;
    uint64_t hash = 0;
    for (int rank = 0; rank < blocks; rank++) {
        const size_t bytes =
            gathers ? argument_part_bytes(&call->receive, rank) : COUNT_AT(call->shares, rank);
        hash = hash_bytes(hash, &bytes, sizeof bytes);
    }
    return (uint32_t)hash;
}

signature_t signature_of(const call_t *call, reduction_t reduction)
{
    signature_t signature = {.ordinal = call->ordinal,
                             .bytes = call_is_irregular(call) ? 0 : call->payload_bytes,
                             .counts = hash_counts(call),
                             .root = call->root,
                             .type = NOT_PREDEFINED,
                             .reduction = (uint16_t)reduction,
                             .function = (uint8_t)call->function->id,
                             .form = (uint8_t)call->form};
    const argument_t *typed =
        call->op != NULL || call->receive.bytes > 0 ? &call->receive : &call->send;
    if (signature.bytes > 0) {
        signature.elements = elements_of(typed->type);
        signature.type =
            (int16_t)(ompi_datatype_is_predefined(typed->type) ? typed->type->d_f_to_c_index
                                                               : NOT_PREDEFINED);
    }
    if (call->op != NULL) {
        signature.op =
            (int16_t)(ompi_op_is_intrinsic(call->op) ? call->op->o_f_to_c_index : NOT_PREDEFINED);
    }
    return signature;
}

static string_t describe_function(const signature_t *signature)
{
#define QUOTE_NAME(name, ...) #name,
    static const char *const names[] = {"", FOR_EACH_FUNCTION(QUOTE_NAME)};
    const char *name = names[signature->function % LENGTH(names)];
    return signature->form == FORM_NONBLOCKING
               ? string_of("MPI_I%s", name)
               : string_of("MPI_%c%s%s", name[0] - 'a' + 'A', name + 1,
                           signature->form == FORM_PERSISTENT ? "_init" : "");
}

static string_t describe_op(const signature_t *signature)
{
    return signature->op == NOT_PREDEFINED ? string_of("a user's operator")
                                           : string_of("%s", op_with_index(signature->op)->o_name);
}

static string_t describe_type(const signature_t *signature)
{
    return signature->type == NOT_PREDEFINED
               ? string_of("a derived datatype")
               : string_of("%s", type_with_index(signature->type)->name);
}

static string_t describe_size(const signature_t *signature)
{
    const size_t element =
        signature->type == NOT_PREDEFINED ? 0 : type_bytes(type_with_index(signature->type));
    return element == 0
               ? string_of("%" PRIu64 " bytes", signature->bytes)
               : string_of("%" PRIu64 " x %s (%" PRIu64 " bytes)", signature->bytes / element,
                           describe_type(signature).text, signature->bytes);
}

static string_t describe_root(const signature_t *signature)
{
    return string_of("root %d", signature->root);
}

static bool both_known_and_differ(uint32_t a, uint32_t b)
{
    return a != 0 && b != 0 && a != b;
}

typedef string_t describe_fn(const signature_t *signature);

/* The function that describes the first argument in which the signatures differ, or NULL. */
static describe_fn *differing_argument(const signature_t *a, const signature_t *b)
{
    if (a->function != b->function || a->form != b->form) {
        return describe_function;
    }
    if (a->op != b->op) {
        return describe_op;
    }
    /* Open MPI moves the bytes of any two types, and so only coll_gpuring_check objects. */
    if ((settings.check && both_known_and_differ(a->elements, b->elements)) ||
        (a->reduction != b->reduction && a->type != b->type)) {
        return describe_type;
    }
    if (a->bytes != b->bytes) {
        return describe_size;
    }
    return a->root != b->root ? describe_root : NULL;
}

/* A difference whose two values would mean nothing to the user, or NULL. */
static const char *differing_hash(const signature_t *a, const signature_t *b)
{
    if (a->ordinal != b->ordinal) {
        return "is at another call";
    }
    if (a->reduction != b->reduction) {
        return "passed another operator";
    }
    if (a->counts != b->counts) {
        return "passed other counts";
    }
    return both_known_and_differ(a->schedule, b->schedule) ? "chose another schedule" : NULL;
}

bool signatures_match(const signature_t *a, const signature_t *b)
{
    return a->function == NO_FUNCTION || b->function == NO_FUNCTION ||
           (differing_argument(a, b) == NULL && differing_hash(a, b) == NULL);
}

bool signatures_agree(ompi_communicator_t *comm, int rank, const signature_t *theirs,
                      int other_rank, const signature_t *other)
{
    if (signatures_match(theirs, other)) {
        return true;
    }
    describe_fn *describe = differing_argument(theirs, other);
    if (describe != NULL) {
        const char *verb = describe == describe_function ? "called" : "passed";
        return FAIL("%s %s %s, rank %d %s %s", describe_rank(comm, rank).text, verb,
                    describe(theirs).text, other_rank, verb, describe(other).text);
    }
    return FAIL("%s %s than rank %d", describe_rank(comm, rank).text, differing_hash(theirs, other),
                other_rank);
}

bool heading_agrees(ompi_communicator_t *comm, int rank, const heading_t *theirs,
                    const signature_t *own)
{
    const bool has_counts =
        theirs->function == ID_allgatherv || theirs->function == ID_reduce_scatter;
    signature_t whole = {.ordinal = own->ordinal,
                         .bytes =
                             theirs->bytes == heading_of(own).bytes ? own->bytes : theirs->bytes,
                         .type = theirs->type,
                         .op = theirs->op,
                         .reduction = theirs->reduction,
                         .function = theirs->function,
                         .form = theirs->form};
    if (has_counts) {
        whole.counts = theirs->root_or_counts;
    } else {
        whole.root = (int32_t)theirs->root_or_counts;
    }
    return signatures_agree(comm, rank, &whole, ompi_comm_rank(comm), own);
}

bool full_signatures_agree(ompi_communicator_t *comm, int rank, const full_signature_t *theirs,
                           int other_rank, const full_signature_t *other)
{
    const string_t differing = fingerprints_compare(&theirs->settings, &other->settings);
    if (differing.text[0] != '\0') {
        return FAIL("%s and rank %d differ in %s", describe_rank(comm, rank).text, other_rank,
                    differing.text);
    }
    if (theirs->number != other->number) {
        return true;
    }
    if (!signatures_agree(comm, rank, &theirs->arguments, other_rank, &other->arguments)) {
        return false;
    }
    const bool are_known =
        theirs->arguments.function != NO_FUNCTION && other->arguments.function != NO_FUNCTION;
    if (are_known && theirs->rule != other->rule) {
        return FAIL("%s and rank %d differ in the info key gpuring_algorithm",
                    describe_rank(comm, rank).text, other_rank);
    }
    return true;
}

bool fail_for_count(ompi_communicator_t *comm, int sender, size_t sent, int receiver,
                    size_t expected)
{
    return FAIL("%s sends %zu bytes to rank %d, which expects %zu",
                describe_rank(comm, sender).text, sent, receiver, expected);
}

string_t describe_rank(ompi_communicator_t *comm, int rank)
{
    return string_of("rank %d on %s", rank, node_name_of(comm, rank).text);
}

string_t describe_ranks(ompi_communicator_t *comm, const bool *marked)
{
    string_t list = {""};
    int count = 0;
    for (int rank = 0; rank < ompi_comm_size(comm); rank++) {
        if (marked[rank] && ++count <= MOST_RANKS_NAMED) {
            string_list(&list, describe_rank(comm, rank).text);
        }
    }
    if (count > MOST_RANKS_NAMED) {
        string_add(&list, " and %d more", count - MOST_RANKS_NAMED);
    }
    return list;
}
