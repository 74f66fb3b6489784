/* The types and operations that translated kernels are written in. Registers hold bits. */
#ifndef SIM_TRANSLATOR_PRELUDE_H
#define SIM_TRANSLATOR_PRELUDE_H

#include "driver/kernel.h"

#include <math.h>
#include <stdbool.h>

typedef bool pred;
typedef int8_t s8;
typedef int16_t s16;
typedef int32_t s32;
typedef int64_t s64;
typedef __int128 s128;
typedef uint8_t u8;
typedef uint16_t u16;
typedef uint32_t u32;
typedef uint64_t u64;
typedef unsigned __int128 u128;
typedef float f32;
typedef double f64;

typedef union {
    u32 bits;
    f32 value;
} f32_bits_t;

typedef union {
    u64 bits;
    f64 value;
} f64_bits_t;

static inline f32 f32_of(u32 bits)
{
    return (f32_bits_t){.bits = bits}.value;
}

static inline f64 f64_of(u64 bits)
{
    return (f64_bits_t){.bits = bits}.value;
}

/* A GPU's single-precision arithmetic has one NaN; x86 would pass an operand's payload on. */
static inline u32 f32_result(f32 value)
{
    return isnan(value) ? 0x7fffffff : (f32_bits_t){.value = value}.bits;
}

/* In double precision both pass payloads on. */
static inline u64 f64_result(f64 value)
{
    return (f64_bits_t){.value = value}.bits;
}

/* cvt.f32.f16 */
static inline f32 widen_half(u16 half)
{
    const u32 exponent = half >> 10 & 31;
    const u32 fraction = half & 1023;
    const f32 magnitude = exponent == 0    ? (f32)fraction * 0x1p-24F
                          : exponent == 31 ? (fraction == 0 ? INFINITY : NAN)
                                           : (f32)(1024 + fraction) * 0x1p-25F * (1U << exponent);
    return half >> 15 ? -magnitude : magnitude;
}

/* cvt.rn.f16.f32, which has one NaN. A significand that rounds up carries into the exponent. */
static inline u16 round_to_half(u32 single)
{
    const u16 sign = single >> 16 & 0x8000;
    const int exponent = (int)(single >> 23 & 255) - 127;
    if (exponent < -25 || exponent > 15) {
        return isnan(f32_of(single)) ? 0x7fff : sign | (exponent > 15 ? 0x7c00 : 0);
    }
    const int scale = exponent < -14 ? -14 : exponent;
    const int dropped = 13 + scale - exponent;
    const u32 significand = (single & 0x7fffff) | 0x800000;
    const u32 bias = (1U << (dropped - 1)) - 1 + (significand >> dropped & 1);
    return sign | (((scale + 14) << 10) + ((significand + bias) >> dropped));
}

/* div, of operands extended as their type demands. Unlike x86, a GPU never traps. */
static inline u64 divide(u64 dividend, u64 divisor, bool is_signed)
{
    if (divisor == 0) {
        return UINT64_MAX;
    }
    if (!is_signed) {
        return dividend / divisor;
    }
    return (s64)divisor == -1 ? -dividend : (u64)((s64)dividend / (s64)divisor);
}

/* prmt: each nibble of the selector picks a byte of b:a, or with its top bit, that byte's sign. */
static inline u32 permute_one(u64 bytes, u32 nibble)
{
    const s8 byte = (s8)(bytes >> 8 * (nibble & 7));
    return (u8)(nibble & 8 ? byte >> 7 : byte);
}

static inline __attribute__((always_inline)) u32 permute(u32 a, u32 b, u32 selector)
{
    const u64 bytes = (u64)b << 32 | a;
    return permute_one(bytes, selector) | permute_one(bytes, selector >> 4) << 8 |
           permute_one(bytes, selector >> 8) << 16 | permute_one(bytes, selector >> 12) << 24;
}

static inline u64 low_bits(u32 count)
{
    return count >= 64 ? UINT64_MAX : (UINT64_C(1) << count) - 1;
}

/* bfe. The value comes extended to 128 bits, as its type demands. */
static inline u64 extract_field(s128 value, bool is_signed, u8 start, u8 length)
{
    const u64 field = (u64)(value >> (start < 64 ? start : 64));
    const bool negative = is_signed && length > 0 && (field >> (length < 64 ? length - 1 : 63) & 1);
    return negative ? field | ~low_bits(length) : field & low_bits(length);
}

/* bfi */
static inline u64 insert_field(u64 field, u64 base, u8 start, u8 length)
{
    const u64 mask = start < 64 ? low_bits(length) << start : 0;
    return (base & ~mask) | (field << (start & 63) & mask);
}

#endif
