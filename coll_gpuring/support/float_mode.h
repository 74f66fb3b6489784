/*
 * Runs gpuring's code in IEEE 754's default mode, whatever the program has set: results round to
 * nearest, subnormals are kept, and nothing traps. The thread then gets its mode and its flags
 * back.
 *
 * Reductions need it to give a kernel's bits, and the cost model to choose alike on all ranks. UCX
 * needs it because it overflows and divides by zero when it rates a new peer or protocol.
 */
#ifndef GPURING_SUPPORT_FLOAT_MODE_H
#define GPURING_SUPPORT_FLOAT_MODE_H

#include <fenv.h>

/* For long double too. Neither can fail: one mode is the default, and the other was in force. */
static inline fenv_t float_environment_enter_default(void)
{
    fenv_t programs;
    (void)fegetenv(&programs);
    (void)fesetenv(FE_DFL_ENV);
    return programs;
}

static inline void float_environment_restore(fenv_t programs)
{
    (void)fesetenv(&programs);
}

/* For float and double alone. On x86-64, <fenv.h> spends most of its time on the x87 unit. */
#ifdef __x86_64__

#include <xmmintrin.h>

typedef unsigned float_mode_t;

static inline float_mode_t float_mode_enter_default(void)
{
    const float_mode_t programs = _mm_getcsr();
    const unsigned default_mode = _MM_MASK_MASK | (programs & _MM_EXCEPT_MASK);
    if (programs != default_mode) {
        _mm_setcsr(default_mode);
    }
    return programs;
}

static inline void float_mode_restore(float_mode_t programs)
{
    if (_mm_getcsr() != programs) {
        _mm_setcsr(programs);
    }
}

#else

typedef fenv_t float_mode_t;
#define float_mode_enter_default float_environment_enter_default
#define float_mode_restore float_environment_restore

#endif

#endif
