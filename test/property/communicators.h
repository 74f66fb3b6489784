/* Communicators, and who is who in them, worked out without asking MPI. */
#ifndef TEST_PROPERTY_COMMUNICATORS_H
#define TEST_PROPERTY_COMMUNICATORS_H

#include "random.h"

enum {
    MAX_RANKS = 12,
    MAX_BLOCKS = 2 * MAX_RANKS, /* a graph has up to two edges from one rank to another */
    LASTING_VARIANTS = 2
};

typedef enum {
    WORLD,
    SELF,
    PERMUTED,
    SPLIT,
    INTER,
    CARTESIAN,
    GRAPH,
    DIST_GRAPH,
    COMM_KINDS
} comm_kind_t;

extern const char *const comm_kind_names[];

/* The first variants of a kind last for the whole job. Any other is made for one call. */
typedef struct {
    comm_kind_t kind;
    int variant;
} comm_choice_t;

static inline bool is_fresh(comm_choice_t choice)
{
    return choice.variant >= LASTING_VARIANTS;
}

typedef struct {
    int size;
    int members[MAX_RANKS]; /* their ranks in MPI_COMM_WORLD */
} group_t;

typedef struct {
    int rank;  /* or MPI_PROC_NULL */
    int block; /* which of its blocks it sends along this edge */
} source_t;

/* A communicator as this process sees it. */
typedef struct {
    int rank;
    int side; /* which part of a split, or which group of an intercommunicator */
    int side_sizes[2];
    group_t local;
    group_t peers; /* the remote group, or the local one again */
    int source_count, destination_count;
    source_t sources[MAX_BLOCKS];
} view_t;

view_t view_of(comm_choice_t choice);

/* Collective over MPI_COMM_WORLD. The caller frees a fresh communicator. */
MPI_Comm communicator_get(comm_choice_t choice);
void communicators_free(void);

#endif
