#include "staging/typemaps.h"

#include "support/error.h"

static bool is_loop(const dt_elem_desc_t *entry)
{
    return entry->elem.common.type == OPAL_DATATYPE_LOOP;
}

/* A loop's entries follow it, and then one that ends it. */
static const dt_elem_desc_t *next_sibling(const dt_elem_desc_t *entry)
{
    return entry + 1 + (is_loop(entry) ? entry->loop.items : 0);
}

static bool add_loops(typemaps_t *typemaps, uint32_t count, uint32_t *first)
{
    *first = (uint32_t)typemaps->loops.count;
    for (uint32_t i = 0; i < count; i++) {
        if (!ARRAY_PUSH(typemaps->loops, (typemap_loop_t){0})) {
            return false;
        }
    }
    return true;
}

static void set_loop(typemaps_t *typemaps, uint32_t index, typemap_loop_t loop)
{
    typemaps->loops.items[index] = loop;
    typemaps->alignment |= loop.bytes | (uint64_t)loop.displacement | (uint64_t)loop.stride;
}

static typemap_loop_t leaf_of(const ddt_elem_desc_t *runs)
{
    return (typemap_loop_t){.bytes = runs->blocklen *
                                     opal_datatype_basicDatatypes[runs->common.type]->size,
                            .displacement = runs->disp,
                            .stride = runs->count > 1 ? runs->extent : 0};
}

/* Makes the entries [begin, end) of Open MPI's description the children of a loop. */
static bool add_children(typemaps_t *typemaps, const dt_elem_desc_t *begin,
                         const dt_elem_desc_t *end, typemap_loop_t *parent)
{
    for (const dt_elem_desc_t *entry = begin; entry < end; entry = next_sibling(entry)) {
        parent->children++;
    }
    if (!add_loops(typemaps, parent->children, &parent->first_child)) {
        return false;
    }
    uint32_t index = parent->first_child;
    for (const dt_elem_desc_t *entry = begin; entry < end; entry = next_sibling(entry)) {
        typemap_loop_t child =
            is_loop(entry) ? (typemap_loop_t){.stride = entry->loop.extent} : leaf_of(&entry->elem);
        if (is_loop(entry) &&
            !add_children(typemaps, entry + 1, entry + entry->loop.items, &child)) {
            return false;
        }
        child.offset = parent->bytes;
        parent->bytes += child.bytes * (is_loop(entry) ? entry->loop.loops : entry->elem.count);
        set_loop(typemaps, index++, child);
    }
    return true;
}

/* The root's rounds are the elements. */
static bool add_type(typemaps_t *typemaps, const ompi_datatype_t *type, uint32_t *root)
{
    const dt_type_desc_t *description = &type->super.opt_desc;
    typemap_loop_t elements = {.stride = type_extent(type)};
    if (!add_children(typemaps, description->desc, description->desc + description->used,
                      &elements) ||
        !add_loops(typemaps, 1, root)) {
        return false;
    }
    set_loop(typemaps, *root, elements);
    if (elements.bytes != type_bytes(type)) {
        return FAIL("Open MPI describes a datatype of %zu bytes with %zu", type_bytes(type),
                    (size_t)elements.bytes);
    }
    return true;
}

bool typemaps_build(typemaps_t *typemaps, const argument_t *argument)
{
    const ompi_datatype_t *last_type = NULL;
    uint32_t root = 0;
    parts_t parts = parts_of(argument);
    for (part_t part; parts_next(&parts, &part);) {
        if (part_is_dense(part)) {
            continue;
        }
        if (typemaps->roots == NULL) {
            typemaps->roots = allocate((size_t)argument->parts, sizeof *typemaps->roots);
        }
        if (typemaps->roots == NULL ||
            (part.type != last_type && !add_type(typemaps, part.type, &root))) {
            return false;
        }
        last_type = part.type;
        typemaps->roots[part.index] = root;
    }
    return true;
}

void typemaps_release(typemaps_t *typemaps)
{
    free(typemaps->loops.items);
    free(typemaps->roots);
}
