#include "transport/process_state.h"

#include <errno.h>
#include <pthread.h>
#include <unistd.h>

#include "support/array.h"
#include "support/error.h"

static size_t length_of(char *const *variables)
{
    size_t length = 0;
    while (variables != NULL && variables[length] != NULL) {
        length++;
    }
    return length;
}

/*
 * setenv could free the array under another thread's getenv. So the process gets another array,
 * which for the same reason must stay for a while. getenv takes the first of two equal names.
 */
static char **extend_environment(char *const *forced, char *const *defaults)
{
    char *const *parts[] = {forced, environ, defaults};
    const size_t lengths[] = {length_of(forced), length_of(environ), length_of(defaults)};
    char **extended = allocate(lengths[0] + lengths[1] + lengths[2] + 1, sizeof *extended);
    char **next = extended;
    for (int part = 0; extended != NULL && part < LENGTH(parts); part++) {
        for (size_t i = 0; i < lengths[part]; i++) {
            *next++ = parts[part][i];
        }
    }
    return extended;
}

/* A fault cannot be put off, and blocking its signal would only bypass the handler. */
static bool block_signals(process_state_t *state)
{
    static const int faults[] = {SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    sigset_t blocked;
    bool ok = sigfillset(&blocked) == 0;
    for (int i = 0; ok && i < LENGTH(faults); i++) {
        ok = sigdelset(&blocked, faults[i]) == 0;
    }
    return ok && sigaltstack(NULL, &state->signal_stack) == 0 &&
           pthread_sigmask(SIG_BLOCK, &blocked, &state->signal_mask) == 0;
}

bool process_state_set_aside(process_state_t *state, char *const *forced, char *const *defaults)
{
    *state = (process_state_t){.environment = environ};
    if (forced != NULL) {
        state->own_environment = extend_environment(forced, defaults);
        if (state->own_environment == NULL) {
            return false;
        }
    }
    state->plain_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    if (state->plain_locale == (locale_t)0) {
        free(state->own_environment);
        return FAIL("the C locale could not be made: %s", strerror(errno));
    }
    if (!block_signals(state)) {
        free(state->own_environment);
        freelocale(state->plain_locale);
        return FAIL("signals could not be blocked while UCX starts");
    }
    state->locale = uselocale(state->plain_locale);
    if (state->own_environment != NULL) {
        environ = state->own_environment;
    }
    return true;
}

bool process_state_restore(const process_state_t *state)
{
    /* Another thread's setenv may have freed the old array meanwhile. */
    if (state->own_environment != NULL && environ == state->own_environment) {
        environ = state->environment;
    }
    const bool has_locale = uselocale(state->locale) != (locale_t)0;
    freelocale(state->plain_locale);
    /* Nobody can have replaced a stack that the thread is running on. */
    const bool has_stack = (state->signal_stack.ss_flags & SS_ONSTACK) != 0 ||
                           sigaltstack(&state->signal_stack, NULL) == 0;
    if (pthread_sigmask(SIG_SETMASK, &state->signal_mask, NULL) != 0 || !has_locale || !has_stack) {
        return FAIL("the thread's locale or signals could not be restored after UCX had started");
    }
    return true;
}

bool start_own_thread(pthread_t *thread, const char *name, void *(*run)(void *unused))
{
    process_state_t programs;
    if (!block_signals(&programs)) {
        return FAIL("signals could not be blocked for a new thread");
    }
    const int status = pthread_create(thread, NULL, run, NULL);
    /* It fails only for an unknown first argument. */
    (void)pthread_sigmask(SIG_SETMASK, &programs.signal_mask, NULL);
    if (status != 0) {
        return FAIL("pthread_create failed: %s", strerror(status));
    }
    (void)pthread_setname_np(*thread, name); /* only for debuggers */
    return true;
}
