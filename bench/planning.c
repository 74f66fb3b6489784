/* The time and memory that one of 16,384 ranks needs to choose a schedule and build its plan. */
#include <malloc.h>
#include <stdio.h>

#include "plan/layout.h"
#include "plan/simulation.h"
#include "settings/settings.h"
#include "support/clock.h"
#include "support/error.h"

enum {
    REPEATS = 5
};

/* The heap is measured by replacing glibc's allocator with one that counts, qsort's buffers too. */
static size_t in_use, peak;

#ifndef __SANITIZE_ADDRESS__
#pragma GCC visibility push(default)
/* NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */
void *__libc_realloc(void *memory, size_t bytes);
void *__libc_calloc(size_t count, size_t bytes);
void __libc_free(void *memory);

static void *counted(void *memory)
{
    in_use += malloc_usable_size(memory);
    peak = MAX(peak, in_use);
    return memory;
}

void *realloc(void *memory, size_t bytes)
{
    in_use -= malloc_usable_size(memory);
    return counted(__libc_realloc(memory, bytes));
}

void *malloc(size_t bytes)
{
    return counted(__libc_realloc(NULL, bytes));
}

void *calloc(size_t count, size_t bytes)
{
    return counted(__libc_calloc(count, bytes));
}

void free(void *memory)
{
    in_use -= malloc_usable_size(memory);
    __libc_free(memory);
}
/* NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */
#pragma GCC visibility pop
#endif

typedef struct {
    double seconds, bytes;
    string_t slowest, largest;
} worst_t;

static int compare_seconds(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

static bool measure(const question_t *question, int rank, worst_t *worst)
{
    double seconds[REPEATS];
    choice_t choice;
    const size_t before = peak = in_use;
    for (int i = 0; i < REPEATS; i++) {
        const double start = clock_seconds();
        choice = select_schedule(question);
        plan_t *plan = plan_for(question, &choice, rank, 0);
        seconds[i] = clock_seconds() - start;
        if (plan == NULL) {
            return false;
        }
        plan_destroy(plan);
    }
    qsort(seconds, REPEATS, sizeof *seconds, compare_seconds);

    string_t name = {""};
    string_add(&name, "%s of %s by %s", collective_names[question->collective],
               format_bytes((double)question->bytes).text, schedule_name(&choice.schedule).text);
    if (seconds[REPEATS / 2] > worst->seconds) {
        worst->seconds = seconds[REPEATS / 2];
        worst->slowest = name;
    }
    if ((double)(peak - before) > worst->bytes) {
        worst->bytes = (double)(peak - before);
        worst->largest = name;
    }
    return true;
}

static bool measure_layout(const char *nodes, const char *pods, int nics, const tuning_t *tuning)
{
    topology_t *topology = parse_layout(nodes, pods, true);
    bool ok = topology != NULL;
    worst_t worst[2] = {{0}}; /* an exchange's plan has to name every peer, so it stands apart */
    for (int shift = 14; ok && shift <= 34; shift += 2) {
        topology->nics = nics;
        const int ranks[] = {0, topology->size / 2 + 1, topology->size - 1};
        for (int i = 0; ok && i < COLLECTIVE_COUNT * LENGTH(ranks); i++) {
            const question_t question = {
                topology,           tuning, (collective_t)(i % COLLECTIVE_COUNT),
                (size_t)1 << shift, NULL,   ORDER_ANY};
            ok = measure(&question, ranks[i / COLLECTIVE_COUNT],
                         &worst[collective_is_exchange(question.collective)]);
        }
    }
    printf("%s nodes, %s pods, %d NICs\n", nodes, pods != NULL ? pods : "no", nics);
    for (int i = 0; i < LENGTH(worst); i++) {
        printf("  %10s  %s\n  %10s  %s\n", format_seconds(worst[i].seconds).text,
               worst[i].slowest.text, format_bytes(worst[i].bytes).text, worst[i].largest.text);
    }
    topology_destroy(topology);
    return ok;
}

int main(void)
{
    settings_t settings;
    puts("The worst case of 16 KiB to 16 GiB and three ranks: median time, peak heap\n"
         "First without alltoall and alltoallv, then of those two");
    const bool ok = settings_reset(&settings) &&
                    measure_layout("2048x8", NULL, 8, &settings.tuning) &&
                    measure_layout("2048x8", "64x32", 8, &settings.tuning) &&
                    measure_layout("4096x4", NULL, 1, &settings.tuning) &&
                    measure_layout("1024x8+1024x5+1024x3", "100+2x1486", 2, &settings.tuning) &&
                    measure_layout("16384x1", NULL, 1, &settings.tuning) &&
                    measure_layout("16383x1", NULL, 1, &settings.tuning);
    if (!ok) {
        fprintf(stderr, "planning: %s\n", error_cause());
    }
    return !ok;
}
