/* The host's reductions, against the oracle that the kernels are held to. */
#include "engine/host_fold.h"

#include "../oracle.h"
#include "unit.h"

enum {
    SOURCES = 4,
    BYTES = 20008
}; /* several chunks and a ragged end */

#define DESCRIBE(name, T) {#name "_" #T, #name, #T[0], sizeof(T)},

static void check(reduction_t reduction, const arithmetic_t *arithmetic, int sources)
{
    static char operands[SOURCES][BYTES + SOURCES], copy[BYTES], expected[BYTES];
    const void *from[SOURCES];
    for (size_t offset = 0; offset < BYTES; offset += arithmetic->size) {
        uint64_t result = 0;
        for (int i = 0; i < sources; i++) {
            const uint64_t operand = oracle_sample(arithmetic);
            from[i] = operands[i] + i; /* misaligned */
            memcpy(operands[i] + i + offset, &operand, arithmetic->size);
            result = i == 0 ? operand : oracle_combine(arithmetic, result, operand);
        }
        memcpy(expected + offset, &result, arithmetic->size);
    }
    /* The result replaces the last operand, which must be read first. */
    void *to[] = {sources > 1 ? operands[sources - 1] + sources - 1 : operands[1], copy};
    host_fold(reduction, &(fold_t){BYTES, to, LENGTH(to), from, sources});
    if (memcmp(to[0], expected, BYTES) != 0 || memcmp(copy, expected, BYTES) != 0) {
        fail_msg("%s of %d sources is wrong", arithmetic->kernel, sources);
    }
}

static void every_reduction(void **state)
{
    (void)state;
    const arithmetic_t all[] = {FOR_EACH_REDUCTION(DESCRIBE)};
    for (reduction_t reduction = 0; reduction < REDUCTION_COUNT; reduction++) {
        for (int sources = 1; sources <= SOURCES; sources++) {
            check(reduction, &all[reduction], sources);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_reduction)};
    return cmocka_run_group_tests_name("host_fold", tests, NULL, NULL);
}
