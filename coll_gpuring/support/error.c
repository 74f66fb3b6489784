#include "support/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

error_record_t *last_error(void)
{
    static _Thread_local error_record_t record;
    return &record;
}

const char *error_cause(void)
{
    return last_error()->cause;
}

void error_set(const char *format, ...)
{
    error_record_t record = {0}; /* apart, since the arguments may include the previous cause */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(record.cause, sizeof record.cause, format, arguments);
    va_end(arguments);
    *last_error() = record;
}

void *allocate(size_t count, size_t item_bytes)
{
    void *memory = calloc(count > 0 ? count : 1, item_bytes);
    if (memory == NULL) {
        error_set("out of host memory for %zu bytes", count * item_bytes);
    }
    return memory;
}

void note_in_use(const void *memory)
{
    (void)memory;
#ifdef __SANITIZE_ADDRESS__
    __lsan_ignore_object(memory);
#endif
}

void free_unless_in_use(void *memory, bool is_in_use)
{
    if (is_in_use) {
        note_in_use(memory);
    } else {
        free(memory);
    }
}
