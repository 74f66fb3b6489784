/* Small tools that the three libraries share. */
#ifndef SIM_COMMON_SUPPORT_H
#define SIM_COMMON_SUPPORT_H

#include <stdbool.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof *(array))

/* Returns `error` from the calling function unless the condition holds. */
#define REQUIRE(condition, error) \
    do {                          \
        if (!(condition)) {       \
            return (error);       \
        }                         \
    } while (0)

/* Passes a failure on to the caller. Success is zero in the driver, the runtime and NVML. */
#define TRY(call)                              \
    do {                                       \
        const __typeof__(call) tried = (call); \
        REQUIRE(tried == 0, tried);            \
    } while (0)

/* Writes one line to stderr. */
void complain(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Accepts only a whole string of decimal digits, of at most `limit`. */
bool parse_number(const char *text, uint64_t limit, uint64_t *value);

/* SplitMix64's finalizer: each bit of the result depends on every bit of x. */
uint64_t scramble(uint64_t x);

#endif
