#include "call/call.h"

#include "support/error.h"

size_t call_block_bytes(const call_t *call, const argument_t *argument, int rank)
{
    if (call->shares != 0) {
        return COUNT_AT(call->shares, rank) * packed_element_bytes(argument, argument->type);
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
    return sent == received ||
           FAIL("it sends %zu bytes, but receives %zu from itself", sent, received);
}
