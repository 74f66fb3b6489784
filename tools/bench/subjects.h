/* The collectives that can be measured. All move floats, reduce by sum, and have root 0. */
#ifndef GPURING_BENCH_SUBJECTS_H
#define GPURING_BENCH_SUBJECTS_H

#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>

typedef struct {
    MPI_Comm comm;
    int rank, ranks;
    int count; /* of a block, if the collective has blocks */
    void *input, *output;
    /* Per rank, for the v and w variants. */
    int *counts, *displacements, *byte_displacements;
    MPI_Aint *wide_displacements;
    MPI_Datatype *types;
    MPI_Request *request; /* NULL for the blocking form, the only one that variants have */
    const MPI_Info *info; /* for the persistent form; otherwise NULL */
} call_t;

typedef enum {
    ONE_BLOCK,
    TWO_BLOCKS, /* for the neighbours in a ring */
    ALL_BLOCKS,
} buffer_blocks_t;

typedef enum {
    TO_ALL,
    TO_ROOT,
    FROM_ROOT,
    TO_HIGHER_RANKS,
} direction_t;

typedef struct {
    const char *name;
    int (*run)(const call_t *call);
    float (*expected)(const call_t *call, size_t index);
    buffer_blocks_t input, output;
    direction_t direction;
    /* nccl-tests' bus bandwidth is bytes / time * passes * (ranks - 1) / ranks; 0 leaves it as is.
     */
    int passes;
    bool has_no_data; /* so it is measured once, with 0 bytes */
    bool in_place;    /* the root's input is in its output buffer */
    int grain; /* of a variant of a collective, which "all" leaves out: its floats come in such
                  groups */
    const char *function; /* of such a variant */
} subject_t;

/* Ends with a row that has no name. */
extern const subject_t subjects[];

/* MPI_Reduce_local, which gpuring runs as one kernel, and a copy of the same size. */
extern const subject_t subject_kernel, subject_copy;

const subject_t *subject_named(const char *name);

/* Small whole numbers, whose sums are exact in any order. */
static inline float input_value(int rank, size_t index)
{
    return (float)((index + (size_t)rank * 17) % 251);
}

int blocks_in(buffer_blocks_t blocks, int ranks);

/* In elements; 0 if this rank has none. */
size_t input_length(const subject_t *subject, const call_t *call);
size_t output_length(const subject_t *subject, const call_t *call);

#endif
