#include "ompi/help.h"

#include <stdarg.h>
#include <stdio.h>

void help_show(const char *format, ...)
{
    static const char rule[] =
        "--------------------------------------------------------------------------\n";
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    fprintf(stderr, "%s%s%s", rule, text, rule);
}
