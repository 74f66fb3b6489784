/*
 * A call with its operation. Programs repeat their short calls, and to describe, route and prepare
 * one takes longer than to run it. So a communicator keeps its last few on host buffers, and starts
 * one again when the same parameters come, as it would a persistent call. Only the addresses and
 * the number change.
 */
#ifndef GPURING_ROUTES_PREPARED_H
#define GPURING_ROUTES_PREPARED_H

#include "call/blocks.h"
#include "cuda/ordinary.h"
#include "routes/operation.h"

/* As passed. Those that are not significant on this rank may be anything. */
typedef struct {
    const function_t *function;
    const ompi_datatype_t *send_type, *receive_type;
    const ompi_op_t *op;
    count_t send_count, receive_count;
    int root;
    form_t form;
    bool sends_in_place, receives_in_place;
} parameters_t;

typedef struct prepared {
    parameters_t parameters;
    bool may_be_kept; /* and so it refers to no handle that the program could free */
    unsigned rules_version;
    call_t call;
    operation_t operation;
} prepared_t;

ALWAYS_INLINE parameters_t parameters_of(const call_t *call)
{
    return (parameters_t){call->function,
                          call->send.type,
                          call->receive.type,
                          call->op,
                          call->send.count,
                          call->receive.count,
                          call->root,
                          call->form,
                          call->send.address == MPI_IN_PLACE,
                          call->receive.address == MPI_IN_PLACE};
}

/* It has yet to be prepared. NULL on failure. */
prepared_t *prepared_create(const call_t *call, const parameters_t *parameters,
                            const routing_t *routing);

/* When it is over and will not be started again by its owner. Returns an MPI status. */
int prepared_finish(prepared_t *prepared);

/* After that: keeps it, or destroys it. */
void prepared_give_back(prepared_t *prepared);

/* As a communicator ends. */
void prepared_discard_all(module_t *module);

bool address_is_on_host(const void *address);

ALWAYS_INLINE bool parameters_are_equal(const parameters_t *a, const parameters_t *b)
{
    return a->function == b->function && a->receive_count == b->receive_count &&
           a->root == b->root && a->op == b->op && a->receive_type == b->receive_type &&
           a->send_count == b->send_count && a->send_type == b->send_type && a->form == b->form &&
           a->sends_in_place == b->sends_in_place && a->receives_in_place == b->receives_in_place;
}

static inline bool has_shares(const call_t *call, counts_t shares)
{
    for (int rank = 0; rank < ompi_comm_size(call->comm); rank++) {
        if (call->retained_shares[rank] != COUNT_AT(shares, rank)) {
            return false;
        }
    }
    return true;
}

ALWAYS_INLINE bool move_argument(argument_t *argument, const void *address)
{
    argument->address = address;
    if (argument->sole_run != NULL) {
        argument->sole_run = (char *)address;
    }
    return argument->bytes == 0 || memory_is_ordinary(address) || address_is_on_host(address);
}

/*
 * Takes the kept call that has these parameters, and gives it their addresses. NULL if there is
 * none, or a buffer is on a GPU. Inlined, so that the call need not be stored.
 */
ALWAYS_INLINE prepared_t *prepared_take(const call_t *call)
{
    const parameters_t parameters = parameters_of(call);
    kept_calls_t *kept = &call->module->kept;
    prepared_t *found = NULL;
    lock_if_threaded(&kept->lock);
    for (int i = kept->count - 1; i >= 0; i--) {
        prepared_t *prepared = kept->calls[i];
        if (parameters_are_equal(&prepared->parameters, &parameters) &&
            prepared->rules_version == call->module->rules_version &&
            (call->shares == 0 || has_shares(&prepared->call, call->shares)) &&
            move_argument(&prepared->call.send, call->send.address) &&
            move_argument(&prepared->call.receive, call->receive.address)) {
            prepared->call.shares = call->shares;
            kept->calls[i] = kept->calls[--kept->count];
            found = prepared;
            break;
        }
    }
    unlock_if_threaded(&kept->lock);
    return found;
}

#endif
