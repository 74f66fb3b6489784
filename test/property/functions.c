#include "functions.h"

typedef struct {
    void *address;
    int count;
    MPI_Datatype type;
    const int *counts, *displacements;
    const MPI_Aint *wide_displacements;
    const MPI_Datatype *types;
} arguments_t;

static arguments_t arguments_of(const call_t *call, const operand_t *operand, bool is_significant)
{
    arguments_t arguments = {operand->address, operand->counts[0],     operand->handles[0],
                             operand->counts,  operand->displacements, operand->wide_displacements,
                             operand->handles};
    if (call->draw.nulls && !is_significant) {
        arguments = (arguments_t){.type = MPI_DATATYPE_NULL};
    } else if (call->draw.nulls && operand->buffer.bytes == 0) {
        arguments.address = NULL;
    }
    if (call->role.in_place && !is_significant) {
        arguments.address = MPI_IN_PLACE;
    }
    return arguments;
}

#define EQUAL_BLOCKS(of) (of).address, (of).count, (of).type
#define RAGGED_BLOCKS(of) (of).address, (of).counts, (of).displacements, (of).type
#define TYPED_BLOCKS(of) (of).address, (of).counts, (of).displacements, (of).types
#define WIDE_BLOCKS(of) (of).address, (of).counts, (of).wide_displacements, (of).types
#define REDUCTION(counts) in.address, out.address, counts, type, call->op

#define IN_FORM(blocking, nonblocking, ...)                                \
    (call->draw.form == BLOCKING ? MPI_##blocking(__VA_ARGS__, call->comm) \
     : call->draw.form == NONBLOCKING                                      \
         ? MPI_##nonblocking(__VA_ARGS__, call->comm, &call->request)      \
         : INIT(blocking)(__VA_ARGS__, call->comm, MPI_INFO_NULL, &call->request))

int call_function(call_t *call)
{
    const arguments_t in = arguments_of(call, &call->input, call->role.input.is_significant);
    const arguments_t out = arguments_of(call, &call->output, call->role.after.is_significant);
    const int root = call->role.root;
    const int count = call->typed->counts[0];
    MPI_Datatype type = call->typed->handles[0];
    void *only_buffer = call->typed == &call->input ? in.address : out.address;

    switch (call->draw.collective) {
    case ALLGATHER:
        return IN_FORM(Allgather, Iallgather, EQUAL_BLOCKS(in), EQUAL_BLOCKS(out));
    case ALLGATHERV:
        return IN_FORM(Allgatherv, Iallgatherv, EQUAL_BLOCKS(in), RAGGED_BLOCKS(out));
    case ALLREDUCE:
        return IN_FORM(Allreduce, Iallreduce, REDUCTION(count));
    case ALLTOALL:
        return IN_FORM(Alltoall, Ialltoall, EQUAL_BLOCKS(in), EQUAL_BLOCKS(out));
    case ALLTOALLV:
        return IN_FORM(Alltoallv, Ialltoallv, RAGGED_BLOCKS(in), RAGGED_BLOCKS(out));
    case ALLTOALLW:
        return IN_FORM(Alltoallw, Ialltoallw, TYPED_BLOCKS(in), TYPED_BLOCKS(out));
    case BCAST:
        return IN_FORM(Bcast, Ibcast, only_buffer, count, type, root);
    case EXSCAN:
        return IN_FORM(Exscan, Iexscan, REDUCTION(count));
    case GATHER:
        return IN_FORM(Gather, Igather, EQUAL_BLOCKS(in), EQUAL_BLOCKS(out), root);
    case GATHERV:
        return IN_FORM(Gatherv, Igatherv, EQUAL_BLOCKS(in), RAGGED_BLOCKS(out), root);
    case REDUCE:
        return IN_FORM(Reduce, Ireduce, REDUCTION(count), root);
    case REDUCE_SCATTER:
        return IN_FORM(Reduce_scatter, Ireduce_scatter, REDUCTION(call->shares));
    case REDUCE_SCATTER_BLOCK:
        return IN_FORM(Reduce_scatter_block, Ireduce_scatter_block, REDUCTION(call->shares[0]));
    case SCAN:
        return IN_FORM(Scan, Iscan, REDUCTION(count));
    case SCATTER:
        return IN_FORM(Scatter, Iscatter, EQUAL_BLOCKS(in), EQUAL_BLOCKS(out), root);
    case SCATTERV:
        return IN_FORM(Scatterv, Iscatterv, RAGGED_BLOCKS(in), EQUAL_BLOCKS(out), root);
    case NEIGHBOR_ALLGATHER:
        return IN_FORM(Neighbor_allgather, Ineighbor_allgather, EQUAL_BLOCKS(in),
                       EQUAL_BLOCKS(out));
    case NEIGHBOR_ALLGATHERV:
        return IN_FORM(Neighbor_allgatherv, Ineighbor_allgatherv, EQUAL_BLOCKS(in),
                       RAGGED_BLOCKS(out));
    case NEIGHBOR_ALLTOALL:
        return IN_FORM(Neighbor_alltoall, Ineighbor_alltoall, EQUAL_BLOCKS(in), EQUAL_BLOCKS(out));
    case NEIGHBOR_ALLTOALLV:
        return IN_FORM(Neighbor_alltoallv, Ineighbor_alltoallv, RAGGED_BLOCKS(in),
                       RAGGED_BLOCKS(out));
    case NEIGHBOR_ALLTOALLW:
        return IN_FORM(Neighbor_alltoallw, Ineighbor_alltoallw, WIDE_BLOCKS(in), WIDE_BLOCKS(out));
    default:
        return MPI_Reduce_local(REDUCTION(count));
    }
}
