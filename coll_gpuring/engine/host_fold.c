#include "engine/host_fold.h"

#include "support/array.h"

/* Partial results stay in the first-level cache. */
enum {
    CHUNK_BYTES = 8192
};

/* A type through which elements are read and written wherever they lie. */
/* clang-format off */
#define UNALIGNED(T) struct __attribute__((packed, may_alias)) { T value; }
/* clang-format on */

typedef void pairwise_fn(char *result, const char *left, const char *right, size_t bytes);

/* `result` may be an operand, but never overlaps one in part, so iterations are independent. */
#define DEFINE_PAIRWISE(name, T)                                                              \
    static void pairwise_##name##_##T(char *result, const char *left, const char *right,      \
                                      size_t bytes)                                           \
    {                                                                                         \
        typedef UNALIGNED(T) element_t;                                                       \
        const size_t count = bytes / sizeof(T);                                               \
        _Pragma("omp simd") for (size_t i = 0; i < count; i++)                                \
        {                                                                                     \
            ((element_t *)result)[i].value = name##_##T(((const element_t *)left)[i].value,   \
                                                        ((const element_t *)right)[i].value); \
        }                                                                                     \
    }

typedef void convert_fn(char *to, const char *from, size_t count);

#define DEFINE_CONVERSION(To, From)                                                    \
    static void convert_##From##_to_##To(char *to, const char *from, size_t count)     \
    {                                                                                  \
        typedef UNALIGNED(To) to_t;                                                    \
        typedef UNALIGNED(From) from_t;                                                \
        _Pragma("omp simd") for (size_t i = 0; i < count; i++)                         \
        {                                                                              \
            ((to_t *)to)[i].value = To##_from_##From(((const from_t *)from)[i].value); \
        }                                                                              \
    }

FOR_EACH_DIRECT_REDUCTION(DEFINE_PAIRWISE)
DEFINE_CONVERSION(f32, fp16)
DEFINE_CONVERSION(fp16, f32)
DEFINE_CONVERSION(f32, bf16)
DEFINE_CONVERSION(bf16, f32)

typedef struct {
    pairwise_fn *apply;
    convert_fn *widen, *round; /* only for half precision */
} method_t;

#define DIRECT_METHOD(name, T) [REDUCTION_##name##_##T] = {.apply = pairwise_##name##_##T},
#define HALF_METHOD(name, T) \
    [REDUCTION_##name##_##T] = {pairwise_##name##_f32, convert_##T##_to_f32, convert_f32_to_##T},

static const method_t methods[] = {FOR_EACH_DIRECT_REDUCTION(DIRECT_METHOD)
                                       FOR_EACH_HALF_REDUCTION(HALF_METHOD)};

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

static void reduce_half_chunk(const method_t *method, const fold_t *fold, size_t offset,
                              size_t bytes)
{
    _Alignas(64) char partial[CHUNK_BYTES / sizeof(u16) * sizeof(f32)];
    _Alignas(64) char operand[sizeof partial];
    const size_t count = bytes / sizeof(u16);
    method->widen(partial, (const char *)fold->from[0] + offset, count);
    for (int i = 1; i < fold->sources; i++) {
        method->widen(operand, (const char *)fold->from[i] + offset, count);
        method->apply(partial, partial, operand, count * sizeof(f32));
    }
    method->round((char *)fold->to[0] + offset, partial, count);
}

void host_fold(reduction_t reduction, const fold_t *fold)
{
    const bool reduces = fold->sources > 1;
    for (size_t offset = 0; reduces && offset < fold->bytes; offset += CHUNK_BYTES) {
        const method_t *method = &methods[reduction];
        const size_t bytes = LESSER(fold->bytes - offset, CHUNK_BYTES);
        if (method->widen != NULL) {
            reduce_half_chunk(method, fold, offset, bytes);
        } else {
            reduce_chunk(method->apply, fold, offset, bytes);
        }
    }
    for (int i = reduces; i < fold->destinations; i++) {
        memcpy(fold->to[i], reduces ? fold->to[0] : fold->from[0], fold->bytes);
    }
}
