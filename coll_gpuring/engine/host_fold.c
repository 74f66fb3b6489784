#include "engine/host_fold.h"

#include <math.h>

#include "cuda/batch.h"
#include "support/array.h"
#include "support/float_mode.h"

enum {
    CHUNK_BYTES = 8192, /* partial results stay in the first-level cache */
    CACHE_LINE_BYTES = 64,
};

/*
 * Each loop is compiled once per instruction set, and found through a table. target_clones would
 * need ifuncs, whose resolvers run before a sanitizer is ready, and would let no test choose.
 */
#define TARGET_BASELINE
#ifdef __x86_64__
#define TARGET_AVX2 __attribute__((target("avx2")))
#define TARGET_AVX512 __attribute__((target("avx512f,avx512bw,avx512dq,avx512vl")))
#define FOR_EACH_SIMD(X, ...) X(BASELINE, __VA_ARGS__) X(AVX2, __VA_ARGS__) X(AVX512, __VA_ARGS__)
#else
#define FOR_EACH_SIMD(X, ...) X(BASELINE, __VA_ARGS__)
#endif

simd_t host_widest_simd(void)
{
#ifdef __x86_64__
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
        return SIMD_AVX512;
    }
    if (__builtin_cpu_supports("avx2")) {
        return SIMD_AVX2;
    }
#endif
    return SIMD_BASELINE;
}

/* Not every loop can be vectorised: SSE2, for one, cannot compare 64-bit integers. */
#ifdef __clang__
#pragma clang diagnostic ignored "-Wpass-failed"
#endif

/* A type through which elements are read and written wherever they lie. */
/* clang-format off */
#define UNALIGNED(T) struct __attribute__((packed, may_alias)) { T value; }
/* clang-format on */

typedef void pairwise_fn(char *result, const char *left, const char *right, size_t bytes);

/* `result` may be an operand, but never overlaps one in part, so iterations are independent. */
#define DEFINE_PAIRWISE(simd, name, T)                                                        \
    TARGET_##simd static void pairwise_##name##_##T##_##simd(char *result, const char *left,  \
                                                             const char *right, size_t bytes) \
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

#define DEFINE_CONVERSION(simd, To, From)                                                   \
    TARGET_##simd static void convert_##From##_to_##To##_##simd(char *to, const char *from, \
                                                                size_t count)               \
    {                                                                                       \
        typedef UNALIGNED(To) to_t;                                                         \
        typedef UNALIGNED(From) from_t;                                                     \
        _Pragma("omp simd") for (size_t i = 0; i < count; i++)                              \
        {                                                                                   \
            ((to_t *)to)[i].value = To##_from_##From(((const from_t *)from)[i].value);      \
        }                                                                                   \
    }

typedef void divide_fn(char *sums, size_t bytes, unsigned divisor);

#define DEFINE_DIVISION(simd, T)                                                                  \
    TARGET_##simd static void divide_all_##T##_##simd(char *sums, size_t bytes, unsigned divisor) \
    {                                                                                             \
        typedef UNALIGNED(T) element_t;                                                           \
        const size_t count = bytes / sizeof(T);                                                   \
        _Pragma("omp simd") for (size_t i = 0; i < count; i++)                                    \
        {                                                                                         \
            ((element_t *)sums)[i].value = divide_##T(((element_t *)sums)[i].value, (T)divisor);  \
        }                                                                                         \
    }

/* As divide_f32, whose test for a NaN would keep the rounding to fp16 from being vectorised. */
static inline f32 divide_without_branch(f32 sum, f32 divisor)
{
    const f32 quotient = sum / divisor;
    return f32_from_bits(
        choose_bits(isnan(quotient), bits_of_f32(canonical_f32(NAN)), bits_of_f32(quotient)));
}

/* A weighted mean's passes convert too, which saves a pass over each source. */
typedef struct {
    void (*start)(f32 *sums, const char *from, size_t count, f32 factor);
    void (*add)(f32 *sums, const char *from, size_t count, f32 factor);
    void (*finish)(char *to, const f32 *sums, size_t count, f32 divisor);
} mean_t;

#define DEFINE_MEAN(simd, name, T)                                                                \
    TARGET_##simd static void start_mean_##T##_##simd(f32 *sums, const char *from, size_t count,  \
                                                      f32 factor)                                 \
    {                                                                                             \
        typedef UNALIGNED(T) element_t;                                                           \
        _Pragma("omp simd") for (size_t i = 0; i < count; i++)                                    \
        {                                                                                         \
            sums[i] = f32_from_##T(((const element_t *)from)[i].value) * factor;                  \
        }                                                                                         \
    }                                                                                             \
    TARGET_##simd static void add_to_mean_##T##_##simd(f32 *sums, const char *from, size_t count, \
                                                       f32 factor)                                \
    {                                                                                             \
        typedef UNALIGNED(T) element_t;                                                           \
        _Pragma("omp simd") for (size_t i = 0; i < count; i++)                                    \
        {                                                                                         \
            sums[i] += f32_from_##T(((const element_t *)from)[i].value) * factor;                 \
        }                                                                                         \
    }                                                                                             \
    TARGET_##simd static void finish_mean_##T##_##simd(char *to, const f32 *sums, size_t count,   \
                                                       f32 divisor)                               \
    {                                                                                             \
        typedef UNALIGNED(T) element_t;                                                           \
        _Pragma("omp simd") for (size_t i = 0; i < count; i++)                                    \
        {                                                                                         \
            ((element_t *)to)[i].value = T##_from_f32(divide_without_branch(sums[i], divisor));   \
        }                                                                                         \
    }

#define DEFINE_MEAN_VARIANTS(name, T) FOR_EACH_SIMD(DEFINE_MEAN, name, T)
FOR_EACH_HALF_AVERAGE(DEFINE_MEAN_VARIANTS)
#define DEFINE_PAIRWISE_VARIANTS(name, T) FOR_EACH_SIMD(DEFINE_PAIRWISE, name, T)
FOR_EACH_DIRECT_REDUCTION(DEFINE_PAIRWISE_VARIANTS)
FOR_EACH_SIMD(DEFINE_DIVISION, f32)
FOR_EACH_SIMD(DEFINE_DIVISION, f64)
FOR_EACH_SIMD(DEFINE_CONVERSION, f32, fp16)
FOR_EACH_SIMD(DEFINE_CONVERSION, fp16, f32)
FOR_EACH_SIMD(DEFINE_CONVERSION, f32, bf16)
FOR_EACH_SIMD(DEFINE_CONVERSION, bf16, f32)

typedef struct {
    pairwise_fn *apply;
    convert_fn *widen, *round; /* only for half precision */
    divide_fn *divide;         /* only for an average */
    mean_t mean;               /* instead of all those, for a weighted one */
} method_t;

#define DIRECT_METHOD(simd, name, T) \
    [SIMD_##simd][REDUCTION_##name##_##T] = {.apply = pairwise_##name##_##T##_##simd},
#define HALF_CONVERSIONS(simd, T) \
    .widen = convert_##T##_to_f32_##simd, .round = convert_f32_to_##T##_##simd
#define HALF_METHOD(simd, name, T) \
    [SIMD_##                       \
        simd][REDUCTION_##name##_##T] = {pairwise_##name##_f32_##simd, HALF_CONVERSIONS(simd, T)},
#define DIRECT_AVERAGE(simd, name, T)                                   \
    [SIMD_##simd][REDUCTION_##name##_##T] = {pairwise_sum_##T##_##simd, \
                                             .divide = divide_all_##T##_##simd},
#define HALF_AVERAGE(simd, name, T)           \
    [SIMD_##simd][REDUCTION_##name##_##T] = { \
        .mean = {start_mean_##T##_##simd, add_to_mean_##T##_##simd, finish_mean_##T##_##simd}},
#define DIRECT_METHODS(name, T) FOR_EACH_SIMD(DIRECT_METHOD, name, T)
#define HALF_METHODS(name, T) FOR_EACH_SIMD(HALF_METHOD, name, T)
#define DIRECT_AVERAGES(name, T) FOR_EACH_SIMD(DIRECT_AVERAGE, name, T)
#define HALF_AVERAGES(name, T) FOR_EACH_SIMD(HALF_AVERAGE, name, T)

/* clang-format off */
static const method_t methods[][REDUCTION_COUNT] = {
    FOR_EACH_DIRECT_REDUCTION(DIRECT_METHODS) FOR_EACH_HALF_REDUCTION(HALF_METHODS)
    FOR_EACH_DIRECT_AVERAGE(DIRECT_AVERAGES) FOR_EACH_HALF_AVERAGE(HALF_AVERAGES)};
/* clang-format on */

/* Into the first destination, which is written last because it may be any of the sources. */
static void reduce_chunk(const method_t *method, const fold_t *fold, size_t offset, size_t bytes)
{
    _Alignas(CACHE_LINE_BYTES) char partial[CHUNK_BYTES];
    const char *left = (const char *)fold->from[0] + offset;
    for (int i = 1; i < fold->sources; i++) {
        char *result = i == fold->sources - 1 ? (char *)fold->to[0] + offset : partial;
        method->apply(result, left, (const char *)fold->from[i] + offset, bytes);
        left = result;
    }
    if (fold->divisor > 0) {
        method->divide((char *)fold->to[0] + offset, bytes, fold->divisor);
    }
}

static void reduce_half_chunk(const method_t *method, const fold_t *fold, size_t offset,
                              size_t bytes)
{
    _Alignas(CACHE_LINE_BYTES) char partial[CHUNK_BYTES / sizeof(u16) * sizeof(f32)];
    _Alignas(CACHE_LINE_BYTES) char operand[sizeof partial];
    const size_t count = bytes / sizeof(u16);
    method->widen(partial, (const char *)fold->from[0] + offset, count);
    for (int i = 1; i < fold->sources; i++) {
        method->widen(operand, (const char *)fold->from[i] + offset, count);
        method->apply(partial, partial, operand, count * sizeof(f32));
    }
    method->round((char *)fold->to[0] + offset, partial, count);
}

static void reduce_weighted_chunk(const mean_t *mean, const fold_t *fold, size_t offset,
                                  size_t bytes)
{
    _Alignas(CACHE_LINE_BYTES) f32 sums[CHUNK_BYTES / sizeof(u16)];
    f32 factors[BATCH_ROW_SOURCES];
    assert(fold->sources > 1 && fold->sources <= LENGTH(factors));
    const f32 divisor = fold_factors(fold, factors);
    const size_t count = bytes / sizeof(u16);
    mean->start(sums, (const char *)fold->from[0] + offset, count, factors[0]);
    for (int i = 1; i < fold->sources; i++) {
        mean->add(sums, (const char *)fold->from[i] + offset, count, factors[i]);
    }
    mean->finish((char *)fold->to[0] + offset, sums, count, divisor);
}

/* From `source` to the destinations from `first` on. */
static void replicate(const fold_t *fold, int first, const char *source, size_t offset,
                      size_t bytes)
{
    for (int i = first; i < fold->destinations; i++) {
        memcpy((char *)fold->to[i] + offset, source + offset, bytes);
    }
}

/* A short first chunk lets the later ones' stores straddle no cache lines. It splits no element. */
static size_t first_chunk_bytes(const fold_t *fold)
{
    const size_t to_boundary = -(uintptr_t)fold->to[0] % CACHE_LINE_BYTES;
    return to_boundary > 0 && to_boundary % sizeof(complex_f64) == 0 ? to_boundary : CHUNK_BYTES;
}

__attribute__((noinline)) static void reduce(const method_t *method, const fold_t *fold)
{
    size_t chunk = first_chunk_bytes(fold);
    for (size_t offset = 0; offset < fold->bytes; offset += chunk, chunk = CHUNK_BYTES) {
        const size_t bytes = MIN(fold->bytes - offset, chunk);
        if (method->mean.start != NULL) {
            reduce_weighted_chunk(&method->mean, fold, offset, bytes);
        } else if (method->widen != NULL) {
            reduce_half_chunk(method, fold, offset, bytes);
        } else {
            reduce_chunk(method, fold, offset, bytes);
        }
        replicate(fold, 1, fold->to[0], offset, bytes);
    }
}

/* Such a fold needs no chunks, whose set-up would take longer than its few elements. */
static bool is_one_short_step(const method_t *method, const fold_t *fold)
{
    return fold->sources == 2 && fold->destinations == 1 && fold->bytes <= CHUNK_BYTES &&
           fold->divisor == 0 && method->widen == NULL && method->apply != NULL;
}

void host_fold_with(simd_t simd, reduction_t reduction, const fold_t *fold)
{
    if (fold->sources > 1) {
        const float_mode_t programs = float_mode_enter_default();
        const method_t *method = &methods[simd][reduction];
        if (is_one_short_step(method, fold)) {
            method->apply(fold->to[0], fold->from[0], fold->from[1], fold->bytes);
        } else {
            reduce(method, fold);
        }
        float_mode_restore(programs);
    } else {
        replicate(fold, 0, fold->from[0], 0, fold->bytes);
    }
}

void host_fold(reduction_t reduction, const fold_t *fold)
{
    host_fold_with(host_widest_simd(), reduction, fold);
}
