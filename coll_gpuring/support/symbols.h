#ifndef GPURING_SUPPORT_SYMBOLS_H
#define GPURING_SUPPORT_SYMBOLS_H

/*
 * Looks in the loaded libraries whose path contains `part`, also in those outside the global scope.
 * NULL if none has it.
 */
void *find_loaded_symbol(const char *part, const char *name);

#endif
