#include "call/buffer_usage.h"

static int peers(const call_t *call)
{
    return OMPI_COMM_IS_INTER(call->comm) ? ompi_comm_remote_size(call->comm)
                                          : ompi_comm_size(call->comm);
}

static bool is_root(const call_t *call)
{
    return call->root == (OMPI_COMM_IS_INTER(call->comm) ? MPI_ROOT : ompi_comm_rank(call->comm));
}

/* On an intercommunicator, the root's group has no blocks of its own. */
static bool has_block(const call_t *call)
{
    return call->root >= 0;
}

/* These make an argument significant, and return all of it. */

static byte_range_t in_parts(argument_t *argument, int parts, size_t elements)
{
    argument->parts = parts;
    argument->elements = elements;
    for (int i = 0; i < parts; i++) {
        argument->bytes += argument_part_bytes(argument, i);
    }
    return (byte_range_t){0, argument->bytes};
}

static byte_range_t one_block(argument_t *argument)
{
    return in_parts(argument, 1, (size_t)argument->count);
}

static byte_range_t block_per_peer(argument_t *argument, const call_t *call)
{
    return argument->counts != 0
               ? in_parts(argument, peers(call), 0)
               : in_parts(argument, 1, (size_t)argument->count * (size_t)peers(call));
}

static byte_range_t block_per_neighbour(argument_t *argument, const call_t *call)
{
    argument->neighbourhood = call->comm;
    argument->outgoing = argument == &call->send;
    return in_parts(argument, neighbour_count(call->comm, argument->outgoing),
                    (size_t)argument->count);
}

static byte_range_t own_block(const argument_t *argument, const call_t *call)
{
    const int rank = ompi_comm_rank(call->comm);
    if (argument->counts == 0) {
        const size_t bytes = argument->bytes / (size_t)peers(call);
        return (byte_range_t){bytes * (size_t)rank, bytes};
    }
    byte_range_t own = {0, argument_part_bytes(argument, rank)};
    for (int before = 0; before < rank; before++) {
        own.first += argument_part_bytes(argument, before);
    }
    return own;
}

/* `all` has a block per peer, and `one` this rank's; either may be insignificant. */
static void measure_blocks(call_t *call, const argument_t *all, const argument_t *one)
{
    const size_t blocks = (size_t)peers(call);
    call->vector_bytes = all->parts > 0 ? all->bytes : one->bytes * blocks;
    call->payload_bytes =
        all->parts > 0 && all->counts != 0 ? call->vector_bytes : call->vector_bytes / blocks;
}

static void collect(call_t *call, bool gives, bool gets)
{
    call->in_place = gives && call->send.address == MPI_IN_PLACE;
    if (gets) {
        call->receive.written = block_per_peer(&call->receive, call);
    }
    if (call->in_place) {
        call->receive.read = own_block(&call->receive, call);
    } else if (gives) {
        call->send.read = one_block(&call->send);
    }
    measure_blocks(call, &call->receive, &call->send);
}

void describe_allgather(call_t *call)
{
    collect(call, true, true);
}

void describe_gather(call_t *call)
{
    collect(call, has_block(call), is_root(call));
}

void describe_scatter(call_t *call)
{
    call->in_place = has_block(call) && call->receive.address == MPI_IN_PLACE;
    if (is_root(call)) {
        call->send.read = block_per_peer(&call->send, call);
    } else {
        /* These are insignificant here, but coll/han of Open MPI 4.1 takes the block's size from
         * them. */
        call->send.count = call->receive.count;
        call->send.type = call->receive.type;
    }
    if (has_block(call) && !call->in_place) {
        call->receive.written = one_block(&call->receive);
    }
    measure_blocks(call, &call->send, &call->receive);
}

void describe_alltoall(call_t *call)
{
    call->in_place = call->send.address == MPI_IN_PLACE;
    call->receive.written = block_per_peer(&call->receive, call);
    if (call->in_place) {
        call->receive.read = call->receive.written;
    } else {
        call->send.read = block_per_peer(&call->send, call);
    }
    measure_blocks(call, &call->receive, &call->send);
}

void describe_barrier(call_t *call)
{
    (void)call;
}

void describe_bcast(call_t *call)
{
    call->in_place = true;
    if (is_root(call)) {
        call->receive.read = one_block(&call->receive);
    } else if (has_block(call)) {
        call->receive.written = one_block(&call->receive);
    }
    call->vector_bytes = call->payload_bytes = call->receive.bytes;
}

void describe_neighbor_allgather(call_t *call)
{
    call->send.read = one_block(&call->send);
    call->receive.written = block_per_neighbour(&call->receive, call);
    call->vector_bytes = call->payload_bytes = call->receive.bytes;
}

void describe_neighbor_alltoall(call_t *call)
{
    call->send.read = block_per_neighbour(&call->send, call);
    call->receive.written = block_per_neighbour(&call->receive, call);
    call->vector_bytes = call->payload_bytes = call->receive.bytes;
}

/* A reduction of `total` elements, of which this rank gives either all or none, and gets `kept`. */
static void reduce_operands(call_t *call, size_t total, bool gives, size_t kept)
{
    argument_t *send = &call->send;
    argument_t *receive = &call->receive;
    ompi_datatype_t *type = send->type = receive->type;
    send->padded = receive->padded =
        ompi_datatype_is_predefined(type) && type_extent(type) > (ptrdiff_t)type_bytes(type);
    const size_t element = packed_element_bytes(receive, type);

    call->in_place = gives && send->address == MPI_IN_PLACE;
    if (call->in_place) {
        receive->read = in_parts(receive, 1, total);
    } else {
        send->read = in_parts(send, gives, total);
        in_parts(receive, kept > 0, kept);
    }
    receive->written = (byte_range_t){0, kept * element};
    call->vector_bytes = total * element;
    call->payload_bytes = total * type_bytes(type);
}

static void reduce_vector(call_t *call, bool gives, bool gets)
{
    const size_t count = (size_t)call->receive.count;
    reduce_operands(call, count, gives, gets ? count : 0);
}

void describe_allreduce(call_t *call)
{
    reduce_vector(call, true, true);
}

void describe_reduce(call_t *call)
{
    reduce_vector(call, has_block(call), is_root(call));
}

void describe_exscan(call_t *call)
{
    reduce_vector(call, true, ompi_comm_rank(call->comm) > 0);
}

void describe_reduce_local(call_t *call)
{
    reduce_vector(call, true, true);
    call->receive.read = call->receive.written;
}

void describe_reduce_scatter(call_t *call)
{
    const int size = ompi_comm_size(call->comm);
    const size_t own = call->shares != 0 ? COUNT_AT(call->shares, ompi_comm_rank(call->comm))
                                         : (size_t)call->receive.count;
    size_t total = call->shares != 0 ? 0 : own * (size_t)size;
    for (int rank = 0; call->shares != 0 && rank < size; rank++) {
        total += COUNT_AT(call->shares, rank);
    }
    reduce_operands(call, total, true, own);
}
