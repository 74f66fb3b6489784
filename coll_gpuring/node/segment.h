/*
 * The node's shared memory. Each process owns one segment, which only it writes. Its peers in the
 * node attach it read-only.
 *
 * It is System V memory that is marked for removal as soon as it is made. So it has no file, does
 * not depend on the size of /dev/shm, and goes with the last process that has it attached, however
 * that ends. The callers hold one lock.
 */
#ifndef GPURING_NODE_SEGMENT_H
#define GPURING_NODE_SEGMENT_H

#include <stdint.h>

#include "support/array.h"

enum {
    /* Two cache lines, since x86 fetches them in pairs and some Arm CPUs have lines this long. */
    SEGMENT_ALIGNMENT = 128
};

/* What a peer needs to attach a segment. Zeroed, it names none. */
typedef struct {
    uint64_t nonce; /* in another IPC namespace, the same id may be another segment's */
    int64_t id;
} segment_name_t;

typedef struct {
    size_t offset, bytes;
} segment_part_t;

typedef struct {
    segment_name_t name;
    const char *base;
    int users;
} attachment_t;

/* The owner sets `bytes`, and zeroes the rest. The memory is made at first use. */
typedef struct {
    size_t bytes;
    char *base;
    segment_name_t name;
    bool was_refused;
    ARRAY(segment_part_t) parts; /* those that are taken, by offset */
    ARRAY(attachment_t) attachments;
} segment_t;

/* Communicators can be made without limit, so they leave an eighth of it to the pairs. */
typedef enum {
    FOR_COMMUNICATOR,
    FOR_PAIR
} segment_use_t;

/* NULL if there is no room, or no shared memory. The part holds what its last user left there. */
void *segment_take(segment_t *segment, size_t bytes, segment_use_t use);

/* Once no peer reads it any more. */
void segment_give_back(segment_t *segment, const void *part);

/* Where peers find one of its bytes. */
static inline size_t segment_offset(const segment_t *segment, const void *address)
{
    return (size_t)((const char *)address - segment->base);
}

/* Where a peer's segment begins, or NULL if it cannot be attached. Each use is counted. */
const char *segment_attach(segment_t *own, segment_name_t peers);
void segment_detach(segment_t *own, const char *base);

/* Detaches all. What peers still have attached stays readable for them. */
void segment_close(segment_t *segment);

#endif
