/*
 * Programs repeat their short calls, and to describe, route and prepare one takes longer than to
 * run it. So a communicator keeps its last few operations on host buffers, and starts one again
 * when the same parameters come, as it would a persistent call. Only the addresses and the number
 * change.
 */
#ifndef GPURING_OPERATION_KEPT_H
#define GPURING_OPERATION_KEPT_H

#include "cuda/ordinary.h"
#include "operation/operation.h"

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

bool call_is_keepable(const call_t *call, const routing_t *routing);

/* Keeps an operation that has been released, or destroys it. */
void kept_give_back(operation_t *operation);

/* As a communicator ends. */
void kept_discard_all(module_t *module);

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
ALWAYS_INLINE operation_t *kept_take(const call_t *call)
{
    const parameters_t parameters = parameters_of(call);
    kept_calls_t *kept = &call->module->kept;
    operation_t *found = NULL;
    lock_if_threaded(&kept->lock);
    for (int i = kept->count - 1; i >= 0; i--) {
        operation_t *operation = kept->calls[i];
        if (parameters_are_equal(&operation->parameters, &parameters) &&
            operation->rules_version == call->module->rules_version &&
            (call->shares == 0 || has_shares(&operation->call, call->shares)) &&
            move_argument(&operation->call.send, call->send.address) &&
            move_argument(&operation->call.receive, call->receive.address)) {
            operation->call.shares = call->shares;
            kept->calls[i] = kept->calls[--kept->count];
            found = operation;
            break;
        }
    }
    unlock_if_threaded(&kept->lock);
    return found;
}

#endif
