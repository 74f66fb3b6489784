#include "routes/report.h"

#include <inttypes.h>

#include "comm/context.h"
#include "engine/task.h"
#include "settings/current.h"

enum {
    ON_HOST = 1,
    ON_DEVICE = 2
};
enum {
    PATH_STAGED = 32,
    PATH_LOCAL = 64
};

typedef struct report_row {
    const char *collective;
    const char *algorithm; /* or the reason for a fallback */
    bool underlying;
    uint64_t calls, bytes, overflows, stalls;
    double seconds;
    unsigned memories, paths;
    phrase_t notes;
} report_row_t;

static bool prints(void)
{
    return settings.report == REPORT_EVERY_RANK ||
           (settings.report == REPORT_FIRST_RANK && own_world_rank() == 0);
}

bool is_reported(const call_t *call)
{
    return prints() && call->function->id != ID_barrier;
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

/* A call of one_launch that went cycle by cycle has simply run its shape. */
static const algorithm_t *algorithm_run_by(const scheduled_t *scheduled)
{
    const schedule_t *schedule = &scheduled->decision.choice.schedule;
    return scheduled->execution.why_in_cycles != NULL ? schedule->levels[0] : schedule->algorithm;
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
    } else if (schedule->algorithm == &algorithm_hierarchical || schedule_is_one_launch(schedule)) {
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

static unsigned memory_of(const argument_t *argument)
{
    if (argument->bytes == 0) {
        return 0;
    }
    if (argument->location.gpu != NULL) {
        return ON_DEVICE;
    }
    return ON_HOST;
}

void report_add(const operation_t *operation, double seconds)
{
    const call_t *call = operation->call;
    const char *fallback = operation->routing.fallback;
    const scheduled_t *scheduled =
        operation->routing.route == &route_scheduled ? &operation->scheduled : NULL;
    report_row_t key = {call_name(call), "kernel", .underlying = fallback != NULL};
    if (scheduled != NULL) {
        key.algorithm = algorithm_run_by(scheduled)->name;
    } else if (fallback != NULL) {
        key.algorithm = fallback;
    }
    engine_lock();
    report_row_t *row = row_like(&key);
    gpuring.report_is_incomplete |= row == NULL;
    if (row != NULL) {
        row->calls++;
        row->bytes += call->payload_bytes;
        row->seconds += seconds;
        row->memories |= memory_of(&call->send) | memory_of(&call->receive);
        if (fallback != NULL) {
            row->paths |= call_gpu(call) != NULL ? PATH_STAGED : 0;
        } else if (ompi_comm_size(call->comm) == 1) {
            row->paths |= PATH_LOCAL;
        }
        note_shortage(row, call_gpu(call));
        if (scheduled != NULL) {
            row->paths |= scheduled->execution.paths;
            row->stalls += (uint64_t)scheduled->execution.stalls;
            row->overflows += scheduled->execution.overflows;
            if (scheduled->execution.paths & PATH_UNMAPPABLE) {
                note(row, "CUDA IPC failed with a peer");
            }
            if (scheduled->execution.obstacle != NULL) {
                note(row, scheduled->execution.obstacle);
            }
            if (gpuring.thread.has_failed && call->form != FORM_BLOCKING) {
                note(row, "the progress thread could not start");
            }
            note_choice(row, operation);
        }
    }
    engine_unlock();
}

static phrase_t name_flags(unsigned flags, const char *const *names, int count)
{
    phrase_t phrase = {""};
    for (int bit = 0; bit < count; bit++) {
        if (flags & 1U << bit && names[bit] != NULL) {
            phrase_add(&phrase, "%s%s", phrase.text[0] == '\0' ? "" : "+", names[bit]);
        }
    }
    return flags == 0 ? (phrase_t){"-"} : phrase;
}

static void print_table(FILE *stream)
{
    static const char *const memories[] = {"host", "device"};
    static const char *const paths[] = {"mapped", "direct", "bounced", "relayed",
                                        NULL,     "staged", "local"};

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
                name_flags(row->memories, memories, LENGTH(memories)).text, noted ? 7 : 0,
                name_flags(row->paths, paths, LENGTH(paths)).text, noted ? "  " : "", notes.text);
    }
}

/* In one write, so that the tables of several ranks do not interleave. */
void report_print(void)
{
    if (!prints()) {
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
