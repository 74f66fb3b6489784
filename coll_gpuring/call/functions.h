/* The MPI functions that gpuring serves: one table, from which all their forms are generated. */
#ifndef GPURING_CALL_FUNCTIONS_H
#define GPURING_CALL_FUNCTIONS_H

/* clang-format off */

/* A signature is P(type, parameter, member of call_t) for what precedes the communicator. */
#define ADDRESS(P, side, T) P(T, side##_address, side.address)
#define COUNT(P, side)      P(count_t, side##_count, side.count)
#define COUNTS(P, side)     P(counts_t, side##_counts, side.counts)
#define PLACES(P, side)     P(places_t, side##_places, side.displacements)
#define BYTE_PLACES(P, side) P(byte_places_t, side##_places, side.byte_displacements)
#define TYPE(P, side)       P(ompi_datatype_t *, side##_type, side.type)
#define TYPES(P, side)      P(ompi_datatype_t *const *, side##_types, side.types)
#define OPERATOR_OF(P)      P(ompi_op_t *, op, op)
#define ROOT(P)             P(int, root, root)

#define PLAIN(P, side)   COUNT(P, side) TYPE(P, side)
#define VARYING(P, side) COUNTS(P, side) PLACES(P, side) TYPE(P, side)
#define TYPED(P, side)   COUNTS(P, side) PLACES(P, side) TYPES(P, side)
#define WIDE(P, side)    COUNTS(P, side) BYTE_PLACES(P, side) TYPES(P, side)
#define TWO_SIDES(P, SEND, RECEIVE) \
    ADDRESS(P, send, const void *) SEND(P, send) ADDRESS(P, receive, void *) RECEIVE(P, receive)
#define OPERANDS(P) ADDRESS(P, send, const void *) ADDRESS(P, receive, void *)

#define LIKE_ALLGATHER(P)  TWO_SIDES(P, PLAIN, PLAIN)
#define LIKE_ALLGATHERV(P) TWO_SIDES(P, PLAIN, VARYING)
#define LIKE_ALLREDUCE(P)  OPERANDS(P) PLAIN(P, receive) OPERATOR_OF(P)
#define LIKE_ALLTOALLV(P)  TWO_SIDES(P, VARYING, VARYING)
#define LIKE_ALLTOALLW(P)  TWO_SIDES(P, TYPED, TYPED)
#define LIKE_BARRIER(P)
#define LIKE_BCAST(P)      ADDRESS(P, receive, void *) PLAIN(P, receive) ROOT(P)
#define LIKE_GATHER(P)     TWO_SIDES(P, PLAIN, PLAIN) ROOT(P)
#define LIKE_GATHERV(P)    TWO_SIDES(P, PLAIN, VARYING) ROOT(P)
#define LIKE_REDUCE(P)     LIKE_ALLREDUCE(P) ROOT(P)
#define LIKE_SCATTERV(P)   TWO_SIDES(P, VARYING, PLAIN) ROOT(P)
#define LIKE_NEIGHBOR_ALLTOALLW(P) TWO_SIDES(P, WIDE, WIDE)
#define LIKE_REDUCE_SCATTER(P) \
    OPERANDS(P) P(counts_t, shares, shares) TYPE(P, receive) OPERATOR_OF(P)

/*
 * X(name, signature, its usage in buffer_usage.h, the collective whose schedules serve it). Those of
 * ALLTOALLV are the irregular ones (blocks.h).
 */
#define FOR_EACH_FUNCTION(X) \
    X(allgather,            LIKE_ALLGATHER,          allgather,          ALLGATHER) \
    X(allgatherv,           LIKE_ALLGATHERV,         allgather,          ALLGATHER) \
    X(allreduce,            LIKE_ALLREDUCE,          allreduce,          ALLREDUCE) \
    X(alltoall,             LIKE_ALLGATHER,          alltoall,           ALLTOALL) \
    X(alltoallv,            LIKE_ALLTOALLV,          alltoall,           ALLTOALLV) \
    X(alltoallw,            LIKE_ALLTOALLW,          alltoall,           ALLTOALLV) \
    X(barrier,              LIKE_BARRIER,            barrier,            NO_SCHEDULE) \
    X(bcast,                LIKE_BCAST,              bcast,              BCAST) \
    X(exscan,               LIKE_ALLREDUCE,          exscan,             EXSCAN) \
    X(gather,               LIKE_GATHER,             gather,             GATHER) \
    X(gatherv,              LIKE_GATHERV,            gather,             ALLTOALLV) \
    X(neighbor_allgather,   LIKE_ALLGATHER,          neighbor_allgather, ALLTOALLV) \
    X(neighbor_allgatherv,  LIKE_ALLGATHERV,         neighbor_allgather, ALLTOALLV) \
    X(neighbor_alltoall,    LIKE_ALLGATHER,          neighbor_alltoall,  ALLTOALLV) \
    X(neighbor_alltoallv,   LIKE_ALLTOALLV,          neighbor_alltoall,  ALLTOALLV) \
    X(neighbor_alltoallw,   LIKE_NEIGHBOR_ALLTOALLW, neighbor_alltoall,  ALLTOALLV) \
    X(reduce,               LIKE_REDUCE,             reduce,             REDUCE) \
    X(reduce_scatter,       LIKE_REDUCE_SCATTER,     reduce_scatter,     REDUCE_SCATTER) \
    X(reduce_scatter_block, LIKE_ALLREDUCE,          reduce_scatter,     REDUCE_SCATTER) \
    X(scan,                 LIKE_ALLREDUCE,          allreduce,          SCAN) \
    X(scatter,              LIKE_GATHER,             scatter,            SCATTER) \
    X(scatterv,             LIKE_SCATTERV,           scatter,            ALLTOALLV)

/* clang-format on */

/*
 * ENTRY_POINT(name), which the user of this defines, for each function of an Open MPI module: the
 * blocking, nonblocking and persistent forms of the above, and reduce_local.
 */
#define ALL_ENTRY_POINTS FOR_EACH_FUNCTION(ALL_FORMS) ENTRY_POINT(reduce_local)
#define ALL_FORMS(name, ...) ENTRY_POINT(name) ENTRY_POINT(i##name) ENTRY_POINT(name##_init)

#endif
