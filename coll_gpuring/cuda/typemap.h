/* The argument of the kernel that packs and unpacks derived datatypes. */
#ifndef GPURING_CUDA_TYPEMAP_H
#define GPURING_CUDA_TYPEMAP_H

#include <stdint.h>

/*
 * A datatype is a tree of loops. Each round of a loop has `bytes` of data: one run of memory in a
 * leaf, and otherwise all rounds of its children, one child after the other.
 */
typedef struct {
    uint64_t offset; /* of its first round, in the data of one round of its parent */
    uint64_t bytes;
    int64_t displacement, stride; /* in memory */
    uint32_t first_child, children;
} typemap_loop_t;

typedef struct {
    uint64_t loops, elements, packed; /* addresses */
    uint64_t first, bytes; /* of the data; `packed` is where the very first byte would lie */
    uint32_t root;
    uint32_t width; /* a power of two up to 16 that divides every address, length and stride */
    uint32_t unpacks;
    uint32_t keeps_gaps; /* the packed copy is laid out like the elements */
} repacking_t;

#endif
