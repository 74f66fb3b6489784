#include "staging/packing.h"

#include <assert.h>

#include "support/error.h"

enum {
    WIDEST_WORD = 16
};

typedef struct {
    const packer_t *packer;
    direction_t direction;
    char *packed;
} cursor_t;

static bool copy_run(void *context, char *address, size_t bytes)
{
    cursor_t *cursor = context;
    void *to = cursor->direction == PACK ? cursor->packed : address;
    const void *from = cursor->direction == PACK ? address : cursor->packed;
    cursor->packed += bytes;
    stream_t *stream = cursor->packer->stream;
    if (stream == NULL) {
        memcpy(to, from, bytes);
        return true;
    }
    return cursor->packer->argument->scattered
               ? stream_copy_remote(stream, to, from, bytes)
               : stream_fold(stream, REDUCTION_NONE, &(fold_t){bytes, &to, 1, &from, .sources = 1});
}

/* Open MPI packs only whole numbers, so one that the cut divides goes through a small buffer. */
static bool pack_on_host(opal_convertor_t *convertor, size_t position, byte_range_t cut,
                         char *packed)
{
    const size_t end = cut.first + cut.bytes;
    while (position < end) {
        char edge[4 * WIDEST_WORD];
        const bool is_inside = position >= cut.first && end - position >= sizeof edge;
        struct iovec piece = {edge, sizeof edge};
        if (is_inside) {
            piece = (struct iovec){packed + (position - cut.first), end - position};
        }
        size_t bytes = piece.iov_len;
        if (opal_convertor_pack(convertor, &piece, &(uint32_t){1}, &bytes) < 0 || bytes == 0) {
            return false;
        }
        const size_t from = MAX(position, cut.first);
        if (!is_inside && from < position + bytes) {
            memcpy(packed + (from - cut.first), edge + (from - position),
                   MIN(position + bytes, end) - from);
        }
        position += bytes;
    }
    return true;
}

static bool unpack_on_host(opal_convertor_t *convertor, size_t bytes, char *packed)
{
    size_t unpacked = bytes;
    return opal_convertor_unpack(convertor, &(struct iovec){packed, bytes}, &(uint32_t){1},
                                 &unpacked) >= 0 &&
           unpacked == bytes;
}

static bool convert_on_host(const cursor_t *cursor, part_t part, byte_range_t cut)
{
    const bool packs = cursor->direction == PACK;
    if (cursor->packer->argument->padded) {
        if (ompi_datatype_copy_content_same_ddt(part.type, part.count,
                                                packs ? cursor->packed : part.address,
                                                packs ? part.address : cursor->packed) != 0) {
            return FAIL("Open MPI could not copy the datatype");
        }
        return true;
    }
    opal_convertor_t convertor;
    size_t position = cut.first;
    bool ok = part_open_convertor(part, packs, &convertor) &&
              opal_convertor_set_position(&convertor, &position) >= 0;
    if (ok) {
        ok = packs ? pack_on_host(&convertor, position, cut, cursor->packed)
                   : unpack_on_host(&convertor, cut.bytes, cursor->packed);
    }
    OBJ_DESTRUCT(&convertor);
    if (!ok) {
        return FAIL("Open MPI could not %s the datatype", packs ? "pack" : "unpack");
    }
    return true;
}

static bool convert_on_gpu(const cursor_t *cursor, part_t part, byte_range_t cut)
{
    const packer_t *packer = cursor->packer;
    const uint64_t alignment = packer->typemaps->alignment | (uintptr_t)part.address |
                               (uintptr_t)cursor->packed | cut.first | WIDEST_WORD;
    const size_t bytes = packer->argument->padded ? part.count * type_bytes(part.type) : cut.bytes;
    const uint64_t widths = alignment | bytes;
    const repacking_t task = {.loops = (uintptr_t)packer->device_loops,
                              .elements = (uintptr_t)part.address,
                              .packed = (uintptr_t)cursor->packed - cut.first,
                              .first = cut.first,
                              .bytes = bytes,
                              .root = packer->typemaps->roots[part.index],
                              .width = (uint32_t)(widths & -widths),
                              .unpacks = cursor->direction == UNPACK,
                              .keeps_gaps = packer->argument->padded};
    return stream_repack(packer->stream, &task);
}

/* `cut` is the bytes of the part's packed form that are to move. */
static bool repack_part(cursor_t *cursor, part_t part, byte_range_t cut)
{
    const argument_t *argument = cursor->packer->argument;
    if (part_is_dense(part)) {
        /* A lone pair is dense, and its padding is not data. */
        const size_t bytes = MIN(cut.bytes, part.count * type_bytes(part.type));
        return copy_run(cursor, part_first_byte(part) + cut.first, bytes);
    }
    assert(cut.first == 0 || !(argument->padded || argument->scattered));
    if (cursor->packer->stream == NULL) {
        return convert_on_host(cursor, part, cut);
    }
    if (argument->scattered) {
        return part_for_each_run(part, copy_run, cursor); /* no kernel reaches all of it */
    }
    return convert_on_gpu(cursor, part, cut);
}

bool repack(const packer_t *packer, direction_t direction, byte_range_t range, char *packed)
{
    parts_t parts = parts_within(packer->argument, range);
    bool ok = true;
    for (part_t part; ok && parts_next(&parts, &part);) {
        const size_t first = MAX(part.offset, range.first);
        const size_t end =
            MIN(part.offset + part.count * packed_element_bytes(packer->argument, part.type),
                range.first + range.bytes);
        cursor_t cursor = {packer, direction, packed + (first - range.first)};
        part.address = displaced(part.address, packer->shift);
        ok = repack_part(&cursor, part, (byte_range_t){first - part.offset, end - first});
    }
    return ok;
}
