/* Messages that no call has taken, which show a mistake. These need the engine locked. */
#ifndef GPURING_ERRORS_STRAYS_H
#define GPURING_ERRORS_STRAYS_H

#include "state/module.h"

/* Sets the error to why no call has taken this message. */
void stray_explain(const module_t *module, const envelope_t *stray);

/* As a communicator ends: tells the user if a call that has returned was wrong. */
void strays_report(module_t *module);

/* Drops the messages that are left, which the next communicator with its context id would get. */
void strays_discard(const module_t *module);

#endif
