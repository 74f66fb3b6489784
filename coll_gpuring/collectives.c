/* Each entry point describes its call, using only the arguments that are significant on this rank.
 */
#include "collectives.h"

#include "dispatch.h"

static argument_t reading(const void *address, size_t count, ompi_datatype_t *type)
{
    return (argument_t){address, type, count, .read_count = count};
}

static argument_t writing(void *address, size_t count, ompi_datatype_t *type)
{
    return (argument_t){address, type, count, .write_count = count};
}

static call_t describe(const char *name, collective_t collective, int count, ompi_datatype_t *type,
                       ompi_communicator_t *comm, mca_coll_base_module_t *module)
{
    const size_t bytes = (size_t)count * type_bytes(type);
    return (call_t){.name = name,
                    .collective = collective,
                    .comm = comm,
                    .module = (module_t *)module,
                    .count = count,
                    .type = type,
                    .vector_bytes = bytes,
                    .payload_bytes = bytes};
}

/* A reduction of `given` elements, of which this rank gets `kept`. */
static void set_operands(call_t *call, const void *send, size_t given, void *receive, size_t kept,
                         ompi_op_t *op)
{
    call->op = op;
    call->in_place = send == MPI_IN_PLACE;
    call->send = reading(send, call->in_place ? 0 : given, call->type);
    call->receive = writing(receive, kept, call->type);
    if (call->in_place) {
        call->receive.count = call->receive.read_count = given;
    }
}

/* On an intercommunicator, the root's group has the root and ranks that take no part. */
static bool is_root(ompi_communicator_t *comm, int root)
{
    return OMPI_COMM_IS_INTER(comm) ? root == MPI_ROOT : root == ompi_comm_rank(comm);
}

#define UNDERLYING(call, name, ...)                            \
    (call)->module->underlying.name(__VA_ARGS__, (call)->comm, \
                                    (call)->module->underlying.name##_module)

static int forward_allreduce(const call_t *call, const void *send, void *receive)
{
    return UNDERLYING(call, allreduce, send, receive, call->count, call->type, call->op);
}

int gpuring_allreduce(const void *send, void *receive, int count, ompi_datatype_t *type,
                      ompi_op_t *op, ompi_communicator_t *comm, mca_coll_base_module_t *module)
{
    call_t call = describe("allreduce", ALLREDUCE, count, type, comm, module);
    call.forward = forward_allreduce;
    set_operands(&call, send, (size_t)count, receive, (size_t)count, op);
    return dispatch(&call);
}

static int forward_reduce(const call_t *call, const void *send, void *receive)
{
    return UNDERLYING(call, reduce, send, receive, call->count, call->type, call->op, call->root);
}

int gpuring_reduce(const void *send, void *receive, int count, ompi_datatype_t *type, ompi_op_t *op,
                   int root, ompi_communicator_t *comm, mca_coll_base_module_t *module)
{
    call_t call = describe("reduce", REDUCE, count, type, comm, module);
    call.forward = forward_reduce;
    call.root = root;
    set_operands(&call, send, root >= 0 ? (size_t)count : 0, receive,
                 is_root(comm, root) ? (size_t)count : 0, op);
    return dispatch(&call);
}

static int forward_reduce_scatter(const call_t *call, const void *send, void *receive)
{
    return UNDERLYING(call, reduce_scatter, send, receive, call->counts, call->type, call->op);
}

int gpuring_reduce_scatter(const void *send, void *receive, const int *counts,
                           ompi_datatype_t *type, ompi_op_t *op, ompi_communicator_t *comm,
                           mca_coll_base_module_t *module)
{
    const int own = counts[ompi_comm_rank(comm)];
    size_t total = 0;
    for (int rank = 0; rank < ompi_comm_size(comm); rank++) {
        total += (size_t)counts[rank];
    }
    call_t call = describe("reduce_scatter", REDUCE_SCATTER, own, type, comm, module);
    call.forward = forward_reduce_scatter;
    call.counts = counts;
    call.vector_bytes = call.payload_bytes = total * type_bytes(type);
    set_operands(&call, send, total, receive, (size_t)own, op);
    return dispatch(&call);
}

static int forward_reduce_scatter_block(const call_t *call, const void *send, void *receive)
{
    return UNDERLYING(call, reduce_scatter_block, send, receive, call->count, call->type, call->op);
}

int gpuring_reduce_scatter_block(const void *send, void *receive, int count, ompi_datatype_t *type,
                                 ompi_op_t *op, ompi_communicator_t *comm,
                                 mca_coll_base_module_t *module)
{
    const size_t total = (size_t)count * (size_t)ompi_comm_size(comm);
    call_t call = describe("reduce_scatter_block", REDUCE_SCATTER, count, type, comm, module);
    call.forward = forward_reduce_scatter_block;
    call.vector_bytes = call.payload_bytes = total * type_bytes(type);
    set_operands(&call, send, total, receive, (size_t)count, op);
    return dispatch(&call);
}

static int forward_bcast(const call_t *call, const void *send, void *receive)
{
    (void)send;
    return UNDERLYING(call, bcast, receive, call->count, call->type, call->root);
}

int gpuring_bcast(void *buffer, int count, ompi_datatype_t *type, int root,
                  ompi_communicator_t *comm, mca_coll_base_module_t *module)
{
    call_t call = describe("bcast", BCAST, count, type, comm, module);
    call.forward = forward_bcast;
    call.root = root;
    call.in_place = true;
    call.receive = is_root(comm, root) ? reading(buffer, (size_t)count, type)
                                       : writing(buffer, root >= 0 ? (size_t)count : 0, type);
    return dispatch(&call);
}

static int forward_allgather(const call_t *call, const void *send, void *receive)
{
    return UNDERLYING(call, allgather, send, (int)call->send.count, call->send.type, receive,
                      call->count, call->type);
}

int gpuring_allgather(const void *send, int send_count, ompi_datatype_t *send_type, void *receive,
                      int count, ompi_datatype_t *type, ompi_communicator_t *comm,
                      mca_coll_base_module_t *module)
{
    const int blocks =
        OMPI_COMM_IS_INTER(comm) ? ompi_comm_remote_size(comm) : ompi_comm_size(comm);
    call_t call = describe("allgather", ALLGATHER, count, type, comm, module);
    call.forward = forward_allgather;
    call.vector_bytes *= (size_t)blocks;
    call.in_place = send == MPI_IN_PLACE;
    call.send = reading(send, call.in_place ? 0 : (size_t)send_count, send_type);
    call.receive = writing(receive, (size_t)count * (size_t)blocks, type);
    if (call.in_place) {
        call.receive.read_first = (size_t)count * (size_t)ompi_comm_rank(comm);
        call.receive.read_count = (size_t)count;
    }
    return dispatch(&call);
}
