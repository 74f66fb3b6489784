/* Derived datatypes, each with a type map that is worked out without asking MPI. */
#ifndef TEST_PROPERTY_DATATYPES_H
#define TEST_PROPERTY_DATATYPES_H

#include "elements.h"

typedef enum {
    PREDEFINED,
    CONTIGUOUS,
    VECTOR,
    BACKWARDS, /* a negative stride */
    INDEXED,
    STRUCT,
    RESIZED, /* a negative lower bound */
    SUBARRAY,
    COLUMN, /* of a matrix, so that consecutive items interleave */
    LAYOUT_COUNT
} layout_t;

extern const char *const layout_names[];

typedef struct {
    MPI_Datatype handle;
    bool is_owned; /* it is derived, and has not been freed */
    layout_t layout, inner_layout;
    int length;        /* in elements */
    MPI_Aint *offsets; /* of the elements */
    MPI_Aint extent;
    MPI_Aint address; /* that the handle adds to the offsets, for use with MPI_BOTTOM */
} datatype_t;

/* A committed type in one or two of these layouts, with a length that divides `multiple`. The
 * caller places its items within `room` elements and gaps of as many items as `gaps`. */
datatype_t draw_datatype(random_t *random, const element_t *element, unsigned layouts, int multiple,
                         int room, int gaps);

/* A committed type without elements. */
datatype_t empty_datatype(const element_t *element);

void datatype_move_to(datatype_t *type, const void *address);

/* The handle goes, but its value and the type map stay. */
void datatype_release(datatype_t *type);
void datatype_free(datatype_t *type);

/* Where an element of an array of this type lies. */
static inline MPI_Aint datatype_offset(const datatype_t *type, int index)
{
    return index / type->length * type->extent + type->offsets[index % type->length];
}

#endif
