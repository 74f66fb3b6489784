/* A pool's allocator, against a map of its units. */
#include "unit.h"

#include "memory/pool.h"

enum {
    UNIT_BYTES = 256,
    UNITS = 4096,
    MOST_UNITS = 16, /* of one allocation */
    PLACES = 1000,
    DRAWS = 50000
};

static bool is_taken[UNITS];

static bool has_gap(size_t units)
{
    size_t run = 0;
    for (int unit = 0; unit < UNITS && run < units; unit++) {
        run = is_taken[unit] ? 0 : run + 1;
    }
    return run == units;
}

static void mark(const allocation_t *allocation, bool taken)
{
    const size_t first = (size_t)(allocation->memory - allocation->pool->memory) / UNIT_BYTES;
    const size_t end = first + allocation->bytes / UNIT_BYTES;
    assert_true(end <= UNITS);
    for (size_t unit = first; unit < end; unit++) {
        assert_true(is_taken[unit] != taken);
        is_taken[unit] = taken;
    }
}

static void it_refuses_only_where_there_is_no_gap(void **state)
{
    (void)state;
    static allocation_t allocations[PLACES];
    pools_t pools = {PTHREAD_MUTEX_INITIALIZER, .pool_bytes = (size_t)UNITS * UNIT_BYTES};
    resources_t *host = resources_of(&pools, NULL);
    unsigned short seed[3] = {1, 2, 3};
    int refusals = 0;
    for (int draw = 0; draw < DRAWS; draw++) {
        allocation_t *allocation = &allocations[nrand48(seed) % PLACES];
        if (allocation->memory != NULL) {
            mark(allocation, false);
            allocation_return(allocation);
            continue;
        }
        const size_t units = 1 + (size_t)nrand48(seed) % MOST_UNITS;
        assert_true(allocation_take(allocation, host, MEMORY_LOCAL, units * UNIT_BYTES, false));
        assert_int_equal(allocation->memory != NULL, has_gap(units));
        if (allocation->memory != NULL) {
            mark(allocation, true);
        } else {
            refusals++;
        }
    }
    assert_in_range(refusals, 1, DRAWS / 4);
    pools_release(&pools);
}

/* Were it to search from the start, it would find the gap there. */
static void among_many_allocations_it_goes_on_from_the_latest(void **state)
{
    (void)state;
    static allocation_t allocations[PLACES];
    pools_t pools = {PTHREAD_MUTEX_INITIALIZER, .pool_bytes = (size_t)UNITS * UNIT_BYTES};
    resources_t *host = resources_of(&pools, NULL);
    for (int i = 0; i < PLACES; i++) {
        assert_true(allocation_take(&allocations[i], host, MEMORY_LOCAL, UNIT_BYTES, false));
    }
    allocation_return(&allocations[0]);
    assert_true(allocation_take(&allocations[0], host, MEMORY_LOCAL, UNIT_BYTES, false));
    assert_ptr_equal(allocations[0].memory, allocations[PLACES - 1].memory + UNIT_BYTES);
    pools_release(&pools);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(it_refuses_only_where_there_is_no_gap),
        cmocka_unit_test(among_many_allocations_it_goes_on_from_the_latest),
    };
    return cmocka_run_group_tests(tests, NULL, NULL) != 0;
}
