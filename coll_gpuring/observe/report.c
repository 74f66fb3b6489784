#include "observe/report.h"

#include <inttypes.h>

#include "settings/current.h"

typedef struct {
    const char *collective;
    const char *algorithm; /* or the reason for a fallback */
    bool underlying;
    uint64_t calls, bytes, overflows, stalls;
    double seconds;
    unsigned memories, paths;
    string_t notes;
} report_row_t;

static ARRAY(report_row_t) rows;
static bool is_incomplete; /* for want of memory */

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
    ARRAY_FOR_EACH (row, rows) {
        if (compare_rows(row, key) == 0) {
            return row;
        }
    }
    return ARRAY_PUSH(rows, *key) ? ARRAY_LAST(rows) : NULL;
}

/* Adds a clause to the row's notes, unless it is NULL or is there already. */
static void note(report_row_t *row, const char *text)
{
    if (text == NULL) {
        return;
    }
    const string_t clauses = string_of("; %s;", row->notes.text);
    if (strstr(clauses.text, string_of("; %s;", text).text) == NULL) {
        string_add_clause(&row->notes, text);
    }
}

static void add_notes(report_row_t *row, const call_record_t *call)
{
    note(row, call->shortage);
    note(row, call->slow_path);
    if (call->lacked_progress_thread) {
        note(row, "the progress thread could not start");
    }
    if (call->why_in_cycles != NULL) {
        note(row, string_of("not one_launch: %s", call->why_in_cycles).text);
    } else if (call->levels[0] != NULL) {
        string_t schedule;
        write_schedule(schedule.text, call);
        note(row, schedule.text);
    } else if (call->channels > 1) {
        note(row, string_of("%d channels", call->channels).text);
    }
    if (call->refused_algorithm != NULL) {
        note(row, string_of("not %s: %s", call->refused_algorithm, call->refusal).text);
    }
}

void report_add(const call_record_t *call)
{
    report_row_t *row = row_like(
        &(report_row_t){call->function, call->algorithm, .underlying = call->is_underlying});
    if (row == NULL) {
        is_incomplete = true;
        return;
    }
    row->calls++;
    row->bytes += call->bytes;
    row->seconds += call->seconds;
    row->memories |= call->memories;
    row->paths |= call->paths;
    row->overflows += call->overflow_tiles;
    row->stalls += call->resumed_launches;
    add_notes(row, call);
}

static string_t name_flags(unsigned flags, const char *const *names, int count)
{
    string_t string;
    write_flags(string.text, flags, names, count);
    return flags == 0 ? (string_t){"-"} : string;
}

static void print_table(FILE *stream)
{
    const char *remark = rows.count == 0 ? ": no calls" : "";
    if (is_incomplete) {
        remark = " (some calls are missing: out of memory)";
    }
    fprintf(stream, "gpuring report for rank %d%s\n", own_world_rank(), remark);
    if (rows.count == 0) {
        return;
    }
    qsort(rows.items, (size_t)rows.count, sizeof(report_row_t), compare_rows);
    fprintf(stream, "%-25s  %-28s %8s %14s %10s  %-11s  %-7s  %s\n", "collective", "algorithm",
            "calls", "bytes", "seconds", "memory", "path", "notes");
    ARRAY_FOR_EACH (row, rows) {
        string_t algorithm = {""};
        string_add(&algorithm, "%s%s", row->underlying ? "underlying:" : "", row->algorithm);
        string_t notes = row->notes;
        if (row->overflows > 0) {
            string_add_clause(&notes, string_of("%" PRIu64 " overflow tiles", row->overflows).text);
        }
        if (row->stalls > 0) {
            string_add_clause(&notes, string_of("%" PRIu64 " launches resumed", row->stalls).text);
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
    ARRAY_CLEAR(rows);
    is_incomplete = false;
}
