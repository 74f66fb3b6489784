/*
 * The reduction operators, compiled both into the kernels and for the host, so that both give
 * the same bits.
 */
#ifndef GPURING_CUDA_OPERATORS_H
#define GPURING_CUDA_OPERATORS_H

#include <stdint.h>
#include <string.h>

#ifdef __CUDACC__
#define OPERATOR static __device__ __forceinline__
#else
#define OPERATOR static inline
#endif

typedef int8_t i8;
typedef int16_t i16;
typedef int32_t i32;
typedef int64_t i64;
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef float f32;
typedef double f64;

/*
 * X(operator, type) for each reduction. Signed integers need only their own min and max: in two's
 * complement the other operators are the unsigned ones, which also makes overflow wrap.
 */
/* clang-format off */
#define FOR_EACH_INTEGER_REDUCTION(X, U, I) \
    X(sum, U) X(prod, U) X(min, U) X(max, U) X(min, I) X(max, I) \
    X(land, U) X(lor, U) X(lxor, U) X(band, U) X(bor, U) X(bxor, U)
#define FOR_EACH_FLOAT_REDUCTION(X, F) X(sum, F) X(prod, F) X(min, F) X(max, F)
#define FOR_EACH_REDUCTION(X) \
    FOR_EACH_INTEGER_REDUCTION(X, u8, i8) FOR_EACH_INTEGER_REDUCTION(X, u16, i16) \
    FOR_EACH_INTEGER_REDUCTION(X, u32, i32) FOR_EACH_INTEGER_REDUCTION(X, u64, i64) \
    FOR_EACH_FLOAT_REDUCTION(X, f32) FOR_EACH_FLOAT_REDUCTION(X, f64)
/* clang-format on */

#define DEFINE_OPERATOR(name, T, result) \
    OPERATOR T name##_##T(T a, T b)      \
    {                                    \
        return (T)(result);              \
    }

/* The 1U keeps narrow operands from being promoted to int, whose overflow is undefined. */
#define DEFINE_INTEGER_OPERATORS(U, I)     \
    DEFINE_OPERATOR(sum, U, a + b)         \
    DEFINE_OPERATOR(prod, U, 1U * a * b)   \
    DEFINE_OPERATOR(min, U, a < b ? a : b) \
    DEFINE_OPERATOR(max, U, a > b ? a : b) \
    DEFINE_OPERATOR(min, I, a < b ? a : b) \
    DEFINE_OPERATOR(max, I, a > b ? a : b) \
    DEFINE_OPERATOR(land, U, !!a & !!b)    \
    DEFINE_OPERATOR(lor, U, !!a | !!b)     \
    DEFINE_OPERATOR(lxor, U, !!a ^ !!b)    \
    DEFINE_OPERATOR(band, U, (a) & (b))    \
    DEFINE_OPERATOR(bor, U, a | b)         \
    DEFINE_OPERATOR(bxor, U, a ^ b)

#define DEFINE_BIT_CAST(name, To, From) \
    OPERATOR To name(From from)         \
    {                                   \
        To to;                          \
        memcpy(&to, &from, sizeof to);  \
        return to;                      \
    }

/*
 * CPUs and GPUs disagree on the payload of a NaN, so every NaN result becomes the one quiet NaN.
 * min and max are IEEE 754-2019's minimum and maximum: a NaN wins, and -0 is below +0. Operands
 * that compare equal differ at most in the sign of zero, which a bitwise operation settles.
 */
#define DEFINE_FLOAT_OPERATORS(F, U, QUIET_NAN)                               \
    DEFINE_BIT_CAST(bits_of_##F, U, F)                                        \
    DEFINE_BIT_CAST(F##_from_bits, F, U)                                      \
    OPERATOR F canonical_##F(F x)                                             \
    {                                                                         \
        return x == x ? x : F##_from_bits(QUIET_NAN);                         \
    }                                                                         \
    OPERATOR F tie_##F(F a, F b, U bits_if_equal)                             \
    {                                                                         \
        return F##_from_bits(a == b ? bits_if_equal : (QUIET_NAN));           \
    }                                                                         \
    DEFINE_OPERATOR(sum, F, canonical_##F(a + b))                             \
    DEFINE_OPERATOR(prod, F, canonical_##F((a) * (b)))                        \
    DEFINE_OPERATOR(min, F,                                                   \
                    a < b   ? a                                               \
                    : b < a ? b                                               \
                            : tie_##F(a, b, bits_of_##F(a) | bits_of_##F(b))) \
    DEFINE_OPERATOR(max, F, a > b ? a : b > a ? b : tie_##F(a, b, bits_of_##F(a) & bits_of_##F(b)))

DEFINE_INTEGER_OPERATORS(u8, i8)
DEFINE_INTEGER_OPERATORS(u16, i16)
DEFINE_INTEGER_OPERATORS(u32, i32)
DEFINE_INTEGER_OPERATORS(u64, i64)
DEFINE_FLOAT_OPERATORS(f32, u32, 0x7fc00000U)
DEFINE_FLOAT_OPERATORS(f64, u64, 0x7ff8000000000000U)

#endif
