#include "support/log.h"

#include <assert.h>
#include <stdarg.h>
#include <stdio.h>

int log_verbosity;
static log_writer_fn *log_writer;

void log_connect(int verbosity, log_writer_fn *writer)
{
    log_verbosity = verbosity;
    log_writer = writer;
}

void log_line(const char *format, ...)
{
    assert(log_writer != NULL);
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    log_writer(line);
}
