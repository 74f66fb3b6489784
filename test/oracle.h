/* The reductions' expected results, worked out apart from operators.h. */
#ifndef TEST_ORACLE_H
#define TEST_ORACLE_H

#include <stddef.h>
#include <stdint.h>

/* An operation on single numbers, which are given as bit patterns. */
typedef struct {
    const char *operation;
    char kind; /* u, i or f; b for bfloat16; l for a logical, which is 0 or 1 */
    size_t size;
} arithmetic_t;

uint64_t oracle_combine(const arithmetic_t *reduction, uint64_t a, uint64_t b);

/* An operation on elements in memory: numbers, complex numbers, or pairs of value and index. */
typedef struct {
    arithmetic_t first, second; /* the second's size is 0 if there is none */
    size_t second_offset;
    size_t size, alignment; /* as in C */
    unsigned divisor;       /* of "avg", which without one is a sum */
    const int *weights;     /* of the sources, for "avg" in half precision; or NULL */
} oracle_t;

/* Types are named as in operators.h: u8, f32, fp16, bf16, complex_f64, f64_i32. Also l8 to l64. */
oracle_t oracle_for(const char *operation, const char *type);

/* Stores the next sample. Like oracle_fold, it leaves the element's padding alone. */
void oracle_fill(const oracle_t *oracle, void *element);

/* The number in an element of a floating type. */
double oracle_read(const oracle_t *oracle, const void *element);
void oracle_write(const oracle_t *oracle, void *element, double value);

/* Folds one element of each source from left to right. Half precision is rounded once. */
void oracle_fold(const oracle_t *oracle, void *result, const void *const *sources, int count);

#endif
