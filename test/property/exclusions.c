/*
 * Each was seen in Open MPI 4.1.4, unless it says otherwise. Faults that only limit a datatype or a
 * count are named where that is drawn.
 */
#include "exclusions.h"

#include "reference.h"

enum {
    SHIFTED_LAYOUTS = 1 << BACKWARDS | 1 << INDEXED | 1 << STRUCT | 1 << SUBARRAY
};

static bool is_derived(const draw_t *draw)
{
    return draw->layouts != 1U << PREDEFINED;
}

/* coll/tuned chooses its algorithm by the send type's size times the receive counts. */
static bool allgatherv_ranks_disagree(const draw_t *draw)
{
    return draw->collective == ALLGATHERV && draw->form == BLOCKING && is_derived(draw);
}

/* coll/inter passes counts around a group as if all of its ranks had the same type. */
static bool counts_cross_types(const draw_t *draw)
{
    return (draw->collective == GATHERV || draw->collective == SCATTERV) &&
           draw->comm.kind == INTER && draw->form == BLOCKING && is_derived(draw);
}

/* The algorithms for commutative operators size their temporaries without the true lower bound. */
static bool temporaries_overrun(const draw_t *draw)
{
    return draw->op == USER_COMMUTATIVE && (draw->layouts & SHIFTED_LAYOUTS || draw->bottom) &&
           (draw->collective == (draw->form == BLOCKING ? ALLREDUCE : REDUCE));
}

/* opal_unpack_partial_predefined has room for 16 bytes of an element that a fragment cuts. */
static bool unpacking_overruns(const draw_t *draw)
{
    return draw->element->family == COMPLEXES && draw->element->extent > 16 && is_derived(draw);
}

/* MPIX_Reduce_init takes two null buffers for aliases, even if they are empty. */
static bool empty_reduce_is_refused(const draw_t *draw)
{
    return draw->collective == REDUCE && draw->form == PERSISTENT && draw->lengths[0] == 0 &&
           draw->nulls;
}

/* MPI_Comm_free takes away the local communicator that libnbc reduces and gathers on. */
static bool intercommunicator_is_gone(const draw_t *draw)
{
    return draw->comm.kind == INTER && draw->frees_comm;
}

/* 5.0.7 packs complex numbers in derived types wrongly on the host, and drops long doubles'
 * padding. */
static bool host_packing_is_wrong(const draw_t *draw)
{
    return OMPI_MAJOR_VERSION >= 5 && is_derived(draw) &&
           (draw->element->family == COMPLEXES || draw->element->alignment > 8);
}

/* In 6.0.0rc2, coll/han aborts on absolute addresses. */
static bool han_aborts(const draw_t *draw)
{
    return OMPI_MAJOR_VERSION >= 6 && draw->form == BLOCKING && draw->bottom &&
           (draw->collective == GATHERV || draw->collective == SCATTERV);
}

bool avoids_leaks;

/* libnbc never frees a persistent call's schedule and temporaries. */
static bool leaks(const draw_t *draw)
{
    return avoids_leaks && draw->form == PERSISTENT;
}

/* What decides the route of a call in one part of a split, or in the whole. */
static int payload_bytes(const draw_t *draw, int side, int size)
{
    int length = draw->collective == ALLGATHERV ? 0 : draw->lengths[0];
    for (int rank = 0; draw->collective == ALLGATHERV && rank < size; rank++) {
        length += block_length(draw, side, rank, 0);
    }
    return length * element_size(draw->element);
}

/* Where gpuring is sure to use a schedule, Open MPI's faults are no excuse. */
static bool may_reach_open_mpi(const draw_t *draw, mixing_t mixing)
{
    if (IRREGULAR_COLLECTIVES >> draw->collective & 1) {
        return draw->comm.kind == INTER;
    }
    const bool host_is_left_alone = mixing == UNMIXED && draw->memories & HOST_MEMORIES;
    if (draw->collective == REDUCE_LOCAL || draw->comm.kind == INTER || is_users(draw->op) ||
        host_is_left_alone) {
        return true;
    }
    const view_t view = view_of(draw->comm);
    bool is_small = false;
    for (int side = 0; side < 2 && view.side_sizes[side] > 0; side++) {
        is_small |= payload_bytes(draw, side, view.side_sizes[side]) <= SMALL_BYTES;
    }
    return is_small;
}

bool is_excluded(const draw_t *draw, mixing_t mixing)
{
    bool (*const faults[])(const draw_t *) = {allgatherv_ranks_disagree,
                                              counts_cross_types,
                                              temporaries_overrun,
                                              unpacking_overruns,
                                              empty_reduce_is_refused,
                                              intercommunicator_is_gone,
                                              leaks,
                                              han_aborts};
    /* The short blocks of an irregular call go through Open MPI with their datatypes. */
    if (host_packing_is_wrong(draw) ||
        (unpacking_overruns(draw) && IRREGULAR_COLLECTIVES >> draw->collective & 1)) {
        return true;
    }
    for (int i = 0; i < COUNT_OF(faults); i++) {
        if (faults[i](draw)) {
            return may_reach_open_mpi(draw, mixing);
        }
    }
    return false;
}
