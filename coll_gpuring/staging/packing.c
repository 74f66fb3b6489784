#include "staging/packing.h"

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
               ? stream_copy_far(stream, to, from, bytes)
               : stream_fold(stream, REDUCTION_NONE, &(fold_t){bytes, &to, 1, &from, 1});
}

static bool convert_on_host(const cursor_t *cursor, part_t part)
{
    const bool packs = cursor->direction == PACK;
    if (cursor->packer->argument->padded) {
        return ompi_datatype_copy_content_same_ddt(part.type, part.count,
                                                   packs ? cursor->packed : part.address,
                                                   packs ? part.address : cursor->packed) == 0 ||
               FAIL("Open MPI could not copy the datatype");
    }
    size_t bytes = part.count * type_bytes(part.type);
    struct iovec packed = {cursor->packed, bytes};
    uint32_t one = 1;
    opal_convertor_t convertor;
    OBJ_CONSTRUCT(&convertor, opal_convertor_t);
    const bool ok = (packs ? opal_convertor_copy_and_prepare_for_send
                           : opal_convertor_copy_and_prepare_for_recv)(
                        ompi_mpi_local_convertor, &part.type->super, part.count, part.address, 0,
                        &convertor) == OPAL_SUCCESS &&
                    (packs ? opal_convertor_pack : opal_convertor_unpack)(&convertor, &packed, &one,
                                                                          &bytes) == 1;
    OBJ_DESTRUCT(&convertor);
    return ok || FAIL("Open MPI could not %s the datatype", packs ? "pack" : "unpack");
}

static bool convert_on_gpu(const cursor_t *cursor, part_t part)
{
    const packer_t *packer = cursor->packer;
    const uint64_t alignment = packer->typemaps->alignment | (uintptr_t)part.address |
                               (uintptr_t)cursor->packed | WIDEST_WORD;
    const repacking_t task = {.loops = (uintptr_t)packer->device_loops,
                              .elements = (uintptr_t)part.address,
                              .packed = (uintptr_t)cursor->packed,
                              .bytes = part.count * type_bytes(part.type),
                              .root = packer->typemaps->roots[part.index],
                              .width = (uint32_t)(alignment & -alignment),
                              .unpacks = cursor->direction == UNPACK,
                              .keeps_gaps = packer->argument->padded};
    return stream_repack(packer->stream, &task);
}

bool repack(const packer_t *packer, direction_t direction, stretch_t stretch, char *packed)
{
    parts_t parts = parts_within(packer->argument, stretch);
    bool ok = true;
    for (part_t part; ok && parts_next(&parts, &part);) {
        cursor_t cursor = {packer, direction, packed + part.offset};
        part.address = displaced(part.address, packer->shift);
        if (part_is_dense(part)) {
            ok = copy_run(&cursor, part_first_byte(part), part.count * type_bytes(part.type));
        } else if (packer->stream == NULL) {
            ok = convert_on_host(&cursor, part);
        } else if (packer->argument->scattered) {
            ok = part_for_each_run(part, copy_run, &cursor); /* no kernel reaches all of it */
        } else {
            ok = convert_on_gpu(&cursor, part);
        }
    }
    return ok;
}
