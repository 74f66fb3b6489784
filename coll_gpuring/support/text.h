/* Reading and writing the words and sizes that users type. */
#ifndef GPURING_SUPPORT_TEXT_H
#define GPURING_SUPPORT_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A short string that can be returned by value. */
typedef struct {
    char text[512];
} string_t;

/* Appends, and cuts off what does not fit. */
void string_add(string_t *string, const char *format, ...) __attribute__((format(printf, 2, 3)));

string_t string_of(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Appends a clause, after a semicolon if it is not the first. An empty one is left out. */
void string_add_clause(string_t *string, const char *clause);

/* Appends an item to a comma-separated list. */
void string_list(string_t *string, const char *item);

/* As "512 B" or "1.5 MiB". */
string_t format_bytes(double bytes);

/* As "12.3 us" or "1.25 s". */
string_t format_seconds(double seconds);

/* A copy in lower case, without white space and trailing commas. The caller frees it. */
char *text_normalise(const char *text);

/* Goes on from an earlier hash, or from any number. */
uint64_t hash_bytes(uint64_t hash, const void *data, size_t bytes);
uint64_t text_hash(const char *text);

/* The parsers take normalised text. When they fail, the error says what would be valid. */
bool parse_integer(const char *text, long least, long most, long *value);
bool parse_bytes(const char *text, size_t *bytes);
bool parse_bytes_within(const char *text, size_t least, size_t most, size_t *bytes);
bool parse_positive(const char *text, double *value);
bool parse_boolean(const char *text, bool *value);

/* `words` ends with NULL. */
bool parse_word(const char *text, const char *const *words, int *index);

#endif
