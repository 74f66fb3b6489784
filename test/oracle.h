/* The reductions' expected results, worked out apart from operators.h. Elements are bit patterns.
 */
#ifndef TEST_ORACLE_H
#define TEST_ORACLE_H

#include <stddef.h>
#include <stdint.h>

typedef struct {
    const char *kernel;
    const char *operation;
    char kind; /* u, i or f */
    size_t size;
} arithmetic_t;

uint64_t oracle_combine(const arithmetic_t *reduction, uint64_t a, uint64_t b);

/* The next of a fixed sequence of elements, half of which are edge cases. */
uint64_t oracle_sample(const arithmetic_t *reduction);

#endif
