/*
 * The reduction operators, compiled both into the kernels and for the host, so that both give
 * the same bits.
 */
#ifndef GPURING_CUDA_OPERATORS_H
#define GPURING_CUDA_OPERATORS_H

#include <stdbool.h>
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

/* clang-format off */
typedef struct { u16 bits; } fp16; /* IEEE 754's binary16 */
typedef struct { u16 bits; } bf16; /* the upper half of an f32 */

typedef struct { f32 real, imaginary; } complex_f32;
typedef struct { f64 real, imaginary; } complex_f64;

/* The pairs of MPI_MINLOC and MPI_MAXLOC. Their padding is named, so that a copy keeps it. */
typedef struct { i16 value, padding; i32 index; } i16_i32;
typedef struct { i32 value, index; } i32_i32;
typedef struct { i64 value; i32 index, padding; } i64_i32;
typedef struct { f32 value; i32 index; } f32_i32;
typedef struct { f64 value; i32 index, padding; } f64_i32;
typedef struct { f32 value, index; } f32_f32;
typedef struct { f64 value, index; } f64_f64;
/* clang-format on */

/*
 * X(operator, type) for each reduction. Signed integers need only their own min and max: in two's
 * complement the other operators are the unsigned ones, which also makes overflow wrap.
 */
/* clang-format off */
#define FOR_EACH_INTEGER_REDUCTION(X, U, I) \
    X(sum, U) X(prod, U) X(min, U) X(max, U) X(min, I) X(max, I) \
    X(land, U) X(lor, U) X(lxor, U) X(band, U) X(bor, U) X(bxor, U)
#define FOR_EACH_FLOAT_REDUCTION(X, F) X(sum, F) X(prod, F) X(min, F) X(max, F)
#define FOR_EACH_COMPLEX_REDUCTION(X, C) X(sum, C) X(prod, C)
#define FOR_EACH_PAIR_REDUCTION(X, P) X(minloc, P) X(maxloc, P)

/* These have a function <operator>_<type>. */
#define FOR_EACH_DIRECT_REDUCTION(X) \
    FOR_EACH_INTEGER_REDUCTION(X, u8, i8) FOR_EACH_INTEGER_REDUCTION(X, u16, i16) \
    FOR_EACH_INTEGER_REDUCTION(X, u32, i32) FOR_EACH_INTEGER_REDUCTION(X, u64, i64) \
    FOR_EACH_FLOAT_REDUCTION(X, f32) FOR_EACH_FLOAT_REDUCTION(X, f64) \
    FOR_EACH_COMPLEX_REDUCTION(X, complex_f32) FOR_EACH_COMPLEX_REDUCTION(X, complex_f64) \
    FOR_EACH_PAIR_REDUCTION(X, i16_i32) FOR_EACH_PAIR_REDUCTION(X, i32_i32) \
    FOR_EACH_PAIR_REDUCTION(X, i64_i32) FOR_EACH_PAIR_REDUCTION(X, f32_i32) \
    FOR_EACH_PAIR_REDUCTION(X, f64_i32) FOR_EACH_PAIR_REDUCTION(X, f32_f32) \
    FOR_EACH_PAIR_REDUCTION(X, f64_f64)

/* These widen every source, fold with <operator>_f32, and round once. libgpuring has the first. */
#define FOR_EACH_LIBRARY_REDUCTION(X) \
    X(sum, fp16) X(min, fp16) X(max, fp16) X(sum, bf16) X(min, bf16) X(max, bf16)
#define FOR_EACH_HALF_REDUCTION(X) FOR_EACH_LIBRARY_REDUCTION(X) X(prod, fp16)

/* These are sums, which the last fold divides. */
#define FOR_EACH_DIRECT_AVERAGE(X) X(avg, f32) X(avg, f64)

/* A sum could overflow in 16 bits, so every fold of these gives the weighted mean of its sources. */
#define FOR_EACH_HALF_AVERAGE(X) X(avg, fp16) X(avg, bf16)

#define FOR_EACH_REDUCTION(X) FOR_EACH_DIRECT_REDUCTION(X) FOR_EACH_HALF_REDUCTION(X) \
    FOR_EACH_DIRECT_AVERAGE(X) FOR_EACH_HALF_AVERAGE(X)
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
#define DEFINE_FLOAT_OPERATORS(F, U, QUIET_NAN)                                              \
    DEFINE_BIT_CAST(bits_of_##F, U, F)                                                       \
    DEFINE_BIT_CAST(F##_from_bits, F, U)                                                     \
    OPERATOR F canonical_##F(F x)                                                            \
    {                                                                                        \
        return x == x ? x : F##_from_bits(QUIET_NAN);                                        \
    }                                                                                        \
    OPERATOR F choose_##F(F a, F b, bool a_wins, bool b_wins, U bits_if_equal)               \
    {                                                                                        \
        if (a_wins || b_wins) {                                                              \
            return a_wins ? a : b;                                                           \
        }                                                                                    \
        return F##_from_bits(a == b ? bits_if_equal : (QUIET_NAN));                          \
    }                                                                                        \
    DEFINE_OPERATOR(sum, F, canonical_##F(a + b))                                            \
    DEFINE_OPERATOR(prod, F, canonical_##F((a) * (b)))                                       \
    DEFINE_OPERATOR(divide, F, canonical_##F((a) / (b)))                                     \
    DEFINE_OPERATOR(min, F, choose_##F(a, b, a < b, b < a, bits_of_##F(a) | bits_of_##F(b))) \
    DEFINE_OPERATOR(max, F, choose_##F(a, b, b < a, a < b, bits_of_##F(a) & bits_of_##F(b)))

/*
 * The textbook product. Unlike C's, it does not try to recover an infinity from two NaNs. Its terms
 * are made canonical one by one, which keeps GCC's vectoriser from recognising it: that would use
 * fused instructions, in spite of -ffp-contract=off.
 */
#define DEFINE_COMPLEX_OPERATORS(C, F)                                                  \
    OPERATOR C make_##C(F real, F imaginary)                                            \
    {                                                                                   \
        const C number = {canonical_##F(real), canonical_##F(imaginary)};               \
        return number;                                                                  \
    }                                                                                   \
    OPERATOR C sum_##C(C a, C b)                                                        \
    {                                                                                   \
        return make_##C(a.real + b.real, a.imaginary + b.imaginary);                    \
    }                                                                                   \
    OPERATOR C prod_##C(C a, C b)                                                       \
    {                                                                                   \
        return make_##C(prod_##F(a.real, b.real) - prod_##F(a.imaginary, b.imaginary),  \
                        prod_##F(a.real, b.imaginary) + prod_##F(a.imaginary, b.real)); \
    }

/* The value is min's or max's, and the index is the lowest of the operands that attain it. */
#define DEFINE_LOCATION_OPERATOR(name, V, I, attains)          \
    OPERATOR V##_##I name##loc_##V##_##I(V##_##I a, V##_##I b) \
    {                                                          \
        const V extreme = name##_##V(a.value, b.value);        \
        if (!attains(a.value, extreme)) {                      \
            a.index = b.index;                                 \
        } else if (attains(b.value, extreme)) {                \
            a.index = min_##I(a.index, b.index);               \
        }                                                      \
        a.value = extreme;                                     \
        return a;                                              \
    }
#define DEFINE_PAIR_OPERATORS(V, I, attains) \
    DEFINE_LOCATION_OPERATOR(min, V, I, attains) DEFINE_LOCATION_OPERATOR(max, V, I, attains)

/* Zeros tie whatever their signs, as MPI has it. If any value is a NaN, so is the extreme. */
#define INTEGER_ATTAINS(value, extreme) ((value) == (extreme))
#define FLOAT_ATTAINS(value, extreme) ((value) == (extreme) || (value) != (value))

DEFINE_INTEGER_OPERATORS(u8, i8)
DEFINE_INTEGER_OPERATORS(u16, i16)
DEFINE_INTEGER_OPERATORS(u32, i32)
DEFINE_INTEGER_OPERATORS(u64, i64)
DEFINE_FLOAT_OPERATORS(f32, u32, 0x7fc00000U)
DEFINE_FLOAT_OPERATORS(f64, u64, 0x7ff8000000000000U)
DEFINE_COMPLEX_OPERATORS(complex_f32, f32)
DEFINE_COMPLEX_OPERATORS(complex_f64, f64)
DEFINE_PAIR_OPERATORS(i16, i32, INTEGER_ATTAINS)
DEFINE_PAIR_OPERATORS(i32, i32, INTEGER_ATTAINS)
DEFINE_PAIR_OPERATORS(i64, i32, INTEGER_ATTAINS)
DEFINE_PAIR_OPERATORS(f32, i32, FLOAT_ATTAINS)
DEFINE_PAIR_OPERATORS(f64, i32, FLOAT_ATTAINS)
DEFINE_PAIR_OPERATORS(f32, f32, FLOAT_ATTAINS)
DEFINE_PAIR_OPERATORS(f64, f64, FLOAT_ATTAINS)

/*
 * Conversions of half precision. Those from f32 round to nearest even, and are given only the
 * operators' results, so they meet no NaN but the one.
 */

/* Drops low bits. A carry runs into the exponent, which is what rounding up needs. */
OPERATOR u32 round_off(u32 bits, int dropped)
{
    return (bits + (1U << (dropped - 1)) - 1 + (bits >> dropped & 1)) >> dropped;
}

OPERATOR f32 f32_from_bf16(bf16 x)
{
    return f32_from_bits((u32)x.bits << 16);
}

OPERATOR bf16 bf16_from_f32(f32 x)
{
    const bf16 rounded = {(u16)round_off(bits_of_f32(x), 16)};
    return rounded;
}

enum {
    FP16_SIGN = 0x8000,
    FP16_LEAST_NORMAL = 0x0400,
    FP16_INFINITY = 0x7c00,
    FP16_QUIET_NAN = 0x7e00,
    FP16_DROPPED_BITS = 13,         /* of an f32's significand */
    FP16_REBIAS = (127 - 15) << 23, /* moves an exponent from fp16's bias to f32's */
};

#ifdef __CUDACC__

OPERATOR f32 f32_from_fp16(fp16 x)
{
    f32 wide;
    asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(x.bits));
    return wide;
}

OPERATOR fp16 fp16_from_f32(f32 x)
{
    u16 rounded;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(rounded) : "f"(x));
    return {x == x ? rounded : u16{FP16_QUIET_NAN}};
}

#else

/* Not a branch, which would keep compilers from vectorising the arithmetic that feeds it. */
OPERATOR u32 choose_bits(bool condition, u32 if_true, u32 if_false)
{
    return if_false ^ ((if_true ^ if_false) & -(u32)condition);
}

OPERATOR f32 f32_from_fp16(fp16 x)
{
    const i32 magnitude = x.bits & ~FP16_SIGN;
    const u32 subnormal = bits_of_f32((f32)magnitude * 0x1p-24F);
    /* A second rebias fills the exponent of an infinity or a NaN with ones. */
    const u32 normal = (magnitude << FP16_DROPPED_BITS) + FP16_REBIAS +
                       choose_bits(magnitude >= FP16_INFINITY, FP16_REBIAS, 0);
    return f32_from_bits((u32)(x.bits & FP16_SIGN) << 16 |
                         choose_bits(magnitude < FP16_LEAST_NORMAL, subnormal, normal));
}

OPERATOR fp16 fp16_from_f32(f32 x)
{
    const u32 sign = bits_of_f32(x) >> 16 & FP16_SIGN;
    const u32 bits = bits_of_f32(x) & INT32_MAX;
    const f32 magnitude = f32_from_bits(bits);
    /* The last place of 0.5 is that of fp16's subnormals, so the addition does the rounding. */
    const u32 subnormal = bits_of_f32(magnitude + 0.5F) - bits_of_f32(0.5F);
    const u32 normal = round_off(bits - FP16_REBIAS, FP16_DROPPED_BITS);
    const u32 finite = choose_bits(magnitude < 0x1p-14F, subnormal, normal);
    const u32 beyond = choose_bits(x == x, FP16_INFINITY, FP16_QUIET_NAN);
    return (fp16){(u16)(sign | choose_bits(magnitude < 0x1p16F, finite, beyond))};
}

#endif

#endif
