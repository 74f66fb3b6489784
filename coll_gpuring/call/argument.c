#include "call/argument.h"

#include "cuda/ordinary.h"
#include "support/array.h"
#include "support/error.h"
#include "support/recycling.h"

enum {
    RUNS_AT_ONCE = 256
};

ALWAYS_INLINE part_t part_at(const argument_t *argument, int index)
{
    if (argument->retained != NULL) {
        return argument->retained[index];
    }
    part_t part = argument_passed_part(argument, index, argument->elements);
    if (argument->neighbourhood != NULL &&
        neighbour_rank(argument->neighbourhood, index, argument->outgoing) == MPI_PROC_NULL) {
        part = (part_t){.type = part.type, .index = index};
    }
    return part;
}

size_t argument_part_bytes(const argument_t *argument, int index)
{
    const part_t part = part_at(argument, index);
    return part.count * packed_element_bytes(argument, part.type);
}

bool parts_next(parts_t *parts, part_t *part)
{
    const byte_range_t range = parts->range;
    while (parts->index < parts->argument->parts) {
        *part = part_at(parts->argument, parts->index++);
        const size_t element = packed_element_bytes(parts->argument, part->type);
        const size_t start = parts->offset;
        parts->offset += part->count * element;

        const size_t first = MAX(start, range.first);
        const size_t end = MIN(parts->offset, range.first + range.bytes);
        if (first < end) {
            const size_t skipped = (first - start) / element;
            part->address = displaced(part->address, (ptrdiff_t)skipped * type_extent(part->type));
            part->count = divide_up(end - start, element) - skipped;
            part->offset = start + skipped * element;
            return true;
        }
    }
    return false;
}

char *argument_packed_start(const argument_t *argument)
{
    if (argument->sole_run != NULL) {
        return argument->sole_run;
    }
    char *start = NULL;
    parts_t parts = parts_of(argument);
    for (part_t part; parts_next(&parts, &part);) {
        if (part.offset == 0) {
            start = part_first_byte(part);
        }
        if (!(argument->padded || part_is_dense(part)) ||
            part_first_byte(part) != displaced(start, (ptrdiff_t)part.offset)) {
            return NULL;
        }
    }
    return start;
}

void part_widen_bounds(part_t part, uintptr_t *lowest, uintptr_t *end)
{
    const opal_datatype_t *type = &part.type->super;
    const ptrdiff_t reach = (ptrdiff_t)(part.count - 1) * type_extent(part.type);
    const char *first = displaced(part.address, type->true_lb + MIN(reach, 0));
    const char *beyond = displaced(part.address, type->true_ub + MAX(reach, 0));
    *lowest = MIN(*lowest, (uintptr_t)first);
    *end = MAX(*end, (uintptr_t)beyond);
}

static bool visit_runs(opal_convertor_t *convertor, run_fn *visit, void *context)
{
    for (int last = 0; last == 0;) {
        struct iovec runs[RUNS_AT_ONCE];
        uint32_t run_count = RUNS_AT_ONCE;
        size_t bytes;
        last = opal_convertor_raw(convertor, runs, &run_count, &bytes);
        if (last < 0) {
            return FAIL("Open MPI could not walk the datatype");
        }
        for (uint32_t i = 0; i < run_count; i++) {
            if (runs[i].iov_len > 0 && !visit(context, runs[i].iov_base, runs[i].iov_len)) {
                return false;
            }
        }
    }
    return true;
}

bool part_open_convertor(part_t part, bool packs, opal_convertor_t *convertor)
{
    OBJ_CONSTRUCT(convertor, opal_convertor_t);
    const opal_datatype_t *type = &part.type->super;
    const int status =
        packs ? opal_convertor_copy_and_prepare_for_send(ompi_mpi_local_convertor, type, part.count,
                                                         part.address, 0, convertor)
              : opal_convertor_copy_and_prepare_for_recv(ompi_mpi_local_convertor, type, part.count,
                                                         part.address, 0, convertor);
    if (status != OPAL_SUCCESS) {
        return FAIL("Open MPI could not walk the datatype");
    }
    return true;
}

bool part_for_each_run(part_t part, run_fn *visit, void *context)
{
    opal_convertor_t convertor;
    const bool ok =
        part_open_convertor(part, true, &convertor) && visit_runs(&convertor, visit, context);
    OBJ_DESTRUCT(&convertor);
    return ok;
}

typedef struct {
    argument_t *argument;
    bool begun;
} survey_t;

static bool locate_run(void *context, char *address, size_t bytes)
{
    (void)bytes;
    survey_t *survey = context;
    location_t *whole = &survey->argument->location;
    location_t here = {.gpu = NULL, .exportable = true};
    if (!memory_is_ordinary(address) && !gpu_locate(address, &here)) {
        return false;
    }
    survey->argument->scattered |= survey->begun && here.gpu != whole->gpu;
    survey->begun = true;
    whole->gpu = whole->gpu != NULL ? whole->gpu : here.gpu;
    whole->exportable &= here.exportable;
    return true;
}

/* Only with absolute addresses may one datatype reach into several objects. */
bool argument_for_each_object(const argument_t *argument, run_fn *visit, void *context)
{
    for (int i = 0; i < argument->parts; i++) {
        const part_t part = part_at(argument, i);
        if (part.count * type_bytes(part.type) == 0) {
            continue;
        }
        const bool ok = argument->address == MPI_BOTTOM ? part_for_each_run(part, visit, context)
                                                        : visit(context, part_first_byte(part), 1);
        if (!ok) {
            return false;
        }
    }
    return true;
}

static char *find_sole_run(const argument_t *argument)
{
    const bool is_simple =
        argument->bytes > 0 && argument->parts == 1 && !argument_has_varying_parts(argument) &&
        argument->neighbourhood == NULL && !argument->padded && argument->address != MPI_BOTTOM;
    const part_t whole = {(char *)argument->address, argument->elements, .type = argument->type};
    return is_simple && part_is_dense(whole) ? part_first_byte(whole) : NULL;
}

/* Flattened, since a short irregular call asks for each of its blocks. */
__attribute__((flatten)) bool argument_locate(argument_t *argument)
{
    argument->sole_run = find_sole_run(argument);
    if (argument->sole_run != NULL) {
        return gpu_locate(argument->sole_run, &argument->location);
    }
    argument->location.exportable = true;
    return argument_for_each_object(argument, locate_run, &(survey_t){argument, false});
}

bool argument_retain(argument_t *argument)
{
    if (argument->parts == 0) {
        return true;
    }
    part_t *parts = recycling_take((size_t)argument->parts * sizeof *parts);
    for (int i = 0; parts != NULL && i < argument->parts; i++) {
        parts[i] = part_at(argument, i);
        OBJ_RETAIN(parts[i].type);
    }
    argument->retained = parts;
    return parts != NULL;
}

void argument_release(argument_t *argument)
{
    for (int i = 0; argument->retained != NULL && i < argument->parts; i++) {
        OBJ_RELEASE(argument->retained[i].type);
    }
    recycling_give_back(argument->retained, (size_t)argument->parts * sizeof(part_t));
    argument->retained = NULL;
}
