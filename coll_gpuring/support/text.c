#include "support/text.h"

#include <errno.h>
#include <locale.h>
#include <stdarg.h>
#include <stdio.h>

#include "support/array.h"
#include "support/error.h"

void string_add(string_t *string, const char *format, ...)
{
    const size_t used = strlen(string->text);
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(string->text + used, sizeof string->text - used, format, arguments);
    va_end(arguments);
}

string_t string_of(const char *format, ...)
{
    string_t string;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(string.text, sizeof string.text, format, arguments);
    va_end(arguments);
    return string;
}

void string_add_clause(string_t *string, const char *clause)
{
    string_add(string, "%s%s", string->text[0] == '\0' || clause[0] == '\0' ? "" : "; ", clause);
}

void string_list(string_t *string, const char *item)
{
    string_add(string, "%s%s", string->text[0] == '\0' ? "" : ", ", item);
}

static string_t format_scaled(double value, double step, const char *const *units, int count)
{
    int unit = 0;
    for (; value >= step && unit < count - 1; unit++) {
        value /= step;
    }
    string_t string = {""};
    string_add(&string, value < 999.5 ? "%.3g %s" : "%.0f %s", value, units[unit]);
    return string;
}

string_t format_bytes(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    return format_scaled(bytes, 1024, units, LENGTH(units));
}

string_t format_seconds(double seconds)
{
    static const char *const units[] = {"us", "ms", "s"};
    return format_scaled(seconds * 1e6, 1000, units, LENGTH(units));
}

/* Not <ctype.h>, whose answers depend on the application's locale. */
static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

char *text_normalise(const char *text)
{
    char *copy = allocate(strlen(text) + 1, 1);
    if (copy == NULL) {
        return NULL;
    }
    size_t length = 0;
    bool spaced = false;
    for (; *text != '\0'; text++) {
        /* Text that is pasted from a web page may have no-break spaces. */
        const bool is_no_break = strncmp(text, "\xc2\xa0", 2) == 0;
        if (is_no_break || strchr(" \t\r\n", *text) != NULL) {
            text += is_no_break;
            spaced = true;
            continue;
        }
        /* "1 2" must not become 12. */
        if (spaced && length > 0 && is_digit(copy[length - 1]) && is_digit(*text)) {
            copy[length++] = ' ';
        }
        spaced = false;
        copy[length++] = (char)(*text >= 'A' && *text <= 'Z' ? *text - 'A' + 'a' : *text);
    }
    while (length > 0 && copy[length - 1] == ',') {
        copy[--length] = '\0';
    }
    return copy;
}

/* FNV-1a, with the high bits mixed into the low ones, since callers add and shorten hashes. */
uint64_t hash_bytes(uint64_t hash, const void *data, size_t bytes)
{
    hash ^= 0xcbf29ce484222325U;
    for (size_t i = 0; i < bytes; i++) {
        hash = (hash ^ ((const unsigned char *)data)[i]) * 0x100000001b3U;
        hash ^= hash >> 29;
    }
    return hash;
}

uint64_t text_hash(const char *text)
{
    return hash_bytes(0, text, strlen(text));
}

bool parse_integer(const char *text, long least, long most, long *value)
{
    char *end;
    errno = 0;
    *value = strtol(text, &end, 10);
    if (end == text || *end != '\0' || errno != 0 || *value < least || *value > most) {
        return FAIL("\"%.64s\" is not a whole number from %ld to %ld", text, least, most);
    }
    return true;
}

bool parse_bytes(const char *text, size_t *bytes)
{
    static const char prefixes[] = "kmgt";
    char *unit;
    errno = 0;
    const unsigned long long number = strtoull(text, &unit, 10);
    const char *prefix = *unit == '\0' ? NULL : strchr(prefixes, *unit);
    const int shift = prefix == NULL ? 0 : 10 * (int)(prefix - prefixes + 1);
    const char *rest = prefix == NULL ? unit : unit + 1;

    if (!is_digit(*text) ||
        !(*rest == '\0' || strcmp(rest, "b") == 0 || (shift > 0 && strcmp(rest, "ib") == 0))) {
        return FAIL("\"%.64s\" is not a size: give a whole number of bytes, "
                    "or one with k, m, g or t, as in 64k",
                    text);
    }
    if (errno != 0 || number > (SIZE_MAX / 2) >> shift) {
        return FAIL("the size \"%.64s\" is too large", text);
    }
    *bytes = (size_t)number << shift;
    return true;
}

bool parse_bytes_within(const char *text, size_t least, size_t most, size_t *bytes)
{
    if (!parse_bytes(text, bytes)) {
        return false;
    }
    if (least > *bytes || *bytes > most) {
        return FAIL("the size must be from %s to %s", format_bytes((double)least).text,
                    format_bytes((double)most).text);
    }
    return true;
}

bool parse_positive(const char *text, double *value)
{
    /* The application may have chosen a locale with a decimal comma. */
    const locale_t plain = newlocale(LC_NUMERIC_MASK, "C", (locale_t)0);
    if (plain == (locale_t)0) {
        return FAIL("newlocale failed: %s", strerror(errno));
    }
    char *end;
    *value = strtod_l(text, &end, plain);
    freelocale(plain);
    if (end == text || *end != '\0' || !(*value >= 1e-6 && *value <= 1e9)) {
        return FAIL("\"%.64s\" is not a number from 0.000001 to 1e9, such as 2.5", text);
    }
    return true;
}

bool parse_word(const char *text, const char *const *words, int *index)
{
    string_t valid = {""};
    for (*index = 0; words[*index] != NULL; ++*index) {
        if (strcmp(text, words[*index]) == 0) {
            return true;
        }
        string_list(&valid, words[*index]);
    }
    return FAIL("\"%.64s\" is not one of: %s", text, valid.text);
}

bool parse_boolean(const char *text, bool *value)
{
    static const char *const words[] = {"0", "1", "false", "true", "no", "yes", "off", "on", NULL};
    int index;
    const bool valid = parse_word(text, words, &index);
    *value = index % 2 == 1;
    return valid;
}
