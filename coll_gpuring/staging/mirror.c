#include "staging/mirror.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "support/error.h"

enum {
    WIDEST_GAP = 16 << 20, /* inside a piece, if there are several */
    LEAST_SHIFT_BITS = 26,
    MOST_SHIFT_BITS = 46
};

static bool joins(addresses_t *piece, addresses_t next)
{
    const bool is_near = piece->begin <= next.begin && next.begin <= piece->end + WIDEST_GAP;
    piece->end = is_near ? MAX(piece->end, next.end) : piece->end;
    return is_near;
}

static bool add_run(void *context, char *address, size_t bytes)
{
    mirror_t *mirror = context;
    const size_t page = (size_t)getpagesize();
    const addresses_t pages = {(uintptr_t)address / page * page,
                               round_up((uintptr_t)address + bytes, page)};
    addresses_t *last = ARRAY_LAST(mirror->pieces);
    if (last != NULL && joins(last, pages)) {
        return true;
    }
    return ARRAY_PUSH(mirror->pieces, pages);
}

static bool list_span(mirror_t *mirror, const argument_t *argument)
{
    uintptr_t lowest = UINTPTR_MAX;
    uintptr_t end = 0;
    parts_t parts = parts_of(argument);
    for (part_t part; parts_next(&parts, &part);) {
        part_widen_bounds(part, &lowest, &end);
    }
    return add_run(mirror, (char *)lowest, end - lowest);
}

static int compare_pieces(const void *a, const void *b)
{
    return COMPARE(((const addresses_t *)a)->begin, ((const addresses_t *)b)->begin);
}

static bool list_pieces(mirror_t *mirror, const argument_t *argument)
{
    mirror->pieces.count = 0;
    parts_t parts = parts_of(argument);
    for (part_t part; parts_next(&parts, &part);) {
        if (!part_for_each_run(part, add_run, mirror)) {
            return false;
        }
    }
    addresses_t *pieces = mirror->pieces.items;
    qsort(pieces, (size_t)mirror->pieces.count, sizeof *pieces, compare_pieces);
    int last = 0;
    for (int i = 1; i < mirror->pieces.count; i++) {
        if (!joins(&pieces[last], pieces[i])) {
            pieces[++last] = pieces[i];
        }
    }
    mirror->pieces.count = last + 1;
    return true;
}

static bool unmap(void *address, size_t bytes)
{
    if (munmap(address, bytes) != 0) {
        return FAIL("munmap failed: %s", strerror(errno));
    }
    return true;
}

static bool unmap_all(mirror_t *mirror)
{
    bool ok = true;
    while (mirror->mapped > 0) {
        const addresses_t piece = mirror->pieces.items[--mirror->mapped];
        ok &= unmap(displaced((char *)piece.begin, mirror->shift), piece.end - piece.begin);
    }
    return ok;
}

/* The first piece lands at the wanted shift or anywhere else, and the others must follow it. */
static bool map_all(mirror_t *mirror, ptrdiff_t wanted)
{
    for (mirror->shift = wanted; mirror->mapped < mirror->pieces.count; mirror->mapped++) {
        const addresses_t piece = mirror->pieces.items[mirror->mapped];
        const size_t bytes = piece.end - piece.begin;
        void *place = mirror->shift != 0 ? displaced((char *)piece.begin, mirror->shift) : NULL;
        void *memory = mmap(place, bytes, PROT_READ | PROT_WRITE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
        if (memory == MAP_FAILED) {
            return FAIL("mmap failed for a buffer that spans %s: %s",
                        format_bytes((double)bytes).text, strerror(errno));
        }
        if (mirror->mapped > 0 && memory != place) {
            if (!unmap(memory, bytes)) {
                return false;
            }
            return FAIL("mmap failed to find room for a buffer in %d places", mirror->pieces.count);
        }
        mirror->shift = (ptrdiff_t)((uintptr_t)memory - piece.begin);
    }
    return true;
}

/* A buffer that lies both on the heap and on a GPU spans terabytes, too many to map at once. */
static bool map_in_pieces(mirror_t *mirror)
{
    /* Far shifts first, which leave the heap and the stack room to grow. */
    for (int bits = MOST_SHIFT_BITS; bits >= LEAST_SHIFT_BITS; bits--) {
        for (ptrdiff_t sign = -1; sign <= 1; sign += 2) {
            if (map_all(mirror, sign * ((ptrdiff_t)1 << bits))) {
                return true;
            }
            if (!unmap_all(mirror)) {
                return false;
            }
        }
    }
    return false;
}

bool mirror_reserve(mirror_t *mirror, const argument_t *argument)
{
    *mirror = (mirror_t){0};
    if (!list_span(mirror, argument)) {
        return false;
    }
    if (map_all(mirror, 0)) {
        return true;
    }
    if (!list_pieces(mirror, argument)) {
        return false;
    }
    return map_in_pieces(mirror);
}

bool mirror_release(mirror_t *mirror)
{
    const bool ok = unmap_all(mirror);
    ARRAY_CLEAR(mirror->pieces);
    return ok;
}
