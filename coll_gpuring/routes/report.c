#include "routes/report.h"

#include <inttypes.h>

#include "comm/context.h"
#include "engine/task.h"
#include "settings/current.h"

typedef struct report_row {
    const char *collective;
    const char *algorithm; /* or the reason for a fallback */
    bool underlying;
    uint64_t calls, bytes, overflows, stalls;
    double seconds;
    unsigned memories, paths;
    phrase_t notes;
} report_row_t;

bool report_is_on(void)
{
    return settings.report == REPORT_EVERY_RANK ||
           (settings.report == REPORT_FIRST_RANK && own_world_rank() == 0);
}

static int compare_rows(const void *left, const void *right)
{
    const report_row_t *a = left;
    const report_row_t *b = right;
    const int order = strcmp(a->collective, b->collective);
    if (order != 0) {
        return order;
    }
    if (a->underlying != b->underlying) {
        return COMPARE(a->underlying, b->underlying);
    }
    return strcmp(a->algorithm, b->algorithm);
}

static report_row_t *row_like(const report_row_t *key)
{
    ARRAY_FOR_EACH (row, gpuring.report_rows) {
        if (compare_rows(row, key) == 0) {
            return row;
        }
    }
    return ARRAY_PUSH(gpuring.report_rows, *key) ? ARRAY_LAST(gpuring.report_rows) : NULL;
}

static void note(report_row_t *row, const char *text)
{
    const phrase_t clauses = phrase_of("; %s;", row->notes.text);
    if (text[0] != '\0' && strstr(clauses.text, phrase_of("; %s;", text).text) == NULL) {
        phrase_add_clause(&row->notes, text);
    }
}

static void note_choice(report_row_t *row, const operation_t *operation)
{
    const choice_t *choice = &operation->scheduled.decision.choice;
    const schedule_t *schedule = &choice->schedule;
    const char *why_in_cycles = operation->scheduled.execution.why_in_cycles;
    phrase_t detail = {""};
    if (why_in_cycles != NULL) {
        if (call_gpu(operation->call) != NULL || operation->routing.rule != NULL) {
            phrase_add(&detail, "not one_launch: %s", why_in_cycles);
        }
    } else if (schedule_names_levels(schedule)) {
        detail = schedule_name(schedule);
    } else if (schedule->channels > 1) {
        phrase_add(&detail, "%d channels", schedule->channels);
    }
    note(row, detail.text);
    if (choice->refused != NULL) {
        note(row, phrase_of("not %s: %s", choice->refused->name, choice->obstacle).text);
    }
}

static void note_shortage(report_row_t *row, gpu_t *gpu)
{
    const resources_t *resources = gpu != NULL ? resources_of(&gpuring.pools, gpu) : NULL;
    if (resources != NULL && resources_shortage(resources) != NULL) {
        note(row, resources_shortage(resources));
    }
}

static void add_scheduled(report_row_t *row, const operation_t *operation)
{
    const execution_t *execution = &operation->scheduled.execution;
    row->stalls += (uint64_t)execution->stalls;
    row->overflows += execution->overflows;
    if (execution->obstacle != NULL) {
        note(row, execution->obstacle);
    }
    if (gpuring.thread.has_failed && operation->call->form != FORM_BLOCKING) {
        note(row, "the progress thread could not start");
    }
    note_choice(row, operation);
}

void report_add(const operation_t *operation, const outcome_t *outcome)
{
    const call_t *call = operation->call;
    report_row_t *row = row_like(
        &(report_row_t){call_name(call), outcome->algorithm, .underlying = outcome->is_underlying});
    gpuring.report_is_incomplete |= row == NULL;
    if (row == NULL) {
        return;
    }
    row->calls++;
    row->bytes += outcome->bytes;
    row->seconds += outcome->seconds;
    row->memories |= outcome->memories;
    row->paths |= outcome->paths;
    note_shortage(row, call_gpu(call));
    if (outcome->scheduled != NULL) {
        add_scheduled(row, operation);
    }
}

static phrase_t name_flags(unsigned flags, const char *const *names, int count)
{
    phrase_t phrase;
    write_flags(phrase.text, flags, names, count);
    return flags == 0 ? (phrase_t){"-"} : phrase;
}

static void print_table(FILE *stream)
{
    const char *remark = gpuring.report_rows.count == 0 ? ": no calls" : "";
    if (gpuring.report_is_incomplete) {
        remark = " (some calls are missing: out of memory)";
    }
    fprintf(stream, "gpuring report for rank %d%s\n", own_world_rank(), remark);
    if (gpuring.report_rows.count == 0) {
        return;
    }
    qsort(gpuring.report_rows.items, (size_t)gpuring.report_rows.count, sizeof(report_row_t),
          compare_rows);
    fprintf(stream, "%-25s  %-28s %8s %14s %10s  %-11s  %-7s  %s\n", "collective", "algorithm",
            "calls", "bytes", "seconds", "memory", "path", "notes");
    ARRAY_FOR_EACH (row, gpuring.report_rows) {
        phrase_t algorithm = {""};
        phrase_add(&algorithm, "%s%s", row->underlying ? "underlying:" : "", row->algorithm);
        phrase_t notes = row->notes;
        if (row->overflows > 0) {
            phrase_add_clause(&notes, phrase_of("%" PRIu64 " overflow tiles", row->overflows).text);
        }
        if (row->stalls > 0) {
            phrase_add_clause(&notes, phrase_of("%" PRIu64 " launches resumed", row->stalls).text);
        }
        const bool noted = notes.text[0] != '\0';
        fprintf(stream, "%-25s  %-28s %8" PRIu64 " %14" PRIu64 " %10.6f  %-11s  %-*s%s%s\n",
                row->collective, algorithm.text, row->calls, row->bytes, row->seconds,
                name_flags(row->memories, memory_names, MEMORY_BITS).text, noted ? 7 : 0,
                name_flags(row->paths, path_names, PATH_BITS).text, noted ? "  " : "", notes.text);
    }
}

/* In one write, so that the tables of several ranks do not interleave. */
void report_print(void)
{
    if (!report_is_on()) {
        return;
    }
    char *text = NULL;
    size_t bytes;
    FILE *stream = open_memstream(&text, &bytes);
    print_table(stream != NULL ? stream : stderr);
    if (stream != NULL && fclose(stream) == 0) {
        fputs(text, stderr);
    }
    free(text);
}
