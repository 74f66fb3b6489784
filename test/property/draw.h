/* One collective call, as far as all ranks share it. */
#ifndef TEST_PROPERTY_DRAW_H
#define TEST_PROPERTY_DRAW_H

#include "communicators.h"
#include "datatypes.h"
#include "operators.h"

typedef enum {
    ALLGATHER,
    ALLGATHERV,
    ALLREDUCE,
    ALLTOALL,
    ALLTOALLV,
    ALLTOALLW,
    BCAST,
    EXSCAN,
    GATHER,
    GATHERV,
    REDUCE,
    REDUCE_SCATTER,
    REDUCE_SCATTER_BLOCK,
    SCAN,
    SCATTER,
    SCATTERV,
    NEIGHBOR_ALLGATHER,
    NEIGHBOR_ALLGATHERV,
    NEIGHBOR_ALLTOALL,
    NEIGHBOR_ALLTOALLV,
    NEIGHBOR_ALLTOALLW,
    REDUCE_LOCAL,
    COLLECTIVE_COUNT
} collective_t;

enum {
    HOST_MEMORIES = 1 << HOST | 1 << PINNED,
    GPU_MEMORIES = 1 << DEVICE | 1 << MANAGED | 1 << POOL | 1 << VMM,

    /* Where gpuring's routes part. This steers the drawing, and never an expected value. */
    SMALL_BYTES = 256,
    IRREGULAR_COLLECTIVES = 1 << ALLTOALLV | 1 << ALLTOALLW | 1 << GATHERV | 1 << SCATTERV |
                            1 << NEIGHBOR_ALLGATHER | 1 << NEIGHBOR_ALLGATHERV |
                            1 << NEIGHBOR_ALLTOALL | 1 << NEIGHBOR_ALLTOALLV |
                            1 << NEIGHBOR_ALLTOALLW
};

/* Who hears from whom. */
typedef enum {
    AMONG_ALL,
    FROM_ROOT,
    TO_ROOT,
    FROM_NEIGHBOURS,
    FROM_LOWER_RANKS,
    LOCALLY
} pattern_t;

/* What each block has of its own: nothing, a count and a displacement, or a datatype as well. */
typedef enum {
    EQUAL,
    RAGGED,
    TYPED
} variety_t;

typedef struct {
    const char *name;
    pattern_t pattern;
    variety_t variety;
    bool is_personal; /* each receiver gets another part of the input */
    bool reduces;
} collective_row_t;

extern const collective_row_t collectives[];

typedef enum {
    BLOCKING,
    NONBLOCKING,
    PERSISTENT
} form_t;

/* Which memory a job may use. UNMIXED keeps the promise of coll_gpuring_route=device. */
typedef enum {
    HOST_ONLY,
    UNMIXED,
    MIXED
} mixing_t;

typedef struct {
    uint64_t seed;
    random_t random; /* for the choices per rank, block and element */
    collective_t collective;
    form_t form;
    int rounds; /* how often it is started */
    comm_choice_t comm;
    int root, root_side; /* the root is taken modulo the size of its group */
    operator_t op;
    const element_t *element;
    int lengths[2]; /* elements in a block, or the most if ragged; by an intercommunicator's side */
    int grain;      /* divides the length of every block */
    unsigned layouts, memories; /* the sets that each buffer takes its own from */
    bool in_place;
    bool has_specials, has_subnormals; /* NaNs and infinities; all finite real numbers */
    bool empty_types;                  /* a block has no elements because its datatype has none */
    bool bottom;                       /* buffers may be given as MPI_BOTTOM */
    bool second_gpu;                   /* buffers may be on another GPU than the rank's */
    bool nulls;                        /* insignificant arguments are null, not plausible */
    bool frees_handles, frees_comm;    /* while the call is under way */
} draw_t;

/* Labels for the branches of draw_t.random. */
enum {
    FOR_LENGTHS,
    FOR_VALUES,
    FOR_DATATYPES,
    FOR_BUFFERS,
    FOR_FLOAT_MODES,
    FOR_MISTAKES
};

/* A pure function of its arguments and the job's size. */
draw_t draw_call(uint64_t seed, mixing_t mixing);

static inline const collective_row_t *row_of(const draw_t *draw)
{
    return &collectives[draw->collective];
}

#endif
