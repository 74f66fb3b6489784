#include "subjects.h"

#include <stdlib.h>
#include <string.h>

#include "common/device.h"

#define OPERANDS call->input, call->output
#define SEND_BLOCK call->input, call->count, MPI_FLOAT
#define RECEIVE_BLOCK call->output, call->count, MPI_FLOAT
#define VARYING(buffer) call->buffer, call->counts, call->displacements, MPI_FLOAT
#define TYPED(buffer) call->buffer, call->counts, call->byte_displacements, call->types
#define WIDE(buffer) call->buffer, call->counts, call->wide_displacements, call->types
#define SUM_OF(count) call->count, MPI_FLOAT, MPI_SUM

#if OMPI_MAJOR_VERSION == 4
#include <mpi-ext.h>
#define INIT(Name) MPIX_##Name##_init
#else
#define INIT(Name) MPI_##Name##_init
#endif

#define DEFINE_RUN(name, Name, ...)                                                         \
    static int name(const call_t *call)                                                     \
    {                                                                                       \
        if (call->info != NULL) {                                                           \
            return INIT(Name)(__VA_ARGS__, call->comm, *call->info, call->request);         \
        }                                                                                   \
        return call->request == NULL ? MPI_##Name(__VA_ARGS__, call->comm)                  \
                                     : MPI_I##name(__VA_ARGS__, call->comm, call->request); \
    }

DEFINE_RUN(allgather, Allgather, SEND_BLOCK, RECEIVE_BLOCK)
DEFINE_RUN(allgatherv, Allgatherv, SEND_BLOCK, VARYING(output))
DEFINE_RUN(allreduce, Allreduce, OPERANDS, SUM_OF(count))
DEFINE_RUN(alltoall, Alltoall, SEND_BLOCK, RECEIVE_BLOCK)
DEFINE_RUN(alltoallv, Alltoallv, VARYING(input), VARYING(output))
DEFINE_RUN(alltoallw, Alltoallw, TYPED(input), TYPED(output))
DEFINE_RUN(bcast, Bcast, RECEIVE_BLOCK, 0)
DEFINE_RUN(exscan, Exscan, OPERANDS, SUM_OF(count))
DEFINE_RUN(gather, Gather, SEND_BLOCK, RECEIVE_BLOCK, 0)
DEFINE_RUN(gatherv, Gatherv, SEND_BLOCK, VARYING(output), 0)
DEFINE_RUN(neighbor_allgather, Neighbor_allgather, SEND_BLOCK, RECEIVE_BLOCK)
DEFINE_RUN(neighbor_allgatherv, Neighbor_allgatherv, SEND_BLOCK, VARYING(output))
DEFINE_RUN(neighbor_alltoall, Neighbor_alltoall, SEND_BLOCK, RECEIVE_BLOCK)
DEFINE_RUN(neighbor_alltoallv, Neighbor_alltoallv, VARYING(input), VARYING(output))
DEFINE_RUN(neighbor_alltoallw, Neighbor_alltoallw, WIDE(input), WIDE(output))
DEFINE_RUN(reduce, Reduce, OPERANDS, SUM_OF(count), 0)
DEFINE_RUN(reduce_scatter, Reduce_scatter, OPERANDS, SUM_OF(counts))
DEFINE_RUN(reduce_scatter_block, Reduce_scatter_block, OPERANDS, SUM_OF(count))
DEFINE_RUN(scan, Scan, OPERANDS, SUM_OF(count))
DEFINE_RUN(scatter, Scatter, SEND_BLOCK, RECEIVE_BLOCK, 0)
DEFINE_RUN(scatterv, Scatterv, VARYING(input), RECEIVE_BLOCK, 0)

static int barrier(const call_t *call)
{
    if (call->request != NULL) {
        return MPI_Ibarrier(call->comm, call->request);
    }
    return MPI_Barrier(call->comm);
}

static size_t in_own_block(const call_t *call, size_t index)
{
    return (size_t)call->rank * (size_t)call->count + index;
}

static float sum_below(int end, size_t index)
{
    float sum = 0;
    for (int rank = 0; rank < end; rank++) {
        sum += input_value(rank, index);
    }
    return sum;
}

static float summed(const call_t *call, size_t index)
{
    return sum_below(call->ranks, index);
}

static float share_summed(const call_t *call, size_t index)
{
    return summed(call, in_own_block(call, index));
}

static float scanned(const call_t *call, size_t index)
{
    return sum_below(call->rank + 1, index);
}

static float exscanned(const call_t *call, size_t index)
{
    return sum_below(call->rank, index);
}

static float broadcast(const call_t *call, size_t index)
{
    (void)call;
    return input_value(0, index);
}

static float gathered(const call_t *call, size_t index)
{
    return input_value((int)(index / (size_t)call->count), index % (size_t)call->count);
}

static float scattered(const call_t *call, size_t index)
{
    return input_value(0, in_own_block(call, index));
}

static float exchanged(const call_t *call, size_t index)
{
    return input_value((int)(index / (size_t)call->count),
                       in_own_block(call, index % (size_t)call->count));
}

static int neighbour_for(const call_t *call, size_t index)
{
    return (call->rank + (index < (size_t)call->count ? call->ranks - 1 : 1)) % call->ranks;
}

static float from_neighbours(const call_t *call, size_t index)
{
    return input_value(neighbour_for(call, index), index % (size_t)call->count);
}

/* What comes from the left is what that rank sent to its right. */
static float halo(const call_t *call, size_t index)
{
    return input_value(neighbour_for(call, index),
                       (index + (size_t)call->count) % (2 * (size_t)call->count));
}

static int allreduce_ulong(const call_t *call)
{
    return MPI_Allreduce(OPERANDS, call->count / 2, MPI_UNSIGNED_LONG, MPI_MAX, call->comm);
}

/* Two floats make an unsigned long. They are not negative, so the second orders it. */
static float greatest_pair(const call_t *call, size_t index)
{
    int greatest = 0;
    for (int rank = 1; rank < call->ranks; rank++) {
        greatest =
            input_value(rank, index | 1) > input_value(greatest, index | 1) ? rank : greatest;
    }
    return input_value(greatest, index);
}

enum {
    PIECE_FLOATS = 8192
};

static int iallreduces(const call_t *call)
{
    const int pieces = call->count / PIECE_FLOATS;
    MPI_Request *requests = calloc((size_t)pieces, sizeof(MPI_Request));
    if (requests == NULL) {
        return MPI_ERR_NO_MEM;
    }
    for (int i = 0; i < pieces; i++) {
        const size_t first = (size_t)i * PIECE_FLOATS;
        MPI_Iallreduce((float *)call->input + first, (float *)call->output + first, PIECE_FLOATS,
                       MPI_FLOAT, MPI_SUM, call->comm, &requests[i]);
    }
    const int status = MPI_Waitall(pieces, requests, MPI_STATUSES_IGNORE);
    free(requests);
    return status;
}

#define NAMED(name) #name, name

const subject_t subjects[] = {
    {NAMED(allreduce), summed, ONE_BLOCK, ONE_BLOCK, TO_ALL, .passes = 2},
    {NAMED(allgather), gathered, ONE_BLOCK, ALL_BLOCKS, TO_ALL, .passes = 1},
    {NAMED(reduce_scatter), share_summed, ALL_BLOCKS, ONE_BLOCK, TO_ALL, .passes = 1},
    {NAMED(bcast), broadcast, ONE_BLOCK, ONE_BLOCK, FROM_ROOT, .in_place = true},
    {NAMED(reduce), summed, ONE_BLOCK, ONE_BLOCK, TO_ROOT, .passes = 0},
    {NAMED(reduce_scatter_block), share_summed, ALL_BLOCKS, ONE_BLOCK, TO_ALL, .passes = 1},
    {NAMED(allgatherv), gathered, ONE_BLOCK, ALL_BLOCKS, TO_ALL, .passes = 1},
    {NAMED(alltoall), exchanged, ALL_BLOCKS, ALL_BLOCKS, TO_ALL, .passes = 1},
    {NAMED(alltoallv), exchanged, ALL_BLOCKS, ALL_BLOCKS, TO_ALL, .passes = 1},
    {NAMED(alltoallw), exchanged, ALL_BLOCKS, ALL_BLOCKS, TO_ALL, .passes = 1},
    {NAMED(gather), gathered, ONE_BLOCK, ALL_BLOCKS, TO_ROOT, .passes = 1},
    {NAMED(gatherv), gathered, ONE_BLOCK, ALL_BLOCKS, TO_ROOT, .passes = 1},
    {NAMED(scatter), scattered, ALL_BLOCKS, ONE_BLOCK, FROM_ROOT, .passes = 1},
    {NAMED(scatterv), scattered, ALL_BLOCKS, ONE_BLOCK, FROM_ROOT, .passes = 1},
    {NAMED(scan), scanned, ONE_BLOCK, ONE_BLOCK, TO_ALL, .passes = 0},
    {NAMED(exscan), exscanned, ONE_BLOCK, ONE_BLOCK, TO_HIGHER_RANKS, .passes = 0},
    {NAMED(neighbor_allgather), from_neighbours, ONE_BLOCK, TWO_BLOCKS, TO_ALL, .passes = 0},
    {NAMED(neighbor_allgatherv), from_neighbours, ONE_BLOCK, TWO_BLOCKS, TO_ALL, .passes = 0},
    {NAMED(neighbor_alltoall), halo, TWO_BLOCKS, TWO_BLOCKS, TO_ALL, .passes = 0},
    {NAMED(neighbor_alltoallv), halo, TWO_BLOCKS, TWO_BLOCKS, TO_ALL, .passes = 0},
    {NAMED(neighbor_alltoallw), halo, TWO_BLOCKS, TWO_BLOCKS, TO_ALL, .passes = 0},
    {NAMED(barrier), .has_no_data = true},
    {NAMED(allreduce_ulong), greatest_pair, ONE_BLOCK, ONE_BLOCK, TO_ALL, .passes = 2, .grain = 2,
     .function = "allreduce"},
    {NAMED(iallreduces), summed, ONE_BLOCK, ONE_BLOCK, TO_ALL, .passes = 2, .grain = PIECE_FLOATS,
     .function = "iallreduce"},
    {NULL},
};

/* The maximum, unlike a sum, is the same after any number of calls. */
static int kernel(const call_t *call)
{
    return MPI_Reduce_local(OPERANDS, call->count, MPI_FLOAT, MPI_MAX);
}

static int copy(const call_t *call)
{
    return memory_copy(call->output, call->input, (size_t)call->count * sizeof(float))
               ? MPI_SUCCESS
               : MPI_ERR_OTHER;
}

static float own_input(const call_t *call, size_t index)
{
    return input_value(call->rank, index);
}

const subject_t subject_kernel = {NAMED(kernel), .expected = own_input};
const subject_t subject_copy = {NAMED(copy), .expected = own_input};

const subject_t *subject_named(const char *name)
{
    const subject_t *subject = subjects;
    while (subject->name != NULL && strcmp(subject->name, name) != 0) {
        subject++;
    }
    return subject->name != NULL ? subject : NULL;
}

int blocks_in(buffer_blocks_t blocks, int ranks)
{
    if (blocks == ALL_BLOCKS) {
        return ranks;
    }
    return blocks == TWO_BLOCKS ? 2 : 1;
}

static size_t length_of(buffer_blocks_t blocks, const call_t *call)
{
    return (size_t)call->count * (size_t)blocks_in(blocks, call->ranks);
}

size_t input_length(const subject_t *subject, const call_t *call)
{
    return subject->direction == FROM_ROOT && call->rank > 0 ? 0 : length_of(subject->input, call);
}

size_t output_length(const subject_t *subject, const call_t *call)
{
    const bool has_none = subject->direction == (call->rank > 0 ? TO_ROOT : TO_HIGHER_RANKS);
    return has_none ? 0 : length_of(subject->output, call);
}
