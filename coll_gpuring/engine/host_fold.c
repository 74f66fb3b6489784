#include "engine/host_fold.h"

#include "support/array.h"

/* Partial results stay in the first-level cache. */
enum {
    CHUNK_BYTES = 8192
};

typedef void pairwise_fn(char *result, const char *left, const char *right, size_t bytes);

/* `result` may be an operand, but never overlaps one in part, so iterations are independent. */
#define DEFINE_PAIRWISE(name, T)                                                         \
    static void pairwise_##name##_##T(char *result, const char *left, const char *right, \
                                      size_t bytes)                                      \
    {                                                                                    \
        typedef __typeof__(T) __attribute__((aligned(1), may_alias)) element_t;          \
        const size_t count = bytes / sizeof(T);                                          \
        _Pragma("omp simd") for (size_t i = 0; i < count; i++)                           \
        {                                                                                \
            ((element_t *)result)[i] =                                                   \
                name##_##T(((const element_t *)left)[i], ((const element_t *)right)[i]); \
        }                                                                                \
    }

FOR_EACH_REDUCTION(DEFINE_PAIRWISE)

#define LIST_PAIRWISE(name, T) pairwise_##name##_##T,
static pairwise_fn *const pairwise[] = {FOR_EACH_REDUCTION(LIST_PAIRWISE)};

/* Into the first destination, which is written last because it may be any of the sources. */
static void reduce_chunk(pairwise_fn *apply, const fold_t *fold, size_t offset, size_t bytes)
{
    _Alignas(64) char partial[CHUNK_BYTES];
    const char *left = (const char *)fold->from[0] + offset;
    for (int i = 1; i < fold->sources; i++) {
        char *result = i == fold->sources - 1 ? (char *)fold->to[0] + offset : partial;
        apply(result, left, (const char *)fold->from[i] + offset, bytes);
        left = result;
    }
}

void host_fold(reduction_t reduction, const fold_t *fold)
{
    const bool reduces = fold->sources > 1;
    for (size_t offset = 0; reduces && offset < fold->bytes; offset += CHUNK_BYTES) {
        reduce_chunk(pairwise[reduction], fold, offset, LESSER(fold->bytes - offset, CHUNK_BYTES));
    }
    for (int i = reduces; i < fold->destinations; i++) {
        memcpy(fold->to[i], reduces ? fold->to[0] : fold->from[0], fold->bytes);
    }
}
