/* One of a call's two buffers, described in the same way whichever MPI function takes it. */
#ifndef GPURING_CALL_ARGUMENT_H
#define GPURING_CALL_ARGUMENT_H

#include "cuda/gpu.h"
#include "ompi/ompi.h"
#include "support/array.h"

/* Elements of one datatype that follow one another. */
typedef struct {
    char *address;
    size_t count;
    ompi_datatype_t *type;
    int index;
    size_t offset; /* in the packed form */
} part_t;

typedef struct {
    /* As passed. What the function does not have is zero; what is not significant is anything. */
    const void *address;
    count_t count;
    counts_t counts;
    places_t displacements; /* in bytes if there are `types`, and otherwise in elements */
    byte_places_t byte_displacements;
    ompi_datatype_t *type;
    ompi_datatype_t *const *types;

    /* The function's `describe` derives these from what was passed. */
    int parts;       /* 0 if the buffer is not significant on this rank */
    size_t elements; /* of each part, unless there are `counts` */
    /* If the parts belong to the neighbours in a process topology, some of whom may be absent. */
    const ompi_communicator_t *neighbourhood;
    bool outgoing;
    bool is_selection; /* its parts, in `retained`, are some of another's: see blocks.h */
    bool padded;       /* pairs keep their padding when packed, so that they can be reduced */
    size_t bytes;
    byte_range_t read, written; /* of its packed form, which is its parts one after the other */

    location_t location; /* a GPU, if any of it is on one */
    bool scattered;      /* it lies in several places */
    char *sole_run;      /* where it begins, if it is simply one run of memory; otherwise NULL */
    part_t *retained;
} argument_t;

static inline size_t type_bytes(const ompi_datatype_t *type)
{
    return type->super.size;
}

static inline ptrdiff_t type_extent(const ompi_datatype_t *type)
{
    return type->super.ub - type->super.lb;
}

static inline size_t packed_element_bytes(const argument_t *argument, const ompi_datatype_t *type)
{
    return argument->padded ? (size_t)type_extent(type) : type_bytes(type);
}

/* The address may be MPI_BOTTOM, to which C does not let us add. */
static inline char *displaced(const void *address, ptrdiff_t bytes)
{
    return (char *)((uintptr_t)address + (uintptr_t)bytes);
}

/* From what was passed alone. `elements` counts unless there are `counts`. */
__attribute__((always_inline)) static inline part_t argument_passed_part(const argument_t *argument,
                                                                         int index, size_t elements)
{
    /* The underlying component uses even the type of an empty part. */
    ompi_datatype_t *type = argument->types != NULL ? argument->types[index] : argument->type;
    part_t part = {.type = type != NULL ? type : MPI_BYTE, .index = index};
    part.count = argument->counts != 0 ? COUNT_AT(argument->counts, index) : elements;
    if (part.count == 0) {
        return part;
    }
    const ptrdiff_t unit = argument->types != NULL ? 1 : type_extent(part.type);
    ptrdiff_t units = (ptrdiff_t)part.count * index;
    if (argument->byte_displacements != 0) {
        units = PLACE_AT(argument->byte_displacements, index);
    } else if (argument->displacements != 0) {
        units = PLACE_AT(argument->displacements, index);
    }
    part.address = displaced(argument->address, units * unit);
    return part;
}

/* Whether each part has a size and a place of its own. */
static inline bool argument_has_varying_parts(const argument_t *argument)
{
    return argument->counts != 0 || argument->is_selection;
}

static inline char *part_first_byte(part_t part)
{
    return displaced(part.address, part.type->super.true_lb);
}

/* Whether its bytes are one run of memory, in order. */
static inline bool part_is_dense(part_t part)
{
    return ompi_datatype_is_contiguous_memory_layout(part.type, part.count > 1 ? 2 : 1);
}

/* Moves the bounds apart until they enclose the part. */
void part_widen_bounds(part_t part, uintptr_t *lowest, uintptr_t *end);

/* Prepares a convertor for the part. Destruct it even if this fails. */
bool part_open_convertor(part_t part, bool packs, opal_convertor_t *convertor);

/* Calls back for each run of memory in a part, in order, until that fails. */
typedef bool run_fn(void *context, char *address, size_t bytes);
bool part_for_each_run(part_t part, run_fn *visit, void *context);

typedef struct {
    const argument_t *argument;
    byte_range_t range;
    int index;
    size_t offset;
} parts_t;

/* Walks through the elements that reach into the range, and skips parts that have none. */
static inline parts_t parts_within(const argument_t *argument, byte_range_t range)
{
    return (parts_t){.argument = argument, .range = range};
}

static inline parts_t parts_of(const argument_t *argument)
{
    return parts_within(argument, (byte_range_t){0, SIZE_MAX});
}

bool parts_next(parts_t *parts, part_t *part);

size_t argument_part_bytes(const argument_t *argument, int index);

/* Where it begins, if it lies in memory as its packed form does. Otherwise NULL. */
char *argument_packed_start(const argument_t *argument);

/* Calls back for at least one run in each allocation that the argument may reach into. */
bool argument_for_each_object(const argument_t *argument, run_fn *visit, void *context);

bool argument_locate(argument_t *argument);

/* Lets it outlive the caller's arrays and datatypes. Release it even if this fails. */
bool argument_retain(argument_t *argument);
void argument_release(argument_t *argument);

#endif
