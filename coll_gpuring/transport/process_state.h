/* The application's settings that UCX would change or trip over, set aside while UCX runs. */
#ifndef GPURING_TRANSPORT_PROCESS_STATE_H
#define GPURING_TRANSPORT_PROCESS_STATE_H

#include <fenv.h>
#include <locale.h>
#include <signal.h>
#include <stdbool.h>

typedef struct {
    locale_t locale, plain_locale;
    sigset_t signal_mask;
    stack_t signal_stack;
    char **environment, **own_environment;
} process_state_t;

/*
 * For loading and starting UCX. The thread gets the C locale, in which UCX's numbers are written,
 * and blocks signals, so that the threads that UCX makes never take the application's.
 *
 * `forced` and `defaults` are lists of NAME=VALUE that end with NULL, or are both NULL. They join
 * the environment, and only the first replace its values. The caller then frees `own_environment`,
 * once no other thread's getenv can still be reading it.
 */
bool process_state_set_aside(process_state_t *state, char *const *forced, char *const *defaults);
bool process_state_restore(const process_state_t *state);

/*
 * For every use of UCX, which overflows and divides by zero when it rates a new peer or protocol.
 * The thread's traps are masked, and it later gets them and its flags back. Its rounding mode
 * stays, since reductions on the host follow it, as Open MPI's do.
 */
#ifdef __x86_64__

#include <xmmintrin.h>

/* <fenv.h> would spend most of its time on the x87 unit, which only long double uses. */
typedef unsigned float_state_t;

static inline void float_state_set_aside(float_state_t *state)
{
    *state = _mm_getcsr();
    if ((*state & _MM_MASK_MASK) != _MM_MASK_MASK) {
        _mm_setcsr(*state | _MM_MASK_MASK);
    }
}

static inline void float_state_restore(const float_state_t *state)
{
    if (_mm_getcsr() != *state) {
        _mm_setcsr(*state);
    }
}

#else

typedef fenv_t float_state_t;

/* Masking traps cannot fail, nor can a return to an earlier environment. */
static inline void float_state_set_aside(float_state_t *state)
{
    (void)feholdexcept(state);
}

static inline void float_state_restore(const float_state_t *state)
{
    (void)fesetenv(state);
}

#endif

#endif
