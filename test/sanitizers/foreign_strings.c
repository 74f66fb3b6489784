/*
 * Preloaded under ASan. Open MPI and PMIx leak strings from asprintf. To the leak checker, libc
 * made those, as it made gpuring's. But the distribution's libraries are fortified, and a sanitized
 * build is not, so only they call these two functions.
 */
#include <dlfcn.h>
#include <sanitizer/lsan_interface.h>
#include <stdarg.h>

#pragma weak __lsan_ignore_object

/* NOLINTBEGIN(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp): glibc's names */
#pragma GCC visibility push(default)
int __vasprintf_chk(char **text, int flag, const char *format, va_list arguments);
int __asprintf_chk(char **text, int flag, const char *format, ...);
#pragma GCC visibility pop

int __vasprintf_chk(char **text, int flag, const char *format, va_list arguments)
{
    __typeof__(&__vasprintf_chk) in_libc = dlsym(RTLD_NEXT, "__vasprintf_chk");
    const int length = in_libc(text, flag, format, arguments);
    if (length >= 0) {
        __lsan_ignore_object(*text);
    }
    return length;
}

int __asprintf_chk(char **text, int flag, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const int length = __vasprintf_chk(text, flag, format, arguments);
    va_end(arguments);
    return length;
}
/* NOLINTEND(bugprone-reserved-identifier, cert-dcl37-c, cert-dcl51-cpp) */
