#ifndef GPURING_SUPPORT_SYMBOLS_H
#define GPURING_SUPPORT_SYMBOLS_H

#include <dlfcn.h>

/* Fills the member of a table that is named after a function, or else the table's `missing`. */
#define LOAD_SYMBOL(library, table, name)                            \
    ((table).name = (__typeof__((table).name))dlsym(library, #name), \
     (table).missing = (table).name == NULL ? #name : (table).missing)

/*
 * Looks in the loaded libraries whose path contains `part`, also in those outside the global scope.
 * NULL if none has it.
 */
void *find_loaded_symbol(const char *part, const char *name);

#endif
