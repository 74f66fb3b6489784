#include "operand.h"

enum {
    MOST_GAP = 2, /* before a block: in items, or in alignments where displacements are bytes */
    EMPTY_ITEMS = 3
};

/* Bytes from `low` up to `high`. */
typedef struct {
    MPI_Aint low, high;
} span_t;

static const datatype_t *type_of(const operand_t *operand, int block)
{
    return &operand->types[operand->type_count == 1 ? 0 : block];
}

static int gcd(int a, int b)
{
    return b == 0 ? a : gcd(b, a % b);
}

/* Open MPI's gathers and scatters make temporaries for a whole group out of one rank's datatype.
 * Columns would overlap there, so only a buffer of several blocks has them. */
static unsigned layouts_for(const operand_t *operand)
{
    const unsigned layouts = operand->draw->layouts;
    const bool drops_column = operand->block_count < 2 && layouts >> COLUMN & 1;
    return drops_column ? (layouts & ~(1U << COLUMN)) | 1U << VECTOR : layouts;
}

static datatype_t draw_shared_type(const operand_t *operand, random_t *random, variety_t variety)
{
    const draw_t *draw = operand->draw;
    if (row_of(draw)->reduces) {
        /* All buffers of a reduction, on all ranks, have the same type. */
        random_t shared = branch(draw->random, FOR_DATATYPES);
        const int common = row_of(draw)->is_personal ? draw->grain : draw->lengths[0];
        return draw_datatype(&shared, draw->element, draw->layouts, common, 0, 0);
    }
    int common = operand->lengths[0];
    int total = 0;
    for (int i = 0; i < operand->block_count; i++) {
        common = gcd(common, operand->lengths[i]);
        total += operand->lengths[i];
    }
    const int gaps = variety == RAGGED ? MOST_GAP * operand->block_count : 0;
    return draw_datatype(random, draw->element, layouts_for(operand), common, total, gaps);
}

static void draw_types(operand_t *operand, random_t *random, variety_t variety)
{
    const draw_t *draw = operand->draw;
    const int blocks = operand->block_count > 0 ? operand->block_count : 1;
    operand->type_count = variety == TYPED ? blocks : 1;
    for (int i = 0; i < operand->type_count; i++) {
        const int length = operand->lengths[i];
        operand->types[i] = draw->empty_types  ? empty_datatype(draw->element)
                            : variety == TYPED ? draw_datatype(random, draw->element, draw->layouts,
                                                               length, length, 0)
                                               : draw_shared_type(operand, random, variety);
    }
    for (int i = 0; i < blocks; i++) {
        const int length = type_of(operand, i)->length;
        operand->counts[i] = length == 0 ? EMPTY_ITEMS : operand->lengths[i] / length;
    }
}

static span_t joined(span_t a, span_t b)
{
    if (a.low == a.high || b.low == b.high) {
        return a.low == a.high ? b : a;
    }
    return (span_t){a.low < b.low ? a.low : b.low, a.high > b.high ? a.high : b.high};
}

static span_t span_of(const operand_t *operand, int block)
{
    const datatype_t *type = type_of(operand, block);
    const MPI_Aint others = (operand->counts[block] - 1) * type->extent;
    span_t span = {0, 0};
    for (int i = 0; operand->counts[block] > 0 && i < type->length; i++) {
        const MPI_Aint low = operand->starts[block] + type->offsets[i];
        span = joined(span, (span_t){low, low + others + operand->draw->element->extent});
    }
    return span;
}

/* Blocks with displacements lie in any order, with gaps, and may begin before the address. */
static void place_blocks(operand_t *operand, random_t *random, variety_t variety)
{
    int order[MAX_BLOCKS];
    permute(random, order, operand->block_count);
    const bool is_scattered = variety != EQUAL && !one_in(random, 3);
    const int unit = variety == TYPED ? operand->draw->element->alignment : 1;
    int next = is_scattered ? (below(random, 9) - 2) * unit : 0;
    for (int i = 0; i < operand->block_count; i++) {
        const int block = is_scattered ? order[i] : i;
        const span_t own =
            variety == TYPED ? span_of(operand, block) : (span_t){0, operand->counts[block]};
        next += is_scattered ? below(random, MOST_GAP + 1) * unit : 0;
        operand->displacements[block] = next - (int)own.low;
        operand->starts[block] =
            operand->displacements[block] * (variety == TYPED ? 1 : operand->types[0].extent);
        next += (int)(own.high - own.low);
    }
}

/* Data that is only moved may lie anywhere. Fortran puts doubles on 4-byte boundaries. */
static size_t draw_offset(random_t *random, const draw_t *draw)
{
    const int natural = draw->element->alignment;
    const int least = !row_of(draw)->reduces ? 1 : natural < 4 ? natural : 4;
    const int units[] = {0, 0, natural, natural, least};
    const int unit = PICK(random, units);
    return (size_t)unit * (size_t)below(random, 16);
}

/* The gaps differ between buffers, so that copying one shows. */
static void allocate(operand_t *operand, random_t *random)
{
    const draw_t *draw = operand->draw;
    span_t span = {0, 0};
    for (int i = 0; i < operand->block_count; i++) {
        span = joined(span, span_of(operand, i));
    }
    const size_t bytes = (size_t)(span.high - span.low);
    const memory_t memory = member_of(random, draw->memories);
    operand->on_second_gpu = one_in(random, 2) && draw->second_gpu && memory != HOST;
    operand->buffer = buffer_create_on(world_rank + operand->on_second_gpu, memory, bytes,
                                       draw_offset(random, draw));
    operand->origin = -span.low;
    operand->address = operand->buffer.data + operand->origin;

    random_t filler = branch(*random, 0);
    for (size_t done = 0; done < bytes; done += sizeof(uint64_t)) {
        const uint64_t bits = random_bits(&filler);
        memcpy((char *)operand->buffer.expected + done, &bits,
               bytes - done < sizeof bits ? bytes - done : sizeof bits);
    }
}

/* MPI_Neighbor_alltoallw has displacements that are wide enough for addresses. */
static void move_to_bottom(operand_t *operand)
{
    MPI_Aint address;
    MPI_Get_address(operand->address, &address);
    if (operand->draw->collective == NEIGHBOR_ALLTOALLW) {
        for (int i = 0; i < operand->block_count; i++) {
            operand->wide_displacements[i] += address;
        }
    } else {
        for (int i = 0; i < operand->type_count; i++) {
            datatype_move_to(&operand->types[i], operand->address);
        }
    }
    operand->address = MPI_BOTTOM;
}

void operand_create(operand_t *operand, const draw_t *draw, const contents_t *contents,
                    bool is_output)
{
    random_t random =
        branch(branch(draw->random, FOR_BUFFERS), 2 * (uint64_t)world_rank + is_output);
    /* A rank without sources or destinations still passes the common count. If it does not, Open
     * MPI's bindings refuse the call or skip it. */
    *operand =
        (operand_t){.draw = draw, .block_count = contents->count, .lengths[0] = draw->lengths[0]};
    for (int i = 0; i < contents->count; i++) {
        operand->lengths[i] = contents->blocks[i].length;
    }
    draw_types(operand, &random, contents->variety);
    place_blocks(operand, &random, contents->variety);
    allocate(operand, &random);
    memcpy(operand->wide_displacements, operand->starts, sizeof operand->starts);
    if (draw->bottom && !one_in(&random, 3)) {
        move_to_bottom(operand);
    }
    for (int i = 0; i < operand->type_count; i++) {
        operand->handles[i] = operand->types[i].handle;
    }
}

/* Where an element lies in the buffer's data. */
static MPI_Aint place_of(const operand_t *operand, int block, int index)
{
    return operand->origin + operand->starts[block] +
           datatype_offset(type_of(operand, block), index);
}

void operand_expect(operand_t *operand, const contents_t *contents, int round)
{
    char *expected = operand->buffer.expected;
    for (int i = 0; i < contents->count; i++) {
        const block_t *block = &contents->blocks[i];
        value_t *values = allocate_array(block->length, sizeof *values);
        block_values(operand->draw, round, block, values);
        for (int index = 0; block->senders.size > 0 && index < block->length; index++) {
            element_store(operand->draw->element, values[index],
                          expected + place_of(operand, i, index));
        }
        free(values);
    }
}

void operand_accept_undefined(operand_t *operand, int defined_length)
{
    const element_t *element = operand->draw->element;
    char *expected = operand->buffer.expected;
    char *actual = allocate_array((int)operand->buffer.bytes, 1);
    buffer_download(&operand->buffer, actual);
    for (int index = 0; index < operand->lengths[0]; index++) {
        for (int i = 0; i < element->field_count; i++) {
            const field_t field = element->fields[i];
            const int defined = index < defined_length ? field_used_bytes(field) : 0;
            if (defined < field.size) {
                const MPI_Aint place = place_of(operand, 0, index) + field.offset + defined;
                memcpy(expected + place, actual + place, (size_t)(field.size - defined));
            }
        }
    }
    free(actual);
}

void operand_release_types(operand_t *operand)
{
    for (int i = 0; i < operand->type_count; i++) {
        datatype_release(&operand->types[i]);
    }
}

void operand_free(operand_t *operand)
{
    for (int i = 0; i < operand->type_count; i++) {
        datatype_free(&operand->types[i]);
    }
    buffer_free(&operand->buffer);
}
