/* Growable arrays, and small arithmetic that every layer needs. */
#ifndef GPURING_SUPPORT_ARRAY_H
#define GPURING_SUPPORT_ARRAY_H

#include <limits.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h> /* MIN and MAX */

#include "support/error.h"

#define ALWAYS_INLINE __attribute__((always_inline)) static inline

#define LENGTH(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

typedef struct {
    size_t first, bytes;
} byte_range_t;

static inline size_t divide_up(size_t value, size_t divisor)
{
    return value / divisor + (value % divisor != 0);
}

static inline size_t round_up(size_t value, size_t multiple)
{
    return divide_up(value, multiple) * multiple;
}

/* Rounds up to three significant bits, which adds at most a quarter. */
static inline size_t size_class(size_t bytes)
{
    const int bits = bytes == 0 ? 0 : 64 - __builtin_clzll(bytes);
    return round_up(bytes, (size_t)1 << MAX(bits - 3, 0));
}

/* Binary search: leaves in `index` the first of [0, count] at which `is_before` stops holding. */
#define PARTITION_POINT(index, count, is_before)   \
    do {                                           \
        int low_ = 0;                              \
        for (int high_ = (count); low_ < high_;) { \
            (index) = low_ + (high_ - low_) / 2;   \
            if (is_before) {                       \
                low_ = (index) + 1;                \
            } else {                               \
                high_ = (index);                   \
            }                                      \
        }                                          \
        (index) = low_;                            \
    } while (0)

/* Zero-initialised, it is empty. Its owner frees `items`. */
#define ARRAY(T)      \
    struct {          \
        T *items;     \
        int count;    \
        int capacity; \
    }

#define ARRAY_CLEAR(array) (free((array).items), memset(&(array), 0, sizeof(array)))

/* NULL if it is empty. */
#define ARRAY_LAST(array) \
    ((array).count > 0 && (array).items != NULL ? &(array).items[(array).count - 1] : NULL)

/* `item` points to each in turn. The array must not grow meanwhile. */
#define ARRAY_FOR_EACH(item, array)                          \
    for (__typeof__(*(array).items) *(item) = (array).items; \
         (item) != NULL && (item) < (array).items + (array).count; (item)++)

/* Fails, with the array unchanged, if memory runs out. */
#define ARRAY_PUSH(array, ...)                                                                \
    (array_make_room(&(array).items, (array).count, &(array).capacity, sizeof *(array).items) \
         ? ((array).items[(array).count] = (__VA_ARGS__), (array).count++, true)              \
         : false)

static inline bool array_make_room(void *items_address, int count, int *capacity, size_t item_bytes)
{
    if (count < *capacity) {
        return true;
    }
    if (count > INT_MAX / 2) {
        return FAIL("a list has too many items");
    }
    const int wanted = count + count / 2 + 16;
    void *items;
    memcpy(&items, items_address, sizeof items);
    items = realloc(items, (size_t)wanted * item_bytes);
    if (items == NULL) {
        return FAIL("out of host memory for a list of %d items", wanted);
    }
    memcpy(items_address, &items, sizeof items);
    *capacity = wanted;
    return true;
}

#endif
