#include "datatypes.h"

const char *const layout_names[] = {"predefined", "contiguous", "vector",   "backwards", "indexed",
                                    "struct",     "resized",    "subarray", "column"};

/* A constructor's task, which is to lay out `count` items of an inner type, and its result. */
typedef struct {
    random_t *random;
    const datatype_t *inner;
    int count;
    MPI_Aint alignment;
    int columns;
    MPI_Aint *places; /* of the items */
    MPI_Aint extent;
    MPI_Datatype handle;
} construction_t;

static void place_strided(construction_t *made, int run, MPI_Aint stride)
{
    for (int i = 0; i < made->count; i++) {
        made->places[i] = i / run * stride + i % run * made->inner->extent;
    }
    made->extent = (made->count / run - 1) * labs(stride) + run * made->inner->extent;
}

static void make_contiguous(construction_t *made)
{
    place_strided(made, 1, made->inner->extent);
    MPI_Type_contiguous(made->count, made->inner->handle, &made->handle);
}

static void make_vector(construction_t *made)
{
    const int run = divisor_of(made->random, made->count);
    const int stride = run + 1 + below(made->random, 2);
    place_strided(made, run, stride * made->inner->extent);
    MPI_Type_vector(made->count / run, run, stride, made->inner->handle, &made->handle);
}

static void make_backwards(construction_t *made)
{
    const int run = divisor_of(made->random, made->count);
    MPI_Aint stride = -(run * made->inner->extent + below(made->random, 3) * made->alignment);
    stride -= stride == -1; /* which Open MPI's opal_datatype_add takes to mean contiguous */
    place_strided(made, run, stride);
    MPI_Type_create_hvector(made->count / run, run, stride, made->inner->handle, &made->handle);
}

/* Cuts the items into runs, which lie in any order from `start` on, with gaps of a few `gap`s. */
static int place_runs(construction_t *made, MPI_Aint start, MPI_Aint gap, int *lengths,
                      MPI_Aint *starts)
{
    const int longest = 1 + below(made->random, one_in(made->random, 2) ? 4 : made->count);
    int runs = 0;
    for (int left = made->count; left > 0; left -= lengths[runs++]) {
        lengths[runs] = 1 + below(made->random, left < longest ? left : longest);
    }
    int *order = allocate_array(runs, sizeof *order);
    permute(made->random, order, runs);
    for (int i = 0; i < runs; i++) {
        made->extent += i == 0 ? 0 : below(made->random, 3) * gap;
        starts[order[i]] = start + made->extent;
        made->extent += lengths[order[i]] * made->inner->extent;
    }
    free(order);
    for (int run = 0, item = 0; run < runs; run++) {
        for (int i = 0; i < lengths[run]; i++) {
            made->places[item++] = starts[run] + i * made->inner->extent;
        }
    }
    return runs;
}

static void make_indexed(construction_t *made)
{
    const MPI_Aint unit = made->inner->extent;
    int *lengths = allocate_array(made->count, sizeof *lengths);
    int *indices = allocate_array(made->count, sizeof *indices);
    MPI_Aint *starts = allocate_array(made->count, sizeof *starts);
    const int runs = place_runs(made, below(made->random, 3) * unit, unit, lengths, starts);
    for (int run = 0; run < runs; run++) {
        indices[run] = (int)(starts[run] / unit);
    }
    MPI_Type_indexed(runs, lengths, indices, made->inner->handle, &made->handle);
    free(starts);
    free(indices);
    free(lengths);
}

/* Its data may begin further from the buffer's address than the guards reach. */
static void make_struct(construction_t *made)
{
    int *lengths = allocate_array(made->count, sizeof *lengths);
    MPI_Aint *starts = allocate_array(made->count, sizeof *starts);
    MPI_Datatype *members = allocate_array(made->count, sizeof(MPI_Datatype));
    const MPI_Aint start = (MPI_Aint)(below(made->random, 5) - 2) * 1024;
    const int runs = place_runs(made, start, made->alignment, lengths, starts);
    MPI_Datatype twins;
    MPI_Type_contiguous(2, made->inner->handle, &twins);
    for (int run = 0; run < runs; run++) {
        const bool is_even = lengths[run] % 2 == 0;
        members[run] = is_even ? twins : made->inner->handle;
        lengths[run] /= is_even ? 2 : 1;
    }
    MPI_Type_create_struct(runs, lengths, starts, members, &made->handle);
    MPI_Type_free(&twins);
    free(members);
    free(starts);
    free(lengths);
}

static void resize(construction_t *made, MPI_Aint lower_bound, MPI_Aint extent)
{
    MPI_Datatype natural = made->handle;
    MPI_Type_create_resized(natural, lower_bound, extent, &made->handle);
    MPI_Type_free(&natural);
    made->extent = extent;
}

static void make_resized(construction_t *made)
{
    make_contiguous(made);
    const MPI_Aint before = (1 + below(made->random, 3)) * made->alignment;
    resize(made, -before, before + made->extent + below(made->random, 3) * made->alignment);
}

static void make_subarray(construction_t *made)
{
    const int width = divisor_of(made->random, made->count);
    const int height = made->count / width;
    const int top = below(made->random, 2);
    const int left = below(made->random, 3);
    const MPI_Aint pitch = (width + 2) * made->inner->extent;
    place_strided(made, width, pitch);
    for (int i = 0; i < made->count; i++) {
        made->places[i] += top * pitch + left * made->inner->extent;
    }
    made->extent = (height + 1) * pitch;
    MPI_Type_create_subarray(2, (int[]){height + 1, width + 2}, (int[]){height, width},
                             (int[]){top, left}, MPI_ORDER_C, made->inner->handle, &made->handle);
}

static void make_column(construction_t *made)
{
    place_strided(made, 1, made->columns * made->inner->extent);
    MPI_Type_vector(made->count, 1, made->columns, made->inner->handle, &made->handle);
    resize(made, 0, made->inner->extent);
}

static datatype_t predefined(const element_t *element)
{
    return (datatype_t){element->type, .length = 1, .offsets = allocate_array(1, sizeof(MPI_Aint)),
                        .extent = element->extent};
}

/* Consumes the inner type. */
static datatype_t derive(layout_t layout, datatype_t inner, construction_t made)
{
    static void (*const constructors[])(construction_t *) = {
        [CONTIGUOUS] = make_contiguous, [VECTOR] = make_vector, [BACKWARDS] = make_backwards,
        [INDEXED] = make_indexed,       [STRUCT] = make_struct, [RESIZED] = make_resized,
        [SUBARRAY] = make_subarray,     [COLUMN] = make_column};
    made.inner = &inner;
    made.places = allocate_array(made.count, sizeof *made.places);
    constructors[layout](&made);

    datatype_t type = {made.handle,          true, layout, inner.layout, made.count * inner.length,
                       .extent = made.extent};
    type.offsets = allocate_array(type.length, sizeof *type.offsets);
    for (int i = 0; i < type.length; i++) {
        type.offsets[i] = made.places[i / inner.length] + inner.offsets[i % inner.length];
    }
    free(made.places);
    datatype_free(&inner);
    return type;
}

datatype_t draw_datatype(random_t *random, const element_t *element, unsigned layouts, int multiple,
                         int room, int gaps)
{
    datatype_t type = predefined(element);
    const layout_t outer = member_of(random, layouts);
    if (outer == PREDEFINED) {
        return type;
    }
    const int length = divisor_of(random, multiple);
    construction_t task = {random, .alignment = element->alignment,
                           .columns = room / length + gaps + 1};
    const layout_t inner = member_of(random, layouts);
    if (inner != PREDEFINED && inner != COLUMN && one_in(random, 2)) {
        task.count = divisor_of(random, length);
        type = derive(inner, type, task);
    }
    task.count = length / type.length;
    type = derive(outer, type, task);
    MPI_Type_commit(&type.handle);
    return type;
}

datatype_t empty_datatype(const element_t *element)
{
    datatype_t type = {.is_owned = true, .layout = CONTIGUOUS};
    MPI_Type_contiguous(0, element->type, &type.handle);
    MPI_Type_commit(&type.handle);
    return type;
}

void datatype_move_to(datatype_t *type, const void *address)
{
    MPI_Datatype moved;
    MPI_Get_address(address, &type->address);
    MPI_Type_create_hindexed_block(1, 1, &type->address, type->handle, &moved);
    MPI_Type_commit(&moved);
    datatype_release(type);
    type->handle = moved;
    type->is_owned = true;
}

void datatype_release(datatype_t *type)
{
    MPI_Datatype handle = type->handle;
    if (type->is_owned) {
        MPI_Type_free(&handle);
    }
    type->is_owned = false;
}

void datatype_free(datatype_t *type)
{
    datatype_release(type);
    free(type->offsets);
}
