#include "support/json.h"

#include <stdio.h>
#include <string.h>

char *json_number(char *to, uint64_t number)
{
    char digits[20];
    char *first = digits + sizeof digits;
    do {
        *--first = (char)('0' + number % 10);
        number /= 10;
    } while (number > 0);
    return mempcpy(to, first, (size_t)(digits + sizeof digits - first));
}

char *json_microseconds(char *to, double seconds)
{
    const uint64_t nanoseconds = seconds > 0 ? (uint64_t)(seconds * 1e9) : 0;
    char *point = json_number(to, nanoseconds / 1000);
    char *end = json_number(point, 1000 + nanoseconds % 1000);
    *point = '.'; /* in place of the 1 that kept the zeros */
    return end;
}

/* Of the character that begins here, or 0 if it is malformed. The locale is the program's. */
static int utf8_length(const unsigned char *text)
{
    static const uint32_t least[] = {[2] = 0x80, [3] = 0x800, [4] = 0x10000};
    const int length = __builtin_clz(~((unsigned)text[0] << 24));
    if (length < 2 || length > 4) {
        return length == 0;
    }
    uint32_t code = text[0] & 0x7fU >> length;
    for (int i = 1; i < length; i++) {
        if ((text[i] & 0xc0) != 0x80) {
            return 0;
        }
        code = code << 6 | (text[i] & 0x3f);
    }
    const int is_surrogate = code >= 0xd800 && code < 0xe000;
    return code >= least[length] && code <= 0x10ffff && !is_surrogate ? length : 0;
}

char *json_string(char *to, const char *text)
{
    *to++ = '"';
    for (const unsigned char *next = (const unsigned char *)text; *next != '\0';) {
        const int length = utf8_length(next);
        if (length == 0 || *next < ' ' || *next == '"' || *next == '\\') {
            to += snprintf(to, JSON_ESCAPE_BYTES + 1, "\\u%04x", length == 0 ? 0xfffd : *next);
            next++;
        } else {
            for (int i = 0; i < length; i++) {
                *to++ = (char)*next++;
            }
        }
    }
    *to++ = '"';
    return to;
}
