/* Writes pieces of JSON, several times faster than printf. Each returns the end of its text. */
#ifndef GPURING_SUPPORT_JSON_H
#define GPURING_SUPPORT_JSON_H

#include <stdint.h>

enum {
    JSON_ESCAPE_BYTES = 6 /* the most that one byte of a string takes */
};

char *json_number(char *to, uint64_t number);

/* As microseconds, with three decimals. */
char *json_microseconds(char *to, double seconds);

/* In quotes. A byte that is no part of a UTF-8 character becomes U+FFFD. */
char *json_string(char *to, const char *text);

#endif
