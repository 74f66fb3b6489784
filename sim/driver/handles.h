/* Handles are numbers, not pointers, so that a stale or made-up one is refused, never followed. */
#ifndef SIM_DRIVER_HANDLES_H
#define SIM_DRIVER_HANDLES_H

#include <stddef.h>

typedef enum {
    OBJECT_CONTEXT,
    OBJECT_STREAM,
    OBJECT_EVENT,
    OBJECT_MODULE,
    OBJECT_FUNCTION,
    OBJECT_POOL,
    OBJECT_PHYSICAL,
    OBJECT_GRAPH,
    OBJECT_EXECUTABLE_GRAPH,
} object_kind_t;

/* The first member of everything that has a handle. */
typedef struct {
    object_kind_t kind;
    void *handle;
    struct context *context; /* the owner; NULL in a context, pool, graph or physical memory */
} object_t;

/* A zeroed object of `size` bytes, or NULL. */
void *object_create(object_kind_t kind, size_t size, struct context *owner);
void *object_find(object_kind_t kind, const void *handle);
void object_destroy(object_t *object);

/* The owner's next object of a kind, or NULL. Start the cursor at 0; objects may be destroyed. */
void *object_next(object_kind_t kind, const struct context *owner, size_t *cursor);

void objects_destroy_owned(const struct context *owner);

#endif
