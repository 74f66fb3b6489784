#include "call/call.h"

#include "support/error.h"
#include "support/recycling.h"

bool call_copy_shares(call_t *call)
{
    if (call->shares == 0) {
        return true;
    }
    const int size = ompi_comm_size(call->comm);
    call->retained_shares = recycling_take((size_t)size * sizeof(size_t));
    if (call->retained_shares == NULL) {
        return false;
    }
    call->retained_share_count = size;
    for (int rank = 0; rank < size; rank++) {
        call->retained_shares[rank] = COUNT_AT(call->shares, rank);
    }
    return true;
}

void call_drop_shares(call_t *call)
{
    recycling_give_back(call->retained_shares, (size_t)call->retained_share_count * sizeof(size_t));
}

bool call_retain(call_t *call)
{
    if (call->op != NULL) {
        OBJ_RETAIN(call->op);
        OBJ_RETAIN(call->receive.type);
    }
    if (!argument_retain(&call->send)) {
        return false;
    }
    return argument_retain(&call->receive);
}

void call_release(call_t *call)
{
    argument_release(&call->send);
    argument_release(&call->receive);
    if (call->op != NULL) {
        OBJ_RELEASE(call->op);
        OBJ_RELEASE(call->receive.type);
    }
}

size_t call_block_bytes(const call_t *call, const argument_t *argument, int rank)
{
    if (call->shares != 0) {
        const size_t count = call->retained_shares != NULL ? call->retained_shares[rank]
                                                           : COUNT_AT(call->shares, rank);
        return count * packed_element_bytes(argument, argument->type);
    }
    if (argument_has_varying_parts(argument)) {
        return argument_part_bytes(argument, rank);
    }
    return argument->bytes / (size_t)ompi_comm_size(call->comm);
}

bool call_sends_one_block(const call_t *call)
{
    const collective_t collective = call->function->collective;
    return collective == ALLGATHER || collective == GATHER || call->function->id == ID_gatherv;
}

bool call_receives_one_block(const call_t *call)
{
    const collective_t collective = call->function->collective;
    return collective == REDUCE_SCATTER || collective == SCATTER ||
           call->function->id == ID_scatterv;
}

bool call_check_own_block(const call_t *call)
{
    return call_check_own_room(call, 0);
}

bool call_check_own_room(const call_t *call, size_t most_bytes)
{
    if (call->op != NULL || call->receive.neighbourhood != NULL || call->send.parts == 0 ||
        call->receive.parts == 0) {
        return true;
    }
    const int rank = ompi_comm_rank(call->comm);
    const size_t sent =
        call_sends_one_block(call) ? call->send.bytes : call_block_bytes(call, &call->send, rank);
    const size_t received = call_receives_one_block(call)
                                ? call->receive.bytes
                                : call_block_bytes(call, &call->receive, rank);
    if (!block_fits(sent, received, most_bytes)) {
        return FAIL("it sends %zu bytes, but receives %zu from itself", sent, received);
    }
    return true;
}
