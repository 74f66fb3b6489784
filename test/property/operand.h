/* One buffer of a call: its datatypes, counts, displacements and memory, and its bytes. */
#ifndef TEST_PROPERTY_OPERAND_H
#define TEST_PROPERTY_OPERAND_H

#include "reference.h"

typedef struct {
    const draw_t *draw;
    int block_count, type_count;
    datatype_t types[MAX_BLOCKS]; /* one for all blocks, or one each */
    int lengths[MAX_BLOCKS];
    MPI_Aint starts[MAX_BLOCKS]; /* in bytes */
    buffer_t buffer;
    MPI_Aint origin; /* what the starts count from, relative to the buffer's data */
    bool on_second_gpu;

    /* The arguments for MPI. */
    char *address;
    int counts[MAX_BLOCKS];
    int displacements[MAX_BLOCKS];
    MPI_Aint wide_displacements[MAX_BLOCKS];
    MPI_Datatype handles[MAX_BLOCKS];
} operand_t;

void operand_create(operand_t *operand, const draw_t *draw, const contents_t *contents,
                    bool is_output);

/* Changes what the buffer is expected to hold. */
void operand_expect(operand_t *operand, const contents_t *contents, int round);

/* Accepts whatever a reduction has left in the bytes that the standard says nothing about. */
void operand_accept_undefined(operand_t *operand, int defined_length);

void operand_release_types(operand_t *operand);
void operand_free(operand_t *operand);

#endif
