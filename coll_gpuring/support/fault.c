#include "support/fault.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local char cause[FAULT_LENGTH];

void fault_record(const char *format, ...)
{
    char text[FAULT_LENGTH]; /* the arguments may include the previous cause */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    memcpy(cause, text, strlen(text) + 1);
}

const char *fault_cause(void)
{
    return cause;
}

void *allocate(size_t count, size_t item_bytes)
{
    void *memory = calloc(count > 0 ? count : 1, item_bytes);
    if (memory == NULL) {
        fault_record("out of host memory for %zu bytes", count * item_bytes);
    }
    return memory;
}
