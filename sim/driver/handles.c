#include "driver/handles.h"

#include "driver/call.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* A handle is a serial number, never repeated, above the index of a slot. */
enum {
    SLOT_BITS = 24,
    MAX_SLOTS = 1 << SLOT_BITS,
};

static object_t **slots;
static size_t slot_count;
static size_t first_free; /* no slot below it is free */

static size_t slot_of(const void *handle)
{
    return (uintptr_t)handle % MAX_SLOTS;
}

static bool find_free_slot(void)
{
    while (first_free < slot_count && slots[first_free] != NULL) {
        first_free++;
    }
    if (first_free < slot_count) {
        return true;
    }
    const size_t count = slot_count == 0 ? 64 : 2 * slot_count;
    object_t **grown = count <= MAX_SLOTS ? realloc(slots, count * sizeof(object_t *)) : NULL;
    if (grown == NULL) {
        return false;
    }
    memset(grown + slot_count, 0, (count - slot_count) * sizeof(object_t *));
    slots = grown;
    slot_count = count;
    return true;
}

void *object_create(object_kind_t kind, size_t size, struct context *owner)
{
    static uintptr_t serial;
    object_t *object = find_free_slot() ? calloc(1, size) : NULL;
    if (object != NULL) {
        *object = (object_t){kind, (void *)(++serial << SLOT_BITS | first_free), owner};
        slots[first_free] = object;
        count_call();
    }
    return object;
}

void *object_find(object_kind_t kind, const void *handle)
{
    object_t *object = slot_of(handle) < slot_count ? slots[slot_of(handle)] : NULL;
    return object != NULL && object->handle == handle && object->kind == kind ? object : NULL;
}

void object_destroy(object_t *object)
{
    const size_t slot = slot_of(object->handle);
    slots[slot] = NULL;
    first_free = slot < first_free ? slot : first_free;
    free(object);
}

void *object_next(object_kind_t kind, const struct context *owner, size_t *cursor)
{
    while (*cursor < slot_count) {
        object_t *object = slots[(*cursor)++];
        if (object != NULL && object->kind == kind && object->context == owner) {
            return object;
        }
    }
    return NULL;
}

void objects_destroy_owned(const struct context *owner)
{
    for (size_t slot = 0; slot < slot_count; slot++) {
        if (slots[slot] != NULL && slots[slot]->context == owner) {
            object_destroy(slots[slot]);
        }
    }
}
