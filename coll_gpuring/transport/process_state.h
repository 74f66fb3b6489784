/* The application's settings that UCX would change or trip over, set aside while UCX runs. */
#ifndef GPURING_TRANSPORT_PROCESS_STATE_H
#define GPURING_TRANSPORT_PROCESS_STATE_H

#include <locale.h>
#include <pthread.h>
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

/* A thread inherits its creator's signal mask, and gpuring's must take none of the program's. */
bool start_own_thread(pthread_t *thread, const char *name, void *(*run)(void *unused));

#endif
