#include "float_mode.h"

#include <fenv.h>

#include "harness.h"

#ifdef __x86_64__
#include <xmmintrin.h>
#define FLUSHING_BITS 0x8040U
#define read_control() (_mm_getcsr() & ~_MM_EXCEPT_MASK)
#define write_control(bits) _mm_setcsr(bits)
#else
#define FLUSHING_BITS (1U << 24)
#define read_control() __builtin_aarch64_get_fpcr()
#define write_control(bits) __builtin_aarch64_set_fpcr(bits)
#endif

static _Thread_local struct {
    bool is_set;
    unsigned control;
    int rounding; /* which on x86-64 is the x87 unit's */
} expected;

void float_mode_set(unsigned mode)
{
    static const int roundings[] = {FE_TONEAREST, FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO};
    expected.rounding = roundings[(mode & (ROUND_UP | ROUND_DOWN)) / ROUND_UP];
    EXPECT(fesetenv(FE_DFL_ENV) == 0 && fesetround(expected.rounding) == 0, "no rounding modes");
    if ((mode & TRAP) != 0) {
        (void)feenableexcept(FE_INVALID | FE_OVERFLOW | FE_DIVBYZERO); /* most Arm CPUs cannot */
    }
    if ((mode & FLUSH_TO_ZERO) != 0) {
        write_control(read_control() | FLUSHING_BITS);
    }
    expected.control = read_control();
    expected.is_set = true;
}

void float_mode_check_and_reset(void)
{
    const bool is_kept = !expected.is_set ||
                         (read_control() == expected.control && fegetround() == expected.rounding);
    expected.is_set = false;
    EXPECT(fesetenv(FE_DFL_ENV) == 0 && is_kept, "the floating-point mode has changed");
}
